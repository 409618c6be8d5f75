"""A mixed morning of real eyes: their order, their level in every output, and what a review does to both."""

import csv
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from tests.support.instances import changed, photograph, tomography
from tests.support.objects import items_named
from tests.support.pdfs import draw, text_of
from tests.support.server import Server, run, until
from tests.support.viewer import SCREENSHOTS

SETTINGS = """
[report]
pdf = true
[[user]]
name = "rev"
full_name = "Nováková^Růžena"
password = "r"
role = "administrator"
"""
SICK = ("070_train", "001_test", "003_test", "115_train")  # These are of grades 4, 4, 4 and 3.
HEALTHY = ("01_h", "02_h", "03_h")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("morning"), SETTINGS, account=("rev", "r")) as server:
        yield server


@pytest.fixture(scope="module")
def morning(site, data):
    """The sick eyes arrive first, so that the order of arrival would put them last."""
    paths = {name: f"idrid_grading/images/IDRiD_{name}" for name in SICK}
    paths |= {name: f"hrf/images/{name}" for name in HEALTHY}
    eyes = {}
    for name, path in paths.items():
        pixels = np.array(Image.open(data / f"fundus/{path}.webp").convert("RGB"))
        eyes[name] = photograph(pixels, PatientID=name, PatientName=f"Morning^{name}", StudyDate="20250301")
    site.send(*eyes.values())
    site.settle()
    return eyes


@pytest.fixture
def page(browser):
    page = browser.new_page(http_credentials={"username": "rev", "password": "r"})
    page.set_default_timeout(120_000)
    yield page
    page.close()


def listed(site, page, words):
    """Each row's patient ID, its own level, and all its words."""
    page.goto(f"{site.url}/retina/worklist?q={words}")
    return [
        (row.locator("bdi").nth(1).inner_text(), row.locator(".triage .tag").first.inner_text(), row.inner_text())
        for row in page.locator("#worklist tbody tr").all()
    ]


def visit(site, patient_id, *images):
    """Copies of the images, as one eye in one study."""
    shared = {"PatientID": patient_id, "PatientName": "Visit", "StudyInstanceUID": photograph().StudyInstanceUID}
    copies = [
        changed(image, SeriesInstanceUID=new.SeriesInstanceUID, SOPInstanceUID=new.SOPInstanceUID, **shared)
        for image, new in ((image, photograph()) for image in images)
    ]
    site.upload(*copies)
    site.settle()
    return copies


def path_of(site, image):
    return f"/retina/results/{site.row(image)['id']}"


def reject(site, image, reason, seen=0):
    form = {"verdict": "rejected", "reason": reason, "seen": seen}
    assert site.http.post(f"{path_of(site, image)}/review", data=form).status_code == 303


def test_sick_eyes_stand_above_healthy_ones_with_one_level_everywhere(site, morning, page, tmp_path):
    rows = listed(site, page, "morning")
    page.screenshot(path=SCREENSHOTS / "morning.png", full_page=True)
    tags = page.locator(".triage .tag")
    assert len({tag.evaluate("tag => getComputedStyle(tag).backgroundColor") for tag in (tags.first, tags.last)}) == 2
    assert {name for name, *_ in rows[: len(SICK)]} == set(SICK)
    levels = {name: level for name, level, _ in rows}
    assert levels == dict.fromkeys(SICK, "Refer") | dict.fromkeys(HEALTHY, "Routine")

    assert run("export", "--data-dir", site.data, "--out", tmp_path / "all.csv").returncode == 0
    with open(tmp_path / "all.csv", encoding="utf-8-sig", newline="") as file:
        exported = {(row["patient_id"], row["triage"]) for row in csv.DictReader(file)}
    for name, image in morning.items():
        by_modality = {stored.Modality: stored for stored in site.objects(image)}
        (coded,) = items_named(by_modality["SR"], "Triage")
        assert coded.ConceptCodeSequence[0].CodeMeaning == levels[name]
        for pdf in (
            by_modality["DOC"].EncapsulatedDocument,
            site.http.get(f"{path_of(site, image)}/report.pdf").content,
        ):
            assert any(line.partition(":")[0] == levels[name] for line in text_of(pdf).splitlines())
        assert {level for patient_id, level in exported if patient_id == name} == {levels[name].lower()}
        page.goto(f"{site.url}{path_of(site, image)}")
        assert page.locator(".triage .tag").inner_text() == levels[name]


def test_only_a_rejection_of_what_was_found_lowers_the_eye_and_the_score(site, morning, page):
    sick, _ = visit(site, "two takes", morning["070_train"], morning["01_h"])

    def standing():
        return [(level, "Retinopathy score 0.0" not in words) for _, level, words in listed(site, page, "two takes")]

    assert standing() == [("Refer", True)]
    reject(site, sick, "missed_lesion")
    assert standing() == [("Refer", True)]
    assert not page.locator(".void").count()
    assert "at least as urgent" in text_of(site.http.get(f"{path_of(site, sick)}/report.pdf").content)
    reject(site, sick, "wrong_eye", seen=1)
    assert [level for level, _ in standing()] == ["Refer", "Routine"]
    reject(site, sick, "false_lesion", seen=2)
    assert standing() == [("Routine", False)]


@pytest.mark.parametrize(
    ("retake", "level", "after_rejection"),
    [("070_train", "Refer", ["Refer", "Unread"]), ("01_h", "Routine", ["Unread"])],
)
def test_a_dark_take_gives_way_to_its_retake(site, morning, page, retake, level, after_rejection):
    good, _ = visit(site, f"dark {retake}", morning[retake], photograph())
    assert [row[1] for row in listed(site, page, f"dark {retake}")] == [level]
    assert "Unread Ungradable" in page.inner_text(".other")
    reject(site, good, "quality")
    assert [row[1] for row in listed(site, page, f"dark {retake}")] == after_rejection


def test_an_image_of_another_kind_is_no_retake(site, page):
    visit(site, "two kinds", tomography(), photograph())
    assert [row[1] for row in listed(site, page, "two kinds")] == ["Unread"]


def test_an_oct_neither_clears_a_rejected_photograph_nor_hides_a_missed_lesion(site, morning, page):
    sick, _ = visit(site, "one false spot", morning["070_train"], tomography())
    reject(site, sick, "false_lesion")
    assert [row[1] for row in listed(site, page, "one false spot")] == ["Refer", "Routine"]
    mild, _ = visit(site, "missed", tomography(), morning["070_train"])
    reject(site, mild, "missed_lesion")
    assert [row[1] for row in listed(site, page, "missed")] == ["Refer", "Routine"]


def test_a_second_images_signs_are_shown_in_the_row(site, morning, page):
    visit(site, "both sick", morning["003_test"], morning["115_train"])
    ((_, _, words),) = listed(site, page, "both sick")
    page.screenshot(path=SCREENSHOTS / "also.png", full_page=True)
    assert all(part in page.inner_text(".other") for part in ("Refer", "Moderate or worse", "Hemorrhage: "))
    assert "Exudate at an unknown distance from the fovea" in words


def test_one_comment_serves_both_verdicts_and_outlasts_a_refusal(site, page):
    (image,) = visit(site, "comments", photograph())
    page.goto(f"{site.url}{path_of(site, image)}")
    page.get_by_label("Comment").fill(long := "word " * 500)
    page.get_by_role("button", name="Accept").click()
    assert "2,499 characters" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Comment").input_value() == long.strip()

    page.get_by_label("Comment").fill("Lid in the way")
    page.get_by_label("Reason").select_option("quality")
    reject(site, image, "wrong_eye")
    page.get_by_role("button", name="Reject").click()
    page.screenshot(path=SCREENSHOTS / "review-not-saved.png", full_page=True)
    assert "has been reviewed" in page.get_by_role("alert").inner_text()
    page.get_by_role("button", name="Reject").click()
    page.get_by_text("Rejected (quality) by rev (Nováková Růžena)").last.wait_for()
    assert "Lid in the way" in page.locator("span.comment").last.inner_text()


def test_a_double_click_saves_one_review_and_shows_it(site):
    (image,) = visit(site, "double click", photograph())
    address, form = f"{path_of(site, image)}/review", {"verdict": "accepted", "comment": "Agreed"}
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: site.http.post(address, data=form).status_code, range(3))) == [303] * 3
    assert site.http.get(path_of(site, image)).text.count("Agreed") == 1
    assert site.http.post(address, data=form | {"comment": "Other words"}).status_code == 409


def test_the_pdf_gives_the_review_the_twin_and_a_name_in_any_script(site, morning):
    names = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": "Wang^XiaoDong=王^小東=محمد"}
    site.upload(image := changed(morning["115_train"], **names, PatientID="twin"))
    (row,) = until(lambda: [row for row in site.rows(q="twin") if row["finished"]])
    form = {"verdict": "accepted", "comment": "<b>See</b> 黄斑 in a week"}
    assert site.http.post(f"/retina/results/{row['id']}/review", data=form).status_code == 303
    draw(pdf := site.http.get(f"/retina/results/{row['id']}/report.pdf").content, SCREENSHOTS / "pdf-reviewed")
    words = " ".join(text_of(pdf).split())
    expected = "Wang XiaoDong", "王 小東", "Nováková Růžena", form["comment"], "also stands under another patient"
    assert [part for part in expected if part not in words] == []
    assert set("محمد") <= set(unicodedata.normalize("NFKC", words))
    assert image.PatientID in words
