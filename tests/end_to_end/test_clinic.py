"""From the worklist to the overlay, the follow-up and the review; and from there to the auditor."""

import csv
import io
import json

import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from dicom_io.files import encoded
from orthanc_plugin.demo import synthetic
from orthanc_plugin.demo.samples import placed_on
from pipelines.lab.data.phantom import raster
from tests.support.instances import changed, photograph, single_b_scans, tomography
from tests.support.objects import conformance_errors, items_named, texts, values_in
from tests.support.pdfs import draw, text_of
from tests.support.peers import Pacs
from tests.support.server import Server, run, until
from tests.support.viewer import SCREENSHOTS, Viewer

SETTINGS = """
[report]
pdf = true
organization = "Eye Clinic"
thickened_from_um = 900
[[user]]
name = "ada"
password = "a"
role = "administrator"
[[user]]
name = "rev"
full_name = "Nováková^Růžena"
password = "r"
role = "reviewer"
[[user]]
name = "vi"
password = "v"
role = "viewer"
"""
REVIEWER = "rev", "r"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with Pacs(folder / "all") as everything, Pacs(folder / "accepted") as accepted:
        destinations = everything.section() + accepted.section('name = "EPR"\nsend = "accepted"\nobjects = "PDF"')
        with Server(folder, SETTINGS + destinations, account=("ada", "a")) as server:
            server.everything, server.accepted = everything, accepted
            yield server


@pytest.fixture(scope="module")
def images(site, data):
    sick, other = (
        np.array(Image.open(data / f"fundus/idrid_seg/images/IDRiD_{n}.webp").convert("RGB")) for n in (55, 59)
    )
    exudates = np.array(Image.open(data / "fundus/idrid_seg/labels/IDRiD_55.png")) == 1
    exudates[: len(exudates) // 2] = False
    milder = cv2.inpaint(sick, cv2.dilate(exudates.astype(np.uint8), np.ones((7, 7))), 5, cv2.INPAINT_TELEA)
    turned = cv2.warpAffine(milder, cv2.getRotationMatrix2D((640, 500), 4, 0.98), sick.shape[1::-1])
    kim = {"PatientID": "K-1", "PatientName": "=Kim^Léa", "PatientBirthDate": "19600101", "ImageLaterality": "L"}
    lee = {"PatientID": "007", "PatientName": "Lee^Sam"}
    frames = synthetic.volume(5)
    images = {
        "another eye": photograph(cv2.resize(other, sick.shape[1::-1]), **kim, StudyDate="20220301"),
        "other camera": photograph(sick, **kim, StudyDate="20230301", Manufacturer="Other"),
        "earlier": photograph(turned, **kim, StudyDate="20240301"),
        "latest": photograph(sick, **kim, StudyDate="20250301"),
        "namesake": photograph(**kim | {"PatientBirthDate": "19990101"}, StudyDate="20250401"),
        "first scan": tomography(frames[::-1], **lee, StudyDate="20240501", **placed_on(raster(5))),
        "scan": tomography(frames, **lee, StudyDate="20250501", **placed_on(raster(5))),
        "damaged": photograph(PixelData=b"\0\0", PatientID="D", StudyDate="20250601"),
        "angiogram": photograph(SeriesDescription="FA", StudyDate="20250601"),
    }
    images["blink"] = photograph(**kim, StudyDate="20250301", StudyInstanceUID=images["latest"].StudyInstanceUID)
    site.upload(*images.values())
    site.settle()
    return images


@pytest.fixture
def page(browser):
    account = {"username": REVIEWER[0], "password": REVIEWER[1]}
    page = browser.new_page(http_credentials=account, viewport={"width": 1400, "height": 900})
    page.set_default_timeout(120_000)
    yield page
    page.close()


def visits_listed(page):
    return [
        row.locator("td").nth(2).locator("small").first.inner_text() for row in page.locator("#worklist tbody tr").all()
    ]


def review(site, dataset, account=REVIEWER, **form):
    return site.http.post(f"/retina/results/{site.row(dataset)['id']}/review", data=form, auth=account).status_code


def reviews_in(datasets):
    return [dataset for dataset in datasets if dataset.get("VerificationFlag") == "VERIFIED"]


def test_the_worklist_orders_by_urgency_or_by_date(site, images, page):
    page.goto(f"{site.url}/retina/worklist")
    page.screenshot(path=SCREENSHOTS / "worklist.png", full_page=True)
    near_the_fovea, unread = ["2025-03-01", "2024-03-01", "2023-03-01", "2022-03-01"], ["2025-06-01", "2025-04-01"]
    visits = visits_listed(page)
    assert (set(visits[:4]), visits[4:]) == (set(near_the_fovea), [*unread, "2025-05-01", "2024-05-01"])
    latest, dark = (page.locator("#worklist tbody tr", has_text=day).inner_text() for day in ("2025-03-01", unread[1]))
    assert all(
        words in latest
        for words in ("Exudate near the fovea", "highest of 4 photographs", "Also: fundus photograph Unread Ungradable")
    )
    assert "Check the lens cap" in dark
    assert "Retinopathy score" not in dark  # another birth date
    page.get_by_label("Order by").select_option("date")
    page.get_by_role("button", name="Show").click()
    assert visits_listed(page) == sorted(visits_listed(page), reverse=True)


def test_from_the_worklist_to_the_overlay_the_follow_up_and_the_review(site, images, page, tmp_path):
    source, machine = images["latest"], site.objects(images["latest"])
    page.goto(f"{site.url}/retina/worklist?unreviewed=on&first=2025-03-01")
    page.get_by_alt_text("Open in the viewer").first.click()
    (viewer := Viewer(page)).await_overlay()
    red, _, blue = viewer.canvas().transpose(2, 0, 1)
    assert (blue > red + 40).sum() > 1000
    assert source.SOPInstanceUID in viewer.script("return viewport.getCurrentImageId();")

    page.goto(f"{site.url}/retina/worklist?unreviewed=on&first=2025-03-01")
    page.get_by_role("link", name="Follow-up").first.click()
    page.wait_for_load_state("networkidle")
    page.screenshot(path=SCREENSHOTS / "follow-up.png", full_page=True)
    other_camera, another_eye = page.locator(".banner", has_text="is not compared").all_inner_texts()
    assert "2023-03-01" in other_camera and "The device differs: Other" in other_camera
    assert "2022-03-01" in another_eye and "Registration failed" in another_eye
    exudates = page.locator("#courses section", has_text="Hard exudate, count")
    assert (exudates.locator("circle").count(), exudates.locator(".band").count()) == (2, 1)

    page.get_by_role("link", name="Review").click()
    page.get_by_label("Comment").fill("Agreed – <b>see</b> 黄斑")  # noqa: RUF001
    page.get_by_role("button", name="Accept").click()
    page.screenshot(path=SCREENSHOTS / "result.png", full_page=True)
    assert "Accepted by rev" in (text := page.inner_text("main"))
    assert "<b>see</b> 黄斑" in text
    page.goto(f"{site.url}/retina/worklist?unreviewed=on&q=kim&first=2025-03-01&last=2025-03-01")
    assert "Ungradable" in page.inner_text("#worklist")  # what is left of that visit

    (verified,) = until(lambda: reviews_in(site.objects(source)))
    assert [stored for stored in site.objects(source) if stored != verified] == machine
    report = next(stored for stored in machine if stored.SeriesDescription == "Left eye AI report")
    assert report.VerificationFlag == "UNVERIFIED"
    (observer,), (predecessor,) = verified.VerifyingObserverSequence, verified.PredecessorDocumentsSequence
    assert (observer.VerifyingObserverName, observer.VerifyingOrganization) == ("Nováková^Růžena", "Eye Clinic")
    assert (
        predecessor.ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        == report.SOPInstanceUID
    )
    assert (verified.PatientName, values_in(verified)) == (source.PatientName, values_in(report))
    until(lambda: reviews_in(site.everything.held(source)) and len(site.accepted.held()) == 2)
    assert [received.Modality for received in site.accepted.held()] == ["SR", "DOC"]
    assert not any(conformance_errors(received.filename) for received in site.accepted.held())


@pytest.mark.parametrize("form", ["one instance", "single B-scans"])
def test_one_click_opens_the_b_scan_with_most_foci(site, images, page, form):
    sources = [images["scan"]]
    if form == "single B-scans":
        frames = synthetic.volume(4)
        site.upload(
            *(
                sources := single_b_scans(
                    np.stack([cv2.medianBlur(frames[0], 11)] * 3 + [frames[1], cv2.medianBlur(frames[0], 11)])
                )
            )
        )
    counts = [count or 0 for count in site.outcome(sources[0])["foci"]["by_b_scan"]]
    page.goto(f"{site.url}/retina/results/{site.row(sources[0])['id']}")
    page.get_by_alt_text("Open in the viewer").click()
    (viewer := Viewer(page)).await_overlay()
    viewer.canvas()
    shown = viewer.script("return viewport.getCurrentImageIdIndex();")
    assert counts[shown] == max(counts)
    assert (
        f"{sources[min(shown, len(sources) - 1)].SOPInstanceUID}/frames/{shown + 1 if len(sources) == 1 else 1}"
        in page.url.replace("%2F", "/")
    )
    if form == "single B-scans":
        site.http.delete(f"/studies/{site.ids(sources[0], 'Study')[0]}")


def test_the_follow_up_of_a_volume_and_the_rates(site, images, page):
    page.goto(f"{site.url}/retina/results/{site.row(images['scan'])['id']}/follow-up")
    assert (
        "within repeatability" in page.locator("#courses section", has_text="Hyperreflective focus, count").inner_text()
    )
    page.get_by_role("link", name="Rates").click()
    page.screenshot(path=SCREENSHOTS / "rates.png", full_page=True)
    assert "50.0% (1 of 2)" in page.locator("tr", has_text="2025-03").inner_text()


def test_a_rejection_needs_a_reviewer_and_a_reason_and_follows_the_result(site, images):
    source = images["scan"]
    assert review(site, source, ("vi", "v"), verdict="accepted") == 403
    assert review(site, source, verdict="rejected") == review(site, source, verdict="rejected", reason="dislike") == 400
    assert review(site, source, verdict="rejected", reason="wrong_eye", comment="@SUM(A1)") == 303
    assert review(site, source, verdict="accepted") == 409  # from a page that did not show the rejection
    (rejection,) = until(lambda: reviews_in(site.everything.held(source)))
    assert (rejection.SeriesDescription, values_in(rejection)) == ("Right eye REJECTED AI report", {})
    assert next(items_named(rejection, "Reason")).ConceptCodeSequence[0].CodeValue == "WRONGEYE"
    assert not conformance_errors(rejection.filename)
    assert {delivery["destination"]: delivery["progress"] for delivery in site.row(source)["deliveries"]} == {
        "PACS": "sent",
        "EPR": "withheld",
    }
    assert "was rejected" in site.http.get(f"/retina/results/{site.row(source)['id']}/follow-up").text


def test_a_rejected_result_gives_way_to_another_of_its_eye(site, images):
    site.upload(good := tomography(PatientID="R-1", StudyDate="20100101"))
    site.upload(worse := photograph(PatientID="R-1", StudyDate="20100101", StudyInstanceUID=good.StudyInstanceUID))
    site.settle()
    assert "lens cap" in site.http.get("/retina/worklist?q=R-1").text
    review(site, worse, verdict="rejected", reason="wrong_eye")
    listed = site.http.get("/retina/worklist?q=R-1").text
    assert ("lens cap" in listed, "Hyperreflective focus" in listed, "rejected: wrong eye" in listed) == (
        False,
        True,
        True,
    )


def test_with_no_users_there_is_no_review(server):
    server.send(source := photograph())
    assert review(server, source, verdict="accepted") == 403
    assert "<form" not in server.http.get(f"/retina/results/{server.row(source)['id']}").text


@pytest.mark.parametrize(
    ("name", "words"), [("latest", "Hard exudate"), ("scan", "Hyperreflective"), ("blink", "lens cap")]
)
def test_the_pdf_is_one_page(site, images, name, words):
    series = site.outcome(images[name])["series"]["pdf.dcm"]
    (encapsulated,) = [stored for stored in site.objects(images[name]) if stored.SeriesInstanceUID == series]
    for pdf in (
        encapsulated.EncapsulatedDocument,
        site.http.get(f"/retina/results/{site.row(images[name])['id']}/report.pdf").content,
    ):
        text = text_of(pdf)
        assert text.count("\f") == 1
        phrases = words, images[name].PatientID, "not a diagnosis", "Intended use", "SHA-256"
        assert all(phrase in text for phrase in phrases)
    draw(pdf, SCREENSHOTS / f"pdf-{name}")


def test_export_from_orthanc(site, images, tmp_path):
    site.upload(wrong := tomography(StudyDate="20250701"))
    site.row(wrong)
    site.upload(changed(wrong, ImageLaterality="L"))
    until(lambda: site.row(wrong)["laterality"] == "L")
    review(site, wrong, verdict="rejected", reason="quality", comment="=1+1")
    done = run(
        "export", "--data-dir", site.data, "--from", "2025-01-01", "--to", "2025-12-31", "--out", tmp_path / "a.csv"
    )
    assert done.returncode == 0, done.stderr
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    statuses = sorted(row["status"] for row in rows if row["record"] == "outcome")
    assert statuses == ["analyzed"] * 3 + ["failed", "skipped", "ungradable", "ungradable"]
    assert [(row["record"], row["eye"]) for row in rows if row["standing"] == "withdrawn"] == [("withdrawal", "R")]
    assert [(row["verdict_reason"], row["comment"]) for row in rows if row["record"] == "review"][-1] == (
        "Quality",
        "'=1+1",
    )
    (count,) = [row for row in rows if (row["finding"], row["measurement"]) == ("Hard exudate", "Number of lesions")]
    expected = str(site.outcome(images["latest"])["lesions"]["hard_exudate"]["count"])
    assert (count["value"], count["unit"], count["code"], count["patient_name"]) == (
        expected,
        "{lesions}",
        "246206008",
        "'=Kim^Léa",
    )

    run("export", "--data-dir", site.data, "--anonymous", "--out", tmp_path / "a.jsonl")
    text = (tmp_path / "a.jsonl").read_text()
    identifiers = "Kim", "K-1", "1960", "2025-03-01", "1.2.826", "2.25.", "=1+1", "Nov"
    assert not [identifier for identifier in identifiers if identifier in text]
    assert (
        len(
            {
                row["patient_id"]
                for row in map(json.loads, text.splitlines())
                if row["pipeline"] == "fundus" and row["value"]
            }
        )
        == 1
    )


def test_verify_a_study_and_the_trail(site, images):
    source = images["first scan"]
    review(site, source, verdict="accepted")
    until(lambda: reviews_in(site.objects(source)))
    options = "verify", "--study", source.StudyInstanceUID, "--data-dir", site.data
    done = run(*options, "--rerun")
    assert (done.returncode, "Audit trail: whole" in done.stdout, "Not recomputed" in done.stdout) == (
        0,
        True,
        False,
    ), done.stdout
    actions = {action for (action,) in site.query("select action from events")}
    assert actions >= {"received", "analysed", "forwarded", "reviewed"}

    lesions, report, *_ = site.objects(source)
    forged = dcmread(io.BytesIO(encoded(report)))
    next(items_named(forged, "Score")).MeasuredValueSequence[0].NumericValue = 0.01
    (invented,) = reviews_in(site.objects(source))
    site.upload(forged, changed(invented, SOPInstanceUID="2.25.1"))
    site.query("update reviews set reviewer = 'ada'")
    site.delete(lesions)
    done = run(*options)
    assert done.returncode == 1
    assert all(
        words in done.stdout
        for words in ("audit trail records", f"{lesions.SOPInstanceUID} is missing", "not those of the report")
    )
    assert all(words in done.stdout for words in ("does not record this object", "is not as the trail records it"))
    assert texts(report, "Imaging device") == ["Not stated"]
