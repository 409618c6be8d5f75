"""From C-STORE to the pixels that a clinician sees."""

import re

import pydicom
import pytest

from orthanc_plugin.web.ohif import link
from tests.support.instances import photograph
from tests.support.objects import count_regions, masks_in
from tests.support.viewer import Viewer, frames_of


def check_frame(viewer, frames, masks, index, name):
    viewer.go_to_frame(index)
    return viewer.check_drawn(frames, masks, index, f"{name}-{index + 1}")


@pytest.mark.parametrize(
    "case",
    [
        "fundus_full_size_jpeg",
        "fundus_odd_size",
        "oct_volume",
        "oct_instance_per_b_scan",
        "oct_radial",
        "oct_single_b_scan",
        "uwf_stereographic",
    ],
)
def test_overlay_and_report(case, cases, server, page):
    sources = [pydicom.dcmread(path) for path in sorted((cases / case).iterdir())]
    server.send(*reversed(sources))
    result = server.outcome(sources[0])
    seg, _, _ = server.objects(sources[0])
    masks = masks_in(seg, sources)
    frames = frames_of(sources)
    marked = sum(mask.sum(axis=(1, 2)) for mask in masks.values())
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    page.goto(link(server.url, result["study_uid"], result["series"]["seg.dcm"]))
    viewer = Viewer(page)
    viewer.await_overlay()
    viewer.open_panel()
    assert check_frame(viewer, frames, masks, int(marked.argmax()), case) > 20
    if len(frames) > 1:
        check_frame(viewer, frames, masks, int(marked.argmin()), case)

    viewer.open("Right eye .*AI report")
    page.get_by_text("Automated research result, not a diagnosis").wait_for()
    viewer.screenshot(f"{case}-report")
    text = page.inner_text("body")
    assert "Eye: Right eye" in text
    for key, mask in masks.items():
        count = count_regions(mask)
        assert f"{key.replace('_', ' ').capitalize()}: {count or 'none detected'}." in text
        assert f"Number of lesions: {count} lesion" in text
    report = text.partition("Automated retinal analysis")[2]
    assert re.match(r"\n.*\nEye: .*\nTriage: .*\n(Reason for the triage: .*\n)*Summary: ", report)
    assert not re.findall(r"[{}]|mm2|2\.25\.\d|not supported|\[empty\]", report)
    assert "Something went wrong" not in text
    assert [url for url in requests if not url.startswith((server.url, "blob:", "data:"))] == []


def test_the_study_list_finds_a_patient(server, page):
    server.send(photograph(PatientName="<b>Listed</b>^Eye"), photograph(PatientName="Another^Eye"))
    page.goto(f"{server.url}/retina/viewer/")
    page.get_by_text("Another").wait_for()
    page.goto(f"{server.url}/retina/viewer/?patientname=listed")
    page.get_by_text("<b>Listed</b>").wait_for()
    Viewer(page).screenshot("study-list")
    assert "Another" not in page.inner_text("body")
