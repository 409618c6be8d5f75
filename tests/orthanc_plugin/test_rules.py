import re

import pytest
from pydicom import uid

from dicom_io.header import item
from dicom_io.read.recognise import recognise
from orthanc_plugin.config.routing import Rule
from orthanc_plugin.jobs.rules import route
from pipelines.model.scan import Kind, Unsupported
from tests.support.instances import photograph, tomography
from tests.support.objects import conformance_errors
from tests.support.server import results_in, run

CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": "OT"}
HEADER = photograph(**CAPTURE, Manufacturer="Canon Inc.", SeriesDescription="Macula [45]")


@pytest.mark.parametrize(
    ("conditions", "met"),
    [
        ({}, True),
        ({"calling_aet": "room?"}, True),
        ({"calling_aet": "ROOM"}, False),
        ({"calling_aet": ["LAB", "ROOM1"], "modality": "OT"}, True),
        ({"calling_aet": "ROOM1", "modality": "OP"}, False),
        ({"sop_class": "1.2.840.10008.5.1.4.1.1.7"}, True),
        ({"sop_class": "Secondary Capture*"}, True),
        ({"manufacturer": "canon*"}, True),
        ({"model": "CR*"}, False),
        ({"series_description": "*[45]"}, True),
        ({"series_description": "*[4]*"}, False),
        ({"study_description": "test"}, True),
    ],
)
def test_conditions(conditions, met):
    assert route([Rule(**conditions, skip=True)], HEADER, "ROOM1 ").skip is met


@pytest.mark.parametrize(
    ("pattern", "skipped", "kept"),
    [
        (
            "*test*",
            ["test", "Daily TEST scan", "QA_test2", "Testing", "DailyTest", "QATest"],
            ["Latest macula", "LATEST"],
        ),
        ("*angio*", ["Angiography", "OCTAngio", "OCT-angio"], ["Haemangioma"]),
        ("*test*eye*", ["A test of the eye"], ["Latest of the eye"]),
        ("**test*", ["Funktionstest 2", "test"], ["Macula"]),
        ("*graphy", ["Angiography"], ["Graph"]),
        ("*测试*", ["每日测试扫描"], ["黄斑"]),
        ("*-fa*", ["Late-FA"], ["Surface"]),
    ],
)
def test_a_word_between_stars_does_not_skip_from_inside_another_word(pattern, skipped, kept):
    for key, keyword in (("series_description", "SeriesDescription"), ("study_description", "StudyDescription")):
        rules = [Rule(**{key: pattern}, skip=True)]
        assert [words for words in skipped + kept if route(rules, item(**{keyword: words}), "").skip] == skipped


def test_other_rules_match_inside_a_word():
    assert route([Rule(calling_aet="*cam*", skip=True)], HEADER, "OLDCAM1").skip
    assert route([Rule(series_description="*color*", pipeline="fundus")], item(SeriesDescription="multicolor"), "").name


def test_the_first_rule_that_is_met_decides():
    rules = [Rule(modality="OP", skip=True), Rule(name="Canon", priority="low"), Rule(skip=True)]
    way = route(rules, HEADER, "")
    assert (way.name, way.priority, way.skip) == ("rule 2 (Canon)", "low", False)


def test_vouching_settles_only_what_the_sop_class_leaves_open():
    wide = photograph(SOPClassUID=uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage)
    assert [recognise(header, Kind.FUNDUS) for header in (HEADER, tomography(), wide)] == ["fundus", "oct", "uwf"]
    assert [recognise(photograph(), kind) for kind in (Kind.UWF, Kind.OCT)] == ["uwf", "fundus"]
    for unsafe in (
        {"SeriesDescription": "FA late"},
        {"BodyPartExamined": "CORNEA"},
        {"SOPClassUID": uid.CTImageStorage},
    ):
        with pytest.raises(Unsupported):
            recognise(photograph(**CAPTURE | unsafe), Kind.FUNDUS)


def test_doctor_and_analyze_follow_the_same_rules(tmp_path):
    (tmp_path / "retina.toml").write_text(
        'database = "${UNSET}"\n[[rule]]\ncalling_aet = "LAB"\nskip = true\n'
        '[[rule]]\nname = "Old OCT"\nmanufacturer = "Acme"\npipeline = "oct"\n'
    )
    (folder := tmp_path / "in").mkdir()
    scan = tomography(
        SOPClassUID=uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage, Modality="OT", Manufacturer="Acme"
    )
    lab = photograph(Manufacturer="Canon")
    lab.file_meta.SourceApplicationEntityTitle = "LAB"
    for name, dataset in {"scan": scan, "lab": lab, "plain": photograph(Manufacturer="Canon")}.items():
        dataset.save_as(folder / name, enforce_file_format=True)
    (folder / "notes.txt").write_text("a stray file")

    done = run("doctor", "in", "--config", "retina.toml", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (
        "in/scan: oct\n    not rule 1: calling_aet is ''\n    rule 2 (Old OCT): manufacturer is 'Acme'" in done.stdout
    )
    assert "in/lab: skipped. It is skipped by rule 1." in done.stdout
    assert re.search(r"Canon +│ 1 +│ 0 +│ 0 +│ 1 +│ 0", done.stdout)
    as_lab = run("doctor", "in/scan", "--calling-aet", "LAB", "--config", "retina.toml", cwd=tmp_path)
    assert "in/scan: skipped" in as_lab.stdout

    run("analyze", "in", "--out", "out", "--config", "retina.toml", cwd=tmp_path)
    statuses = {result["files"][0]: result["status"] for result in results_in(tmp_path / "out").values()}
    assert statuses == {"in/scan": "analyzed", "in/lab": "skipped", "in/plain": "ungradable", "in/notes.txt": "skipped"}
    assert not any(map(conformance_errors, tmp_path.glob("out/*/*.dcm")))
