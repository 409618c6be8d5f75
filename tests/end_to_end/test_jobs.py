"""The worker against a real Orthanc."""

import os
import signal

import pytest
from pydicom import uid

from orthanc_plugin.demo import synthetic
from tests.support.instances import changed, fresh, photograph, single_b_scans, tomography
from tests.support.objects import count_regions, masks_in, numbers_in, texts
from tests.support.peers import Pacs
from tests.support.server import Server, is_alive, until


def descriptions(server, dataset):
    return [str(found.SeriesDescription) for found in server.objects(dataset)]


def test_results_join_the_study_and_are_not_analysed(server, sample_photograph):
    source = fresh(sample_photograph, SpecificCharacterSet="GB18030", PatientName="测试^眼", PatientID="病人 7")
    server.send(source)
    result = server.outcome(source)
    assert (result["status"], result["laterality"]) == ("analyzed", "R")
    assert f"Networks run on {result['provider']}" in server.output()
    assert "测试" not in server.output()
    assert len(server.ids(source, "Study")) == 1
    assert descriptions(server, source) == [f"Right eye AI {role}" for role in ("lesions", "report", "anatomy")]
    seg, sr, _ = server.objects(source)
    assert seg.PatientName == sr.PatientName == "测试^眼"
    for key, mask in masks_in(seg, [source]).items():
        assert count_regions(mask) == numbers_in(sr)[key]["{lesions}"] == result["lesions"][key]["count"]
    until(lambda: server.query("select count(*) from instances where role = 'RESULT'") == [(3,)])
    assert server.query("select count(*) from jobs") == [(1,)]


def test_every_image_gets_an_outcome(server):
    dark, other = photograph(), photograph(SOPClassUID=uid.CTImageStorage)
    cut_short = photograph(PixelData=b"\0\0")
    server.send(cut_short, other, dark)
    assert [server.row(d)["status"] for d in (dark, other, cut_short)] == ["ungradable", "skipped", "failed"]
    assert texts(server.objects(dark)[0], "Summary")[0].startswith("Ungradable.")
    assert server.objects(other) == server.objects(cut_short) == []


def test_a_corrected_resend_replaces_the_image_and_its_results(server):
    wrong = tomography()
    server.send(wrong)
    server.outcome(wrong)
    server.send(changed(wrong, ImageLaterality="L", PatientName="Right^Name"))
    until(lambda: [result["laterality"] for result in server.outcomes(wrong)] == ["L"])
    until(lambda: descriptions(server, wrong) == [f"Left eye AI {role}" for role in ("lesions", "report", "anatomy")])
    assert len(server.ids(wrong)) == 4
    found = server.http.get("/dicom-web/studies?PatientName=Right*").json()
    assert [study["0020000D"]["Value"] for study in found] == [[wrong.StudyInstanceUID]]


def test_an_unchanged_resend_leaves_the_same_objects(server):
    server.send(source := tomography())
    first, job = server.outcome(source), server.row(source)["id"]
    server.send(source, later := photograph())
    server.row(later)
    assert server.row(source)["id"] == job
    server.send(changed(source, OperatorsName="Only^This"))
    until(lambda: server.query(f"select 1 from events where job_id = '{job}' and action = 'compared'"))
    assert (server.row(source)["id"], server.outcome(source)) == (job, first)
    assert {found.SeriesInstanceUID for found in server.objects(source)} == set(first["series"].values())


def test_a_deleted_image_takes_its_results_along(server):
    server.send(source := tomography())
    server.outcome(source)
    server.delete(source)
    until(lambda: not server.ids(source))


def test_a_late_b_scan_replaces_the_volume(server):
    first, second, third = single_b_scans(synthetic.volume(3))
    server.send(third, first)
    assert server.outcome(first)["source_uids"] == [first.SOPInstanceUID, third.SOPInstanceUID]
    assert "may be missing" in server.outcome(first)["warnings"][0]
    server.send(second)
    whole = [b_scan.SOPInstanceUID for b_scan in (first, second, third)]
    until(lambda: [result["source_uids"] for result in server.outcomes(first)] == [whole])
    until(lambda: len(server.objects(first)) == 3)


def test_two_eyes_in_one_series_are_two_volumes(server):
    b_scans = single_b_scans(synthetic.volume(4))
    server.send(*b_scans[:2], *(changed(b_scan, ImageLaterality="L") for b_scan in b_scans[2:]))
    until(lambda: len(server.outcomes(b_scans[0])) == 2)
    results = server.outcomes(b_scans[0])
    assert sorted((result["laterality"], len(result["source_uids"])) for result in results) == [("L", 2), ("R", 2)]


def test_storing_goes_on_without_the_worker_which_then_catches_up(server):
    os.kill(server.process.pid, signal.SIGSTOP)
    server.send(source := photograph())
    assert server.ids(source)
    server.http.delete("/changes")  # so that only comparing with Orthanc's instances can find it
    server.kill()
    server.launch().await_ready()
    assert server.outcome(source)["status"] == "ungradable"


def test_jobs_and_the_quiet_timer_outlast_a_kill_and_a_corrupt_queue(tmp_path, sample_photograph):
    b_scans, photographs = single_b_scans(synthetic.volume(2)), [fresh(sample_photograph) for _ in range(3)]
    with Server(tmp_path, quiet_seconds=3600) as server:
        server.send(*b_scans, *photographs)
        server.outcome(photographs[0])  # a photograph does not wait for the timer
    assert server.query("select id from jobs where state = 'OPEN' and size = 1")
    assert server.query("select due_at > unixepoch() + 3000 from jobs where size = 2") == [(1,)]
    server.query("update jobs set due_at = 0 where size = 2")
    (server.data / "queue.sqlite").write_bytes(b"no database" * 1000)
    with server:
        for source in (*photographs, b_scans[0]):
            assert server.outcome(source)["status"] == "analyzed"
            assert len(server.objects(source)) == 3
        assert server.query("select count(*), max(tries) from jobs") == [(4, 0)]
        until(lambda: not list((server.data / "spool").iterdir()))


def test_retention_deletes_old_studies_once_they_are_delivered(tmp_path):
    pacs = Pacs(tmp_path / "pacs")
    with Server(tmp_path, f"[retention]\ndays = {2 / 86400}\n{pacs.section()}") as server:
        server.send(owed := photograph(), other := photograph(SOPClassUID=uid.CTImageStorage))
        server.row(owed)
        until(lambda: not server.ids(other))
        assert len(server.ids(owed)) == 2
        with pacs:
            until(lambda: not server.ids(owed))
            assert server.settle()["destinations"][0]["waiting"] == 0
        assert [received.SeriesDescription for received in pacs.held()] == ["Right eye ungradable AI report"]
        assert server.rows() == server.rows(show="withdrawn") == []


@pytest.mark.parametrize(
    ("stop", "signal_number", "status"),
    [(os.killpg, signal.SIGINT, 0), (os.kill, signal.SIGTERM, 0), (os.kill, signal.SIGKILL, -9)],
)
def test_no_child_outlives_serve(tmp_path, stop, signal_number, status):
    with Server(tmp_path) as server:
        children = server.children()
        assert set(children) == {"orthanc", "analyser"}
        server.send(source := tomography(synthetic.volume(40)))
        until(lambda: [row for row in server.rows(source) if row["status"] == "running"])
        stop(server.process.pid, signal_number)
        assert server.process.wait(60) == status
        until(lambda: not any(map(is_alive, children.values())))
        assert "Traceback" not in server.output()
        assert server.query("select state, tries from jobs") == [("OPEN", 0)]
