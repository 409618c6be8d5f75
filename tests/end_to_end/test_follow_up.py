"""Follow-up compares like with like, names what it compares, and claims no change that it cannot stand by."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from orthanc_plugin.demo import synthetic
from orthanc_plugin.demo.samples import placed_on
from pipelines.inference.manifest import SHIPPED, ChangeCheck
from pipelines.lab.data.phantom import SHAPE, Phantom, raster
from pipelines.lab.evaluation.records import record_change_check
from pipelines.model.scan import Kind
from tests.support.instances import changed, photograph, single_b_scans, tomography
from tests.support.server import Server, until
from tests.support.viewer import SCREENSHOTS

PASSED = ChangeCheck(pairs=50, compared=40, patients=30, marks=900, false_share=0.04, false_share_high=0.07)
B_SCANS = 5


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The server has a copy of the models, in which a test can record a check."""
    folder = tmp_path_factory.mktemp("site")
    models = shutil.copytree(SHIPPED, folder / "models")
    with Server(folder, f'models = "{models}"') as server:
        server.models = models
        yield server


@pytest.fixture(scope="module")
def photographs(site, data):
    sick, other = (
        np.array(Image.open(data / f"fundus/idrid_seg/images/IDRiD_{n}.webp").convert("RGB")) for n in (55, 59)
    )
    size = sick.shape[1::-1]
    exudates = np.array(Image.open(data / "fundus/idrid_seg/labels/IDRiD_55.png")) == 1
    exudates[: len(exudates) // 2] = False
    milder = cv2.inpaint(sick, cv2.dilate(exudates.astype(np.uint8), np.ones((7, 7))), 5, cv2.INPAINT_TELEA)
    turned = cv2.warpAffine(milder, cv2.getRotationMatrix2D((640, 500), 4, 0.98), size)
    closer = (
        cv2.warpAffine(sick, cv2.getRotationMatrix2D((400, 500), 0, 1.35), size) * (sick.max(axis=2) > 20)[..., None]
    )

    def taken(pixels, date, **attributes):
        return photograph(pixels, PatientID="K-1", ImageLaterality="L", StudyDate=date, **attributes)

    images = {
        "another eye": taken(cv2.resize(other, size), "20190301"),
        "other camera": taken(sick, "20200301", Manufacturer="Other"),
        "damaged": taken(None, "20200601", PixelData=b"\0\0"),
        "other view": taken(closer, "20210301"),
        "blurred": taken(cv2.GaussianBlur(sick, (0, 0), 2.5), "20220301"),
        "earlier": taken(turned, "20240301", SeriesDescription="<b>Colour</b>"),
        "earlier, other view": taken(closer, "20240301"),
        "latest": taken(sick, "20250301"),
    }
    site.upload(*images.values())
    site.settle()
    return images


@pytest.fixture(scope="module")
def macula():
    return synthetic.volume(B_SCANS)


@pytest.fixture(scope="module")
def disc(data):
    b_scan = np.array(Image.open(data / "oct/guo_layers/images/004.png").convert("L").resize(SHAPE[::-1]))
    return np.stack([b_scan] * B_SCANS)


def volume(frames, patient, year, placed=True, **attributes):
    attributes = {"SeriesDescription": "Volume IR"} | attributes | (placed_on(raster(B_SCANS)) if placed else {})
    return tomography(frames, PatientID=patient, StudyDate=f"{year}0501", **attributes)


def send(site, *images):
    site.upload(*images)
    site.settle()
    return images


def link(site, image):
    return f"/retina/results/{site.row(image)['id']}"


def follow(site, page, image, screenshot=None):
    assert page.goto(f"{site.url}{link(site, image)}/follow-up").ok
    if screenshot:
        page.wait_for_load_state("networkidle")
        page.screenshot(path=SCREENSHOTS / f"follow-up-{screenshot}.png", full_page=True)
    return page.inner_text("main")


def links(page, selector):
    return [anchor.get_attribute("href") for anchor in page.locator(f"{selector} a").all()]


def course(page, title):
    return page.locator("#courses section", has_text=title)


def banner_of(site, page, image):
    return page.locator(".banner", has=page.locator(f'a[href="{link(site, image)}"]')).inner_text()


@pytest.mark.parametrize("placed", [True, False], ids=["with positions", "without"])
def test_a_volume_is_compared_with_one_of_the_same_place(site, page, macula, disc, placed):
    """The two come in either order, and the first visit has only a scan of the disc."""
    visits = (disc, 2022), (disc, 2023), (macula, 2023), (macula, 2024), (disc, 2024), (macula, 2025), (disc, 2025)
    scans = send(site, *(volume(frames, f"V-{placed}", year, placed) for frames, year in visits))
    for chosen, like in ((5, [3, 2]), (6, [4, 1, 0])):
        text = follow(site, page, scans[chosen], f"volume-{placed}-{chosen}")
        assert links(page, ".compared") == [link(site, scans[number]) for number in like]
        assert "beyond repeatability" not in text
    assert "Of the optic disc" in page.inner_text(".chosen")
    follow(site, page, scans[5])
    assert "It is a scan of the optic disc" in banner_of(site, page, scans[0])
    assert "within repeatability" in course(page, "focus, count").inner_text()
    assert set(links(page, "#courses")) == {link(site, scans[3])}


def test_single_b_scans_of_the_disc_are_known_as_such(site, page, macula, disc):
    earlier = single_b_scans(disc, PatientID="B-1", StudyDate="20240501")
    later = single_b_scans(macula, PatientID="B-1", StudyDate="20250501")
    send(site, *earlier, *later)
    follow(site, page, later[0])
    assert "It is a scan of the optic disc" in banner_of(site, page, earlier[0])


def test_scans_that_nothing_places_are_not_paired_by_guess(site, page, macula):
    elsewhere = Phantom(pit=0).b_scans(raster(B_SCANS))
    other, first, second, chosen = send(
        site,
        volume(elsewhere, "U-1", 2023, False, SeriesDescription="Temporal"),
        volume(macula, "U-1", 2024, False),
        volume(elsewhere, "U-1", 2024, False),
        volume(macula, "U-1", 2025, False),
    )
    assert "From " not in follow(site, page, chosen)
    assert all("several such scans" in banner_of(site, page, scan) for scan in (first, second))
    assert "described otherwise" in banner_of(site, page, other)


def test_a_denser_raster_of_as_many_b_scans_is_not_compared(site, page, disc):
    def scanned(year, lines):
        return tomography(disc, PatientID="D-1", StudyDate=f"{year}0501", **placed_on(lines))

    lines = raster(B_SCANS)
    closer = [line._replace(start_mm=(line.start_mm[0], line.start_mm[1] / 2)) for line in lines]
    dense, chosen = send(site, scanned(2024, closer), scanned(2025, lines))
    assert "From " not in follow(site, page, chosen)
    assert "its B-scans span 0.5 mm, and 1.0 mm now" in banner_of(site, page, dense)


def test_b_scans_that_one_visit_left_out_are_left_out_of_both(site, page, macula):
    blink = macula.copy()
    blink[0] = 20
    earlier, chosen = send(site, volume(blink, "L-1", 2024, False), volume(macula, "L-1", 2025, False))
    then, now = (site.outcome(scan)["lesions"]["hyperreflective_focus"]["count"] for scan in (earlier, chosen))
    assert "in the 4 of 5 B-scans" in follow(site, page, chosen, "blink")
    assert then < now
    assert f"From {then} to {then}, within repeatability" in course(page, "focus, count").inner_text()
    assert not course(page, "focus, mm²").count()


def test_an_image_that_also_stands_under_another_patient_is_not_charted(site, page, macula):
    first, twin, last = send(site, *(volume(macula, "T-1", year) for year in (2023, 2024, 2025)))
    address = link(site, twin)
    (copy,) = site.upload(changed(twin, PatientID="T-2"))
    until(lambda: len(site.query("select id from jobs where twin and state = 'DONE'")) == 2)
    follow(site, page, last, "twin")
    assert links(page, ".compared") == [link(site, first)]
    assert "also stands under another patient" in page.locator(".banner", has_text="2024-05-01").inner_text()
    assert course(page, "focus, count").locator("circle").count() == 2
    page.goto(f"{site.url}{address}/follow-up")
    assert "also stands under another patient" in page.inner_text(".banner.warn >> nth=-1")
    assert not page.locator("svg.chart").count()

    site.http.delete(copy["Path"]).raise_for_status()
    until(lambda: not site.query("select id from jobs where twin and state = 'DONE'"))
    follow(site, page, last)
    assert links(page, ".compared") == [address, link(site, first)]


def test_a_tenfold_fall_in_a_stored_result_is_not_within_repeatability(site, page, macula):
    """This uses the widest limit that a stored result holds, that of haemorrhages on a wide field."""
    earlier, chosen = send(site, volume(macula, "F-1", 2024), volume(macula, "F-1", 2025))
    result = site.outcome(chosen)
    result["repeatability"]["hyperreflective_focus area"] = 18.57
    result["lesions"]["hyperreflective_focus"]["area_mm2"] /= 10
    stored = json.dumps(result).replace("'", "''")
    site.query(f"update outcomes set result = '{stored}' where job_id = '{site.row(chosen)['id']}'")
    follow(site, page, chosen)
    words = course(page, "focus, mm²").inner_text()
    assert ("Tenfold or more" in words, "within repeatability" in words) == (True, False)
    assert "there is no earlier OCT" in follow(site, page, earlier)


def test_each_earlier_photograph_is_compared_or_named_with_its_cause(site, page, photographs):
    text = follow(site, page, photographs["latest"], "photographs")
    causes = {
        "another eye": "Registration failed",
        "other camera": "The device differs: Other",
        "damaged": "The analysis of the image failed",
        "other view": "The view differs",
        "blurred": "The quality differs",
    }
    for name, cause in causes.items():
        assert cause in banner_of(site, page, photographs[name])
    compared = link(site, photographs["earlier"])
    assert links(page, ".compared") == [compared]
    assert links(page, ".left-out") == [link(site, photographs["earlier, other view"])]
    assert links(page, "#change") == [compared, link(site, photographs["latest"])]
    assert "<b>Colour</b>" in text
    exudates = course(page, "Hard exudate, count")
    assert (exudates.locator("circle").count(), exudates.locator(".band").count()) == (2, 1)
    assert "beyond repeatability" in exudates.inner_text()
    assert "within repeatability" in course(page, "Hemorrhage, count").inner_text()
    assert site.http.get(page.get_attribute("#change image", "href")).headers["content-type"] == "image/jpeg"


def test_an_ungradable_photograph_is_still_an_earlier_one(site, page, photographs):
    latest = photographs["latest"]
    patient = {"PatientID": "N-1", "ImageLaterality": "L"}
    no_eye, dark, chosen = send(
        site,
        photograph(latest.pixel_array, PatientID="N-1", ImageLaterality="", StudyDate="20230301"),
        photograph(**patient, StudyDate="20240301"),
        photograph(latest.pixel_array, **patient, StudyDate="20250301"),
    )
    assert "no earlier" not in follow(site, page, chosen)
    assert "ungradable" in banner_of(site, page, dark)
    assert "The eye is not stated" in banner_of(site, page, no_eye)

    site.query("update jobs set state = 'OPEN', due_at = 1e12 where patient_id = 'N-1' and study_date < '2025'")
    text = follow(site, page, chosen)
    site.query("update jobs set state = 'DONE' where patient_id = 'N-1'")
    assert ("still wait to be analysed (2)" in text, "no earlier" in text) == (True, False)


def test_marks_follow_the_recorded_check(site, page, photographs):
    assert "marks have not passed" in follow(site, page, photographs["latest"])
    assert (page.locator("#change image").count(), page.locator(".mark").count()) == (2, 0)
    record_change_check(Kind.FUNDUS, PASSED, site.models)
    try:
        assert "4% of the marks claimed a change" in follow(site, page, photographs["latest"], "marks")
        cells = page.locator("#fates tr", has_text="Hard exudate").locator("td").all_inner_texts()
        new, still, gone = map(int, cells[1:])
        assert min(new, still) > 3 * gone
        assert "these two images are not alike" in follow(site, page, photographs["blurred"])
        assert not page.locator(".mark").count()
    finally:
        shutil.copy(SHIPPED / "manifest.json", site.models)
