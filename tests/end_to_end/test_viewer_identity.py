"""Each picture in the viewer carries its own eye, patient, overlay and standing."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from pydicom.uid import generate_uid

from orthanc_plugin.demo import synthetic
from orthanc_plugin.demo.samples import placed_on
from orthanc_plugin.web.ohif import link
from pipelines.lab.data.phantom import raster
from tests.support.instances import changed, photograph, tomography
from tests.support.objects import masks_in
from tests.support.server import Server, until
from tests.support.viewer import Viewer, frames_of

SETTINGS = """
[report]
pdf = true
[[user]]
name = "ada"
full_name = "Nowak^Ada"
password = "a"
role = "administrator"
"""
KIM = {"PatientID": "K 1/7", "IssuerOfPatientID": "Clinic", "PatientName": "Kim^Léa", "PatientBirthDate": "19600101"}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), SETTINGS, account=("ada", "a")) as running:
        yield running


@pytest.fixture
def viewer(browser):
    account = {"username": "ada", "password": "a"}
    page = browser.new_page(http_credentials=account, viewport={"width": 1100, "height": 700})
    page.set_default_timeout(120_000)
    yield Viewer(page)
    page.close()


def one_series(**attributes):
    return {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid(), **attributes}


def lesions_of(server, image):
    return next(
        seg
        for seg in server.objects(image)
        if seg.get("ContentLabel") == "LESIONS"
        and seg.SourceImageSequence[0].ReferencedSOPInstanceUID == image.SOPInstanceUID
    )


def link_to_overlay(server, image):
    return link(server.url, image.StudyInstanceUID, lesions_of(server, image).SeriesInstanceUID)


def check_shown(viewer, server, both_eyes, image, name):
    """The caption, the panel and the pixels are all this image's."""
    eye, _, title = name.partition(" eye ")
    expect(viewer.caption).to_have_text(re.compile(f"^{eye} eye.*{title}$"))
    viewer.await_overlay()
    expect(viewer.overlay_in_panel).to_have_text(name)
    viewer.canvas()
    frame = viewer.script("return viewport.getCurrentImageId();").rpartition("/")[2]
    index = both_eyes.index(image) * image.NumberOfFrames + int(frame) - 1
    masks = masks_in(lesions_of(server, image), both_eyes)
    assert viewer.check_drawn(frames_of(both_eyes), masks, index, name.replace(" ", "-")) > 20


def scroll_to_the_end(viewer):
    viewer.page.locator(".cornerstone-canvas").hover()
    for _ in range(4):
        viewer.page.mouse.wheel(0, 120)
        viewer.page.keyboard.press("ArrowDown")
    viewer.page.keyboard.press("End")


def test_both_eyes_in_one_series_each_keep_their_name_and_overlay(server, viewer, sample_photograph):
    series, pixels = one_series(PatientID="B-1", FrameOfReferenceUID=generate_uid()), sample_photograph.pixel_array
    right, left = photographs = [
        photograph(pixels, **series),
        photograph(np.flip(pixels, (0, 1)), **series, ImageLaterality="L"),
    ]
    series |= {"SeriesInstanceUID": generate_uid(), "SeriesNumber": 2} | placed_on(raster(3))
    frames = synthetic.volume(3)
    volumes = [tomography(frames, **series), tomography(frames[..., ::-1], **series, ImageLaterality="L")]
    server.upload(*photographs, *volumes)
    server.settle()

    # Release 0.1.0 gave its links under /ohif/.
    viewer.page.goto(link_to_overlay(server, right).replace("/retina/viewer/", "/ohif/"))
    viewer.await_overlay()
    viewer.open_panel()
    viewer.open("Left eye AI lesions")
    check_shown(viewer, server, photographs, left, "Left eye AI lesions")
    viewer.open("Right eye AI lesions")
    viewer.await_overlay()
    scroll_to_the_end(viewer)
    check_shown(viewer, server, photographs, right, "Right eye AI lesions")

    # This key goes on to the next picture, and the overlay is not asked for.
    viewer.page.keyboard.press("PageDown")
    check_shown(viewer, server, volumes, volumes[1], "Left eye OCT AI lesions")
    viewer.open("Right eye OCT AI lesions")
    expect(viewer.overlay_in_panel).to_have_text("Right eye OCT AI lesions")
    viewer.await_overlay()
    scroll_to_the_end(viewer)
    check_shown(viewer, server, volumes, volumes[0], "Right eye OCT AI lesions")

    # OHIF would work out a segment's figures in the background, for which it has now had ample time.
    segments = viewer.script("return segmentationService.getSegmentations().flatMap(s => Object.values(s.segments));")
    assert {"Hard exudate", "Hyperreflective focus"} <= {segment["label"] for segment in segments}
    assert not any(segment["cachedStats"].get("namedStats") for segment in segments)
    viewer.page.get_by_text("Hyperreflective focus").hover()
    viewer.canvas()
    assert not re.findall("Volume|mm³|NaN|Infinity", viewer.page.inner_text("body"))


def test_people_who_share_an_id_are_not_each_others_visits(server, viewer):
    latest = photograph(**KIM, StudyDescription="Visit latest", StudyDate="20250301")
    married = photograph(**KIM | {"PatientName": "Park^Léa"}, StudyDescription="Visit earlier", StudyDate="20240301")
    stranger = KIM | {"PatientName": "Lee^Sam", "PatientBirthDate": "19990101"}
    server.upload(
        latest,
        changed(married, ImageLaterality="L"),
        photograph(**stranger, StudyDescription="Visit of a stranger"),
        photograph(**KIM | {"IssuerOfPatientID": "Elsewhere"}, StudyDescription="Visit at another issuer"),
        photograph(**KIM | {"PatientID": "K 1-/7"}, StudyDescription="Visit of a similar ID"),
        photograph(PatientID="2", PatientName="Same^Study", StudyInstanceUID=latest.StudyInstanceUID),
    )
    server.settle()
    page = viewer.page

    page.goto(link(server.url, latest.StudyInstanceUID, latest.SeriesInstanceUID))
    page.get_by_text("Visit earlier").click()
    expect(viewer.caption).to_have_text(re.compile("^Right eyeKim LéaID K 1/7born 1960-01-01visit 2025-03-01"))
    assert page.get_by_text(re.compile("^Visit ")).all_inner_texts() == ["Visit latest", "Visit earlier"]
    expect(viewer.names.filter(has_text="picture")).to_have_count(2)
    viewer.open("Left eye, ")
    expect(viewer.caption).to_have_text(re.compile("^Left eyePark Léa.*visit 2024-03-01"))
    viewer.screenshot("visits")
    assert "Kim" not in page.inner_text("body")

    page.locator("[data-cy=return-to-work-list]").click()
    page.get_by_text("Lee, Sam").click()
    page.get_by_text("Basic Viewer").wait_for()
    assert "Segmentation" not in page.inner_text("body")  # a mode that would not know of rejections
    page.get_by_text("Basic Viewer").click()
    expect(viewer.caption).to_contain_text("Lee Sam")
    page.get_by_text("Visit of a stranger").wait_for()
    assert not re.findall("Kim|Park|Visit latest|Visit earlier", page.inner_text("body"))


def as_named_by_release_0_1_0(route):
    response = route.fetch()
    body = re.sub(r'"Right eye (REJECTED|accepted) AI report', r'"AI report \1, right eye', response.text())
    route.fulfill(response=response, body=re.sub(r'"Right eye (AI \w+)', r'"\1, right eye', body))


def as_before_the_correction(route):
    """Results keep the old eye until a worker has withdrawn them."""
    response = route.fetch()
    route.fulfill(response=response, body=response.text().replace('"Left eye AI', '"Right eye AI'))


def review(server, image, **form):
    assert server.http.post(f"/retina/results/{server.row(image)['id']}/review", data=form).status_code == 303


def test_a_rejected_or_withdrawn_overlay_says_so(server, viewer):
    image = tomography(PatientID="R-1")
    server.upload(image)
    review(server, image, verdict="rejected", reason="false_lesion", comment="<b>Dust</b>")
    until(lambda: len(server.objects(image)) == 5)
    page, alert, address = viewer.page, viewer.caption.get_by_role("alert"), link_to_overlay(server, image)
    page.route("**/metadata", as_named_by_release_0_1_0)

    page.goto(address.partition("&")[0])  # as OHIF's list of studies opens it
    viewer.await_overlay()
    viewer.open_panel()
    rejection = "This result was REJECTED (false lesion) by Nowak Ada. <b>Dust</b>"
    expect(alert).to_have_text(rejection)
    expect(viewer.overlay_in_panel).to_have_text("Right eye REJECTED OCT AI lesions")
    kinds = "lesions", "report", "anatomy", "report", "page"
    assert viewer.names.all_inner_texts()[1:] == [f"Right eye REJECTED OCT AI {kind}" for kind in kinds]
    viewer.screenshot("rejected")
    for name in (*viewer.names.all(), viewer.overlay_in_panel):
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth && name.scrollHeight <= name.clientHeight")
    viewer.open("Right eye REJECTED OCT AI report")
    page.get_by_text("Automated research result").wait_for()
    expect(alert).to_have_text(rejection)
    viewer.open("Right eye REJECTED OCT AI lesions")
    viewer.await_overlay()
    expect(alert).to_have_text(rejection)

    review(server, image, verdict="accepted", seen=1)
    until(lambda: len(server.objects(image)) == 6)
    page.evaluate("dispatchEvent(new Event('focus'))")  # the reviewer comes back to this window
    expect(viewer.overlay_in_panel).to_have_text("Right eye OCT AI lesions")
    expect(alert).to_have_count(0)

    server.delete(image)
    server.upload(changed(image, ImageLaterality="L"))
    until(lambda: {result.SeriesDescription[:4] for result in server.objects(image)} == {"Left"})
    viewer.open("Right eye OCT AI lesions")
    expect(viewer.names.filter(has_text="Right eye WITHDRAWN OCT AI lesions")).to_have_count(1)
    expect(alert).to_contain_text("This result was WITHDRAWN")
    page.route("**/metadata", as_before_the_correction)
    page.goto(address)
    expect(alert).to_contain_text(["labelled as the other eye", "The result of this link was WITHDRAWN"])
    expect(viewer.caption).to_have_text(re.compile("^Left eye"))
    viewer.screenshot("withdrawn")
