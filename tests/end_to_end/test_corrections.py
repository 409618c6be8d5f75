"""Technicians pick the wrong patient, and mend it in Orthanc or at the camera."""

import os
import signal

import pytest

from orthanc_plugin.config import Settings
from orthanc_plugin.demo import synthetic
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.jobs.watching.watcher import Watcher
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.shown import views
from tests.support.hospital import at_rest, scan
from tests.support.instances import changed, photograph, single_b_scans, tomography
from tests.support.peers import Pacs, storescu
from tests.support.server import Server, of_each_path, until


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    with Pacs(tmp_path_factory.mktemp("pacs")) as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, pacs):
    rule = '[[rule]]\ncalling_aet = "STORESCU"\npriority = "high"\n'
    with Server(tmp_path_factory.mktemp("server"), rule + pacs.section()) as running:
        yield running


def analysed(server, pacs, **attributes):
    server.send(source := scan(**attributes))
    until(lambda: len(pacs.held(source)) == 3)
    return source


def is_withdrawn_at(pacs, source):
    return any("WITHDRAWN" in one.SeriesDescription for one in pacs.held(source))


def citations(server, patient_id):
    """The UIDs of a patient's images, and those that each of their results cites."""
    query = {"Level": "Instance", "Query": {"PatientID": patient_id}}
    answers = (
        server.http.get(f"/instances/{one}/simplified-tags")
        for one in server.http.post("/tools/find", json=query).json()
    )
    headers = [answer.json() for answer in answers if answer.is_success]
    images = {one["SOPInstanceUID"] for one in headers if one["Modality"] == "OPT"}
    segmentations = [one for one in headers if one["Modality"] == "SEG"]
    return images, [one["SourceImageSequence"][0]["ReferencedSOPInstanceUID"] for one in segmentations], len(headers)


def await_own_results(server, patient_id, images):
    def is_so():
        held, cited, count = citations(server, patient_id)
        return len(held) == images and sorted(cited) == sorted([*held] * 2) and count == 4 * images

    until(is_so)


def test_orthancs_modify_leaves_no_copy_that_cites_the_old_patient(server, pacs):
    source = analysed(server, pacs, PatientID="wrong")
    (patient,) = server.http.post("/tools/find", json={"Level": "Patient", "Query": {"PatientID": "wrong"}}).json()
    change = {"Replace": {"PatientID": "right"}, "Force": True}
    server.http.post(f"/patients/{patient}/modify", json=change).raise_for_status()
    server.http.delete(f"/patients/{patient}")
    await_own_results(server, "right", 1)
    until(lambda: is_withdrawn_at(pacs, source) and sum(one.PatientID == "right" for one in pacs.held()) == 3)
    assert [(row["calling_aet"], row["priority"]) for row in server.rows(q="right")] == [("STORESCU", "high")]
    assert not server.ids(source)


def test_a_merged_study_is_analysed_where_it_now_is(server, pacs):
    moved, target = (analysed(server, pacs, PatientID=name) for name in ("moved", "target"))
    merge = {"Resources": server.ids(moved, "Study"), "KeepSource": False}
    server.http.post(f"/studies/{server.ids(target, 'Study')[0]}/merge", json=merge).raise_for_status()
    await_own_results(server, "target", 2)
    until(lambda: is_withdrawn_at(pacs, moved) and len(pacs.held(target)) == 6)
    assert not is_withdrawn_at(pacs, target)


def test_a_series_that_is_split_off_is_withdrawn_from_its_old_study(server, pacs):
    source = analysed(server, pacs, PatientID="split")
    series = server.http.get(f"/instances/{server.upload(source)[0]['ID']}").json()["ParentSeries"]
    split = {"Series": [series], "KeepSource": False}
    server.http.post(f"/studies/{server.ids(source, 'Study')[0]}/split", json=split).raise_for_status()
    until(lambda: is_withdrawn_at(pacs, source))
    await_own_results(server, "split", 1)


def test_an_anonymised_copy_gets_results_of_its_own_which_stay_here(server, pacs):
    source = analysed(server, pacs)
    change = {"Replace": {"PatientID": "subject"}, "Force": True}
    server.http.post(f"/studies/{server.ids(source, 'Study')[0]}/anonymize", json=change).raise_for_status()
    (row,) = until(lambda: [row for row in server.rows(q="subject") if row["finished"]])
    await_own_results(server, "subject", 1)
    assert row["deliveries"] == []
    server.delete(source)
    at_rest(server)
    assert not is_withdrawn_at(pacs, source)


def test_one_uid_under_two_patients_is_flagged_until_one_goes(server, pacs):
    first = analysed(server, pacs, PatientID="twin-a")
    server.send(changed(first, PatientID="twin-b"))
    await_own_results(server, "twin-b", 1)
    assert sorted(row["patient_id"] for row in server.rows(show="flagged")) == ["twin-a", "twin-b"]
    assert "also stands under another patient" in server.http.get("/retina/").text
    server.http.delete(f"/studies/{server.rows(q='twin-a')[0]['orthanc_study']}")
    until(lambda: not server.rows(show="flagged") and is_withdrawn_at(pacs, first))
    await_own_results(server, "twin-b", 1)
    assert [one.PatientID for one in pacs.held(first) if "WITHDRAWN" in one.SeriesDescription] == ["twin-a"]


def test_a_copy_keeps_its_sender_if_its_original_goes_just_after_the_change_log_was_read(server, tmp_path):
    watcher = Watcher(Orthanc(server.url), ledger := Ledger(tmp_path / "ledger.sqlite"), Settings())
    watcher.attach(is_ours=False, is_new=False)
    watcher.follow_deletions()  # the first call only finds the list's end
    server.send(source := photograph(PatientID="hasty"))
    server.row(source)
    watcher.follow_changes()
    (patient,) = server.http.post("/tools/find", json={"Level": "Patient", "Query": {"PatientID": "hasty"}}).json()
    change = {"Replace": {"PatientID": "mended"}, "Force": True}
    server.http.post(f"/patients/{patient}/modify", json=change).raise_for_status()
    server.http.delete(f"/patients/{patient}")
    until(lambda: not server.rows(q="hasty"))  # Orthanc has listed the deletion
    watcher.follow_deletions()
    watcher.follow_changes()
    assert [job.calling_aet for job, *_ in ledger.read(views.listing, views.Search(q="mended"))] == ["STORESCU"]


def test_a_volume_that_loses_a_b_scan_is_analysed_again_and_the_old_outcome_shows_as_withdrawn(server):
    server.send(*(b_scans := single_b_scans(synthetic.volume(3))))
    server.row(b_scans[0])
    server.delete(b_scans[1])
    until(lambda: server.row(b_scans[0])["instances"] == 2)
    (withdrawn,) = server.rows(b_scans[0], show="withdrawn")
    assert (withdrawn["status"], withdrawn["findings"], withdrawn["viewer"]) == ("withdrawn", [], None)
    assert [len(one.SourceImageSequence) for one in server.objects(b_scans[0]) if one.Modality == "SEG"] == [2, 2]


@pytest.mark.parametrize("correction", ["deleted", "resent"])
def test_a_correction_during_the_job_leaves_no_result_of_the_old_image(server, pacs, correction):
    os.kill(analyser := server.children()["analyser"], signal.SIGSTOP)
    server.send(source := tomography())
    until(lambda: list(server.data.glob("spool/*.partial/*-*")))
    if correction == "deleted":
        server.delete(source)
    else:
        server.send(changed(source, ImageLaterality="L"))
    os.kill(analyser, signal.SIGCONT)
    analysed(server, pacs)
    server.settle()
    expected = [] if correction == "deleted" else ["Left eye"] * 3
    for held in (lambda: server.objects(source), lambda: pacs.held(source)):
        until(lambda held=held: [one.SeriesDescription[:8] for one in held()] == expected)


def test_a_withdrawn_result_that_comes_back_does_not_recreate_its_study(server, pacs):
    source = analysed(server, pacs)
    results = server.objects(source)
    server.delete(source)
    until(lambda: not server.ids(source))
    assert storescu(server.dicom_port, "STORESCU", results)
    until(lambda: not server.ids(source))


def test_a_deleted_result_is_flagged_and_a_resend_restores_it(server, pacs):
    source = analysed(server, pacs)
    server.delete(server.objects(source)[0])
    until(lambda: "deleted from Orthanc" in (server.row(source)["flag"] or ""))
    server.send(source)
    until(lambda: len(server.objects(source)) == 3 and not server.row(source)["flag"])


def test_a_deleted_study_is_erased_from_the_ledger_and_the_trail_records_that(server, pacs):
    told = {"PatientName": "Zebulon^Quux", "PatientID": "ZQ-4711", "AccessionNumber": "ZQ-0815"}
    source = analysed(server, pacs, **told)
    server.send(skipped := photograph(**told, StudyInstanceUID=source.StudyInstanceUID, SeriesDescription="FA"))
    server.row(skipped)
    (study,) = server.ids(source, "Study")

    def ours(path):
        return path.read_bytes() if path.is_file() and "orthanc" not in path.parent.parts[-3:] else b""

    def traces():
        content = b"".join(of_each_path(server.data, ours).values()).lower()
        return [
            text
            for text in ("zebulon", "zq-", source.StudyInstanceUID, source.SOPInstanceUID)
            if text.encode() in content
        ]

    assert len(traces()) == 4
    server.http.delete(f"/studies/{study}")
    (deletion,) = until(lambda: server.http.get("/retina/api/deletions?q=zebulon").json()["deletions"])
    server.http.post("/retina/deletions/erase", data={"report": deletion["report_uid"]})
    until(lambda: not traces())
    assert not is_withdrawn_at(pacs, source)
    assert server.query(f"select count(*) from events where action = 'erased' and details like '%{study}%'") == [(1,)]
