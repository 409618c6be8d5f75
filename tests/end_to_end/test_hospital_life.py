"""Archives resend and echo, staff free disk space, and clocks jump. No valid result or verdict is the worse for it."""

import os
import shutil
import signal
import time

import numpy as np
import pytest

from dicom_io import codes
from dicom_io.stored.read_back import Report
from pipelines.inference.manifest import SHIPPED, Manifest
from tests.support.hospital import (
    ACCOUNT,
    AS_CAPTURE,
    B_SCANS,
    STAFF,
    YEAR_S,
    Clock,
    at_rest,
    delete_study,
    let_days_pass,
    reencoded,
    rejection_note,
    restart,
    restore_ledger,
    review,
    reviews_in,
    scan,
    shown,
    store,
    unlike_any_other,
)
from tests.support.instances import changed, fresh, single_b_scans
from tests.support.peers import Pacs
from tests.support.server import Server, run, until

VOUCHED = '[[rule]]\ncalling_aet = "CAMERA"\npipeline = "oct"\n'
LOSSY = "--encode-baseline", "--quality", "75"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    clock = Clock(folder)
    with Pacs(folder / "pacs") as pacs:
        settings = STAFF + VOUCHED + pacs.section()
        with Server(folder, settings, account=ACCOUNT, env=clock.env, quiet_seconds=1) as server:
            server.pacs, server.clock, server.settings = pacs, clock, settings
            yield server


def arrive(site, *datasets, sender="STORESCU"):
    assert all(store(site, dataset, sender) for dataset in datasets)
    at_rest(site)
    return datasets[0]


def at_pacs(site, source):
    at_rest(site)
    return [(eye, verdict) for _, eye, verdict in shown(site.pacs.held(source))]


def listed(site, source):
    return site.http.get("/retina/api/deletions", params={"q": source.PatientID}).json()["deletions"]


def deleted(site, source):
    delete_study(site, source)
    at_rest(site)
    return source


def again(site, source):
    site.http.post(f"/retina/jobs/{site.row(source)['id']}/again")
    at_rest(site)
    return site.row(source)


def reconfigure(site, settings):
    site.configure(settings + site.settings, quiet_seconds=1)


def test_a_deletion_sends_nothing_until_an_administrator_withdraws_it(site, page):
    source = deleted(site, arrive(site, scan(PatientName="<b>Lima^Rui")))
    assert (at_pacs(site, source), len(site.pacs.held(source))) == ([("R", None)], 3)
    assert site.rows(source) == site.rows(source, show="withdrawn") == []
    page.goto(site.url.replace("//", "//ada:a@") + "/retina/")
    row = page.locator("#deletions tr", has_text="<b>Lima Rui")
    assert all(words in row.inner_text() for words in ("Right eye, OCT", "PACS"))
    row.get_by_role("button", name="Withdraw").click()
    assert "1 result withdrawn" in page.get_by_role("status").inner_text()
    assert at_pacs(site, source) == listed(site, source) == []


@pytest.mark.parametrize("correction", [{"PatientID": "another"}, {"ImageLaterality": "L"}], ids=str)
@pytest.mark.parametrize("is_deleted_first", [True, False])
def test_the_same_pixels_under_another_patient_or_eye_withdraw_a_deleted_result(site, correction, is_deleted_first):
    source = arrive(site, scan())
    if is_deleted_first:
        deleted(site, source)
    corrected = arrive(site, fresh(source, **correction))
    deleted(site, source)
    assert at_pacs(site, source) == listed(site, source) == []
    deleted(site, corrected)
    assert len(at_pacs(site, corrected)) == 1


def test_copies_that_correct_nothing_withdraw_nothing(site):
    source = deleted(site, arrive(site, scan()))
    arrive(site, fresh(source), fresh(source, PatientID="subject 1", PatientIdentityRemoved="YES"))
    assert (at_pacs(site, source), len(listed(site, source))) == ([("R", None)], 1)


def test_a_deleted_image_that_comes_back_corrected_is_withdrawn(site):
    source = deleted(site, arrive(site, scan()))
    arrive(site, changed(source, ImageLaterality="L"))
    assert at_pacs(site, source) == [("L", None)]


def test_a_deleted_study_that_comes_back_has_its_verdict_and_can_still_be_corrected(site):
    review(site, source := arrive(site, scan()), "accepted")
    deleted(site, source)
    arrive(site, *site.pacs.held(source), source, sender="PACS")
    assert (site.row(source)["verdict"], len(site.objects(source)), listed(site, source)) == ("accepted", 4, [])
    assert run("verify", "--study", source.StudyInstanceUID, "--data-dir", site.data).returncode == 0
    arrive(site, changed(source, ImageLaterality="L"))
    assert at_pacs(site, source) == [("L", None)]


def test_a_rejection_outlasts_a_lossy_copy(site):
    review(site, source := arrive(site, scan()), "rejected", "missed_lesion")
    areas = site.outcome(source)["lesions"]
    deleted(site, source)
    arrive(site, reencoded(source, *LOSSY), sender="PACS")
    assert site.outcome(source)["lesions"] != areas
    assert (site.row(source)["verdict"], at_pacs(site, source)) == ("rejected", [("R", "rejected")])


def test_a_wrong_eye_stays_rejected_when_its_old_copy_comes_back(site):
    review(site, source := arrive(site, scan(PatientName="Müller^Jörg")), "rejected", "wrong_eye")
    arrive(site, corrected := changed(source, ImageLaterality="L"))
    review(site, corrected, "accepted")
    arrive(site, changed(corrected, PatientName="MUELLER^JOERG"), sender="PACS")
    assert at_pacs(site, source) == [("L", "accepted")]
    arrive(site, source, sender="PACS")
    assert (site.row(source)["verdict"], at_pacs(site, source)) == ("rejected", [])


def test_a_rejection_reaches_a_pacs_that_was_down_when_its_study_was_deleted(site):
    source = arrive(site, scan())
    site.pacs.kill()
    site.http.post(
        f"/retina/results/{site.row(source)['id']}/review", data={"verdict": "rejected", "reason": "quality"}
    )
    delete_study(site, source)
    until(lambda: listed(site, source))
    site.pacs.launch().await_ready()
    assert at_pacs(site, source) == [("R", "rejected")]


def test_a_rejection_note_withdraws_unless_it_is_only_about_retention(site):
    source, gone = arrive(site, scan()), deleted(site, arrive(site, scan()))
    arrive(site, rejection_note([source], "113039"), sender="PACS")
    assert at_pacs(site, source) == [("R", None)]
    arrive(site, rejection_note([source]), rejection_note([gone]), sender="PACS")
    assert at_pacs(site, source) == at_pacs(site, gone) == site.objects(source) == []
    assert "Incorrect Modality Worklist Entry" in site.row(source)["reason"]


def test_a_study_that_a_pacs_sends_again_reencoded_keeps_its_result_and_its_review(site):
    review(site, source := arrive(site, scan(**AS_CAPTURE), sender="CAMERA"), "accepted")
    row, objects = site.row(source), site.objects(source)
    coerced = changed(source, IssuerOfPatientID="H", PatientName="PICTURE^FILE^A", AccessionNumber="A-1")
    for copy in (reencoded(source), reencoded(coerced, *LOSSY)):
        arrive(site, copy, *objects, sender="PACS")
        assert (site.row(source)["id"], site.row(source)["verdict"]) == (row["id"], "accepted")
        assert (site.objects(source), at_pacs(site, source)) == (objects, [("R", "accepted")])
    assert site.row(source)["accession"] == "A-1"
    done = run("verify", "--study", source.StudyInstanceUID, "--data-dir", site.data)
    assert (done.returncode, "compressed with loss" in done.stdout) == (0, True), done.stdout
    arrive(site, changed(source, ImageLaterality="L"), sender="PACS")
    assert at_pacs(site, source) == [("L", None)]  # It is still routed as the camera's.


def test_single_b_scans_that_are_sent_again_reencoded_keep_their_result(site):
    first = arrive(site, *(b_scans := single_b_scans(unlike_any_other(B_SCANS))))
    job = site.row(first)["id"]
    arrive(site, reencoded(first, *LOSSY))
    arrive(site, *(reencoded(b_scan, *LOSSY) for b_scan in b_scans[1:]))
    assert (site.row(first)["id"], len(site.pacs.held(first))) == (job, 3)


@pytest.mark.parametrize(
    "correction",
    [{"PatientName": "Somebody^Else"}, {"PixelData": np.flip(B_SCANS, 2).tobytes()}],
    ids=["name", "pixels"],
)
def test_a_resend_that_contradicts_what_was_analysed_replaces_its_result(site, correction):
    source = arrive(site, scan())
    arrive(site, reencoded(changed(source, **correction), *LOSSY))
    assert (len(at_pacs(site, source)), len(site.pacs.held(source))) == (1, 8)


def test_a_resend_that_cannot_be_read_is_no_correction(site):
    source = arrive(site, scan())
    arrive(site, changed(source, PixelData=b"\0\0"))
    assert at_pacs(site, source) == [("R", None)]
    assert "cannot be compared" in site.row(source)["reason"]


def test_echoed_withdrawals_recreate_no_patient(site):
    source = arrive(site, scan())
    arrive(site, changed(source, ImageLaterality="L"))
    deleted(site, source)
    arrive(site, *site.pacs.held(source), sender="PACS")
    assert site.ids(source) == []


def test_a_clock_that_is_set_back_stalls_no_volume(site):
    os.kill(analyser := site.children()["analyser"], signal.SIGSTOP)  # So the volume waits behind another job.
    site.send(ahead := scan())
    until(lambda: [row for row in site.rows(ahead) if row["status"] == "running"])
    site.clock.set(3600)
    site.send(*(b_scans := single_b_scans(unlike_any_other(B_SCANS))))
    until(lambda: [row for row in site.rows(b_scans[0]) if row["instances"] == 3])
    site.clock.set(0)
    os.kill(analyser, signal.SIGCONT)
    assert site.row(b_scans[0])["status"] == "analyzed"


def test_analysing_again_loses_no_result_no_rejection_and_no_time_of_arrival(site, tmp_path):
    ruled_out, unvouched = arrive(site, scan(StudyDescription="drill")), arrive(site, scan(), sender="CAMERA")
    sources = {reason: arrive(site, scan()) for reason in ("wrong_eye", "quality", "false_lesion")}
    for reason, source in sources.items():
        review(site, source, "rejected", reason, "Look at the disc.")
    review(site, ruled_out, "accepted")
    before = site.row(ruled_out), site.row(sources["quality"])
    lesions = site.outcome(sources["quality"])["lesions"]
    shutil.copytree(SHIPPED, newer := tmp_path / "newer")
    manifest = Manifest.load(newer)
    manifest.models["oct_foci"].thresholds["outline"] = 0.8
    manifest.save(newer)
    rules = (
        '[[rule]]\nstudy_description = "drill"\nskip = true\n[[rule]]\ncalling_aet = "CAMERA"\npipeline = "fundus"\n'
    )
    site.settings = f'models = "{newer}"\n{rules}{site.settings}'
    reconfigure(site, "")
    restart(site)

    row = again(site, ruled_out)
    assert (row["id"], row["verdict"], at_pacs(site, ruled_out)) == (before[0]["id"], "accepted", [("R", "accepted")])
    assert "skipped by rule 1" in row["reason"]
    arrive(site, changed(unvouched, SeriesDescription="Cornea"))  # Only the analyser can tell that this is skipped.
    row = again(site, unvouched)
    assert (row["status"], "anterior segment" in row["reason"], at_pacs(site, unvouched)) == (
        "analyzed",
        True,
        [("R", None)],
    )

    rows = {reason: again(site, source) for reason, source in sources.items()}
    assert site.outcome(sources["quality"])["lesions"] != lesions
    assert [row["verdict"] for row in rows.values()] == ["rejected", "rejected", None]
    assert rows["quality"]["received"] == before[1]["received"]
    assert at_pacs(site, sources["quality"]) == [("R", "rejected")]  # The new report is withheld.
    (carried,) = (
        Report(found) for found in reviews_in(site.objects(sources["quality"])) if "2" in found.SeriesDescription
    )
    assert carried.text(codes.COMMENT).startswith("Carried over")
    assert (carried.text(codes.COMMENT).endswith("Look at the disc."), carried.text(codes.REVIEWER)) == (
        True,
        "Silva^Ada",
    )
    done = run("verify", "--study", sources["quality"].StudyInstanceUID, "--data-dir", site.data)
    assert (done.returncode, "Audit trail: whole" in done.stdout) == (0, True), done.stdout

    arrive(site, changed(sources["wrong_eye"], ImageLaterality="L"))
    assert at_pacs(site, sources["wrong_eye"]) == [("L", None)]
    review(site, source := sources["false_lesion"], "rejected", "false_lesion")
    arrive(site, changed(source, PatientName="Another^Name"))  # This gives another report, with the same findings.
    assert (site.row(source)["patient_name"], site.row(source)["verdict"]) == ("Another^Name", "rejected")


def test_retention_goes_by_no_wrong_date_and_ends_no_verdict(site, tmp_path):
    deleted(site, arrive(site, scan()))
    rejected, accepted, coerced, echoed = sources = [arrive(site, scan()) for _ in range(4)]
    for source in (rejected, coerced):
        review(site, source, "rejected", "missed_lesion")
    review(site, accepted, "accepted")
    listed_before = site.http.get("/retina/api/deletions").json()["count"]
    site.query(f"vacuum into '{tmp_path}/backup'")
    reconfigure(site, "retention.days = 1\n")
    restart(site, lambda: site.clock.set(YEAR_S))
    time.sleep(3)  # Retention runs at the start.
    assert [len(site.ids(source)) for source in sources] == [5, 5, 5, 4]
    assert site.http.get("/retina/api/deletions").json()["count"] == listed_before > 0

    restart(site, lambda: let_days_pass(site, site.clock, 15))
    until(lambda: not site.http.get("/instances").json() and not site.http.get("/retina/api/deletions").json()["count"])
    at_rest(site)
    forwarded = len(site.pacs.held())
    arrive(site, rejected, *site.pacs.held(rejected), *site.pacs.held(accepted), accepted, sender="PACS")
    arrive(site, changed(coerced, IssuerOfPatientID="H"), *site.pacs.held(echoed), sender="PACS")
    assert [site.row(source)["verdict"] for source in sources[:3]] == ["rejected", "accepted", "rejected"]
    assert [delivery["progress"] for delivery in site.row(rejected)["deliveries"]] == ["withheld"]
    assert len(site.pacs.held()) == forwarded

    restart(site, lambda: let_days_pass(site, site.clock, 0.1))
    until(lambda: not site.ids(echoed))
    assert site.ids(accepted)

    review(site, late := arrive(site, scan()), "rejected", "quality")
    forwarded = len(site.pacs.held())
    restart(site, lambda: restore_ledger(site, tmp_path / "backup"))  # It knows the studies that retention deleted.
    at_rest(site)
    assert (site.row(late)["verdict"], len(site.pacs.held())) == ("rejected", forwarded)
