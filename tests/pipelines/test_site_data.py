import re

import numpy as np
import pytest
from PIL import Image

from pipelines.inference.models import Models
from pipelines.lab.data.datasets import read_index, samples
from pipelines.lab.data.eyes import Site, WideFieldEye, graded_wide_field
from pipelines.lab.data.voc import BadData, Box
from pipelines.lab.evaluation.uwf import matching
from pipelines.lab.evaluation.uwf.figures import paired
from pipelines.lab.evaluation.uwf.matching import Truth
from pipelines.model.structures import COTTON_WOOL_SPOT, HEMORRHAGE
from tests.support.server import run


def write_boxes(image, boxes, name=None, size=None):
    """Writes boxes as LabelImg does on another computer."""
    width, height = size or Image.open(image).size
    objects = "".join(
        f"<object><name>{label}</name><pose>Unspecified</pose><difficult>{difficult}</difficult><bndbox>"
        f"<xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
        for label, x0, y0, x1, y1, difficult in boxes
    )
    image.with_suffix(".xml").write_text(
        f"<annotation><filename>{name or image.name}</filename><path>D:\\眼底\\{image.name}</path>"
        f"<size><width>{width}</width><height>{height}</height><depth>3</depth></size>{objects}</annotation>",
        encoding="utf-8",
    )


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "öga").mkdir()
    for name, colour in (("a", "red"), ("b", "orange")):
        Image.new("RGB", (80, 60), colour).save(tmp_path / "öga" / f"{name}.JPG")
    return tmp_path


def test_a_table_and_boxes_as_people_save_them(folder):
    (table := folder / "grades.csv").write_bytes(
        "\ufeffImage; Grade ;Patient;Note\r\nöga\\a.JPG;Severe NPDR;7;x\r\n;;;\r\nöga/b.JPG;4.0;7\r\n".encode()
    )
    boxes = [("Haemorrhages", 1, 2, 10, 12, 0), ("cotton-wool spot", 30.4, 9, 20, 5, 1)]
    write_boxes(folder / "öga/a.JPG", boxes, "before it was renamed.jpg", (0, 0))
    a, b = Site(table, folder).eyes()
    assert (a.grade, b.grade, b.boxes, a.split) == ("npdr", "pdr", None, b.split)
    assert a.boxes == (Box(HEMORRHAGE, 0, 1, 10, 12), Box(COTTON_WOOL_SPOT, 19, 4, 30, 9, True))


def test_a_copy_beside_its_boxes_stays_with_its_patient(folder):
    (table := folder / "grades.csv").write_text("image,grade,patient,split\nöga/a.JPG,pdr,7,test", encoding="utf-8")
    (copy := folder / "labelled.jpg").write_bytes((folder / "öga/a.JPG").read_bytes())
    write_boxes(copy, [("MA", 1, 1, 5, 5, 0)])
    assert [(eye.patient, eye.split, len(eye.boxes)) for eye in Site(table, folder).eyes()] == [("7", "test", 1)]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image,grade\n", "no column called patient"),
        ("image,grade,patient\n", "lists no image"),
        ("image,grade,patient\nöga/a.JPG,5,1", 'line 2: the grade "5"'),
        ("image,grade,patient\nöga/c.JPG,0,1", "c.JPG is missing"),
        ("image,grade,patient\nöga/a.JPG,0,1\nöga/a.JPG,4,2", "line 3: öga/a.JPG is the same image as a.JPG"),
        ("image,grade,patient,split\nöga/a.JPG,0,1,train\nöga/b.JPG,0,1,test", "in two splits"),
    ],
)
def test_a_bad_table_names_the_cause(table, cause, folder):
    (folder / "grades.csv").write_text(table, encoding="utf-8")
    with pytest.raises(BadData, match=cause):
        Site(folder / "grades.csv").eyes()


@pytest.mark.parametrize(
    ("box", "size", "cause"),
    [
        (("HE", 1, 1, 5, 5, 0), None, 'the class "HE"'),  # a hard exudate to some, and a haemorrhage to others
        (("ma", 1, 1, 5, 5, 0), (160, 120), "another size"),
        (("ma", 90, 1, 95, 5, 0), None, "outside its image"),
        (("<", 1, 1, 5, 5, 0), None, "cannot be read as Pascal VOC"),
    ],
)
def test_bad_boxes_name_the_cause(box, size, cause, folder):
    write_boxes(folder / "öga/a.JPG", [box], size=size)
    with pytest.raises(BadData, match=cause):
        Site(boxes=folder).eyes()


def test_lesions_match_one_to_one_and_difficult_ones_count_neither_way():
    drawn = np.zeros((10, 40), bool)
    drawn[1, 0:8] = drawn[5, [10, 12]] = drawn[5, 20] = drawn[5, 30] = True
    pixels = [[[1], [1]], [[1], [6]], [[5, 5], [10, 12]], [[8], [8]]]
    truths = [*(Truth(np.array(where)) for where in pixels), Truth(np.array([[5], [20]]), True)]
    assert matching.as_drawn(drawn, truths).tolist() == [2, 4, 4]


def test_no_eye_is_scored_by_models_that_learned_from_its_patient(data, models, folder):
    graded = graded_wide_field(data)
    fellow, stranger = WideFieldEye(folder / "öga/a.JPG", graded[0].patient), WideFieldEye(folder / "öga/b.JPG", "new")
    assert paired([*graded, fellow, stranger], [models]) == [(stranger, models)]


def test_a_site_trains_and_measures_its_own_models(data, models, tmp_path):
    rows = ["image,grade,patient,split,field_of_view_deg"]
    graded = [s for s in read_index(data / "uwf/mexico_wide") if s.row["patient"] in ("1976", "1978")]
    for number, sample in enumerate(graded):
        Image.open(sample.path).save(tmp_path / f"{number}.jpg", quality=95)
        rows.append(f"{number}.jpg,{sample.row['grade']},{number},{('train', 'test')[number % 2]},133")
    for split, sample in zip(("train", "val", "test"), samples(data, "fundus/idrid_seg", "val")[3:], strict=False):
        scan = matching.proxy_scan(sample)
        Image.fromarray(scan.pixels[0]).save(image := tmp_path / f"{split}.png")
        truths = matching.outlined(sample, scan).items()
        corners = [(k.key, *t.pixels.min(1)[::-1], *t.pixels.max(1)[::-1] + 2, 0) for k, group in truths for t in group]
        write_boxes(image, corners)
        rows.append(f"{image.name},,{split},{split},")
    (tmp_path / "grades.csv").write_text("\n".join(rows))
    site_options = ("--grades", "grades.csv", "--boxes", ".")

    done = run("train", "uwf", *site_options, "--out", "models", "--steps", 2, "--further", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    trained, shipped = Models(tmp_path / "models", "cpu").manifest.models, models.manifest.models
    changed = {name for name in shipped if trained[name] != shipped[name]}
    assert (
        changed == {name for name in shipped if "site" in trained[name].data} == {"uwf_lesions", "uwf_rcnn", "uwf_gate"}
    )
    assert trained["uwf_lesions"].figures == {}
    assert trained["uwf_lesions"].thresholds != shipped["uwf_lesions"].thresholds

    (tmp_path / "site.toml").write_text('models = "models"')
    done = run("evaluate", "uwf", *site_options, "--config", "site.toml", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "3 of 7 images are in the test split" in done.stdout
    assert re.search(r"Site: PDR AUC, against NPDR +│ \d\.\d{3}", done.stdout)
    precisions = re.search(r"Site: precision, hemorrhage +│ (\S+) \S+ +│ (\S+)", done.stdout).groups()
    assert min(map(float, precisions)) > 0.3
