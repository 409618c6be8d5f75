"""What hospital IT sees when things go wrong, and mends from the status page."""

import json
import os
import signal

import httpx
import pytest
from pydicom import uid

from orthanc_plugin.demo import synthetic
from tests.support.instances import changed, photograph, single_b_scans, tomography
from tests.support.peers import Choosy, WebArchive
from tests.support.server import Server, run, until
from tests.support.viewer import SCREENSHOTS

CANNOT_UNDERSTAND = 0xC000
CLASSES = uid.ComprehensiveSRStorage, uid.SegmentationStorage, uid.KeyObjectSelectionDocumentStorage
RULE = '[[rule]]\nname = "{0}"\nseries_description = "*{0}*"\nskip = true\n'


@pytest.fixture(scope="module")
def pacs():
    with Choosy(*CLASSES) as running:
        yield running


@pytest.fixture(scope="module")
def site(tmp_path_factory, pacs):
    server = Server(tmp_path_factory.mktemp("site"), RULE.format("test") + RULE.format("room") + pacs.section("PACS"))
    server.command.append("--tracebacks")
    with server:
        yield server


@pytest.fixture(autouse=True)
def willing_pacs(pacs):
    pacs.verdicts.clear()


def restart(site, settings):
    site.kill()
    site.configure(settings)
    site.launch().await_ready()


def scan(**attributes):
    return tomography(synthetic.volume(1), **attributes)


def progress(site, dataset):
    return [(delivery["destination"], delivery["progress"]) for delivery in site.row(dataset)["deliveries"]]


def forwarded(site, **attributes):
    site.upload(source := scan(**attributes))
    until(lambda: progress(site, source) == [("PACS", "sent")])
    return source


def withdrawals(site):
    return site.http.get("/retina/api/withdrawals").raise_for_status().json()["withdrawals"]


@pytest.fixture
def page(page):
    page.set_default_timeout(30_000)
    return page


def warnings_on(page):
    return " ".join(page.locator("main > .banner.warn").all_inner_texts())


def press(page, label, behind=None, within="main"):
    """Gives the page's answer."""
    if behind:
        page.locator(within).get_by_text(behind, exact=True).click()
    page.locator(within).get_by_role("button", name=label, exact=True).click()
    return page.get_by_role("status").inner_text()


def metric(site, name):
    (line,) = (line for line in site.http.get("/retina/metrics").text.splitlines() if line.startswith(f"{name} "))
    return float(line.split()[1])


def test_a_destination_that_refuses_raises_a_banner_until_that_is_dismissed(site, pacs, page):
    pacs.verdicts.update(SEG=CANNOT_UNDERSTAND, SR=CANNOT_UNDERSTAND)
    site.upload(first := scan())
    until(lambda: progress(site, first) == [("PACS", "refused")])
    page.goto(f"{site.url}/retina/")
    assert "PACS has refused 1 delivery" in warnings_on(page)
    assert site.row(first)["triage"] == site.outcome(first)["triage"]
    assert page.locator("#outcomes .triage .tag").inner_text().lower() == site.row(first)["triage"]["level"]

    site.upload(second := scan())
    until(lambda: progress(site, second) == [("PACS", "refused")])
    page.get_by_text("Dismiss the refusals").click()
    page.get_by_role("button", name="Give up 1 delivery").click()
    assert "has refused more since" in page.get_by_role("alert").inner_text()
    page.get_by_role("link", name="Back to the status page").click()
    assert press(page, "Give up 2 deliveries", behind="Dismiss the refusals").startswith("2 deliveries dismissed")
    assert not warnings_on(page)

    pacs.verdicts.clear()
    assert (
        press(page, "Retry sending", within="#outcomes tbody tr:first-child") == "1 delivery will be tried again now."
    )
    until(lambda: progress(site, second) == [("PACS", "sent")])
    assert progress(site, first) == [("PACS", "dismissed")]


def test_a_corrected_image_shows_its_withdrawal_and_has_a_page(site, page):
    source = forwarded(site, PatientName="Corrected^Cora")
    old = site.row(source)["id"]
    site.upload(changed(source, ImageLaterality="L"))
    until(lambda: [row["progress"] for row in withdrawals(site)] == ["sent"])
    page.goto(f"{site.url}/retina/?show=withdrawn")
    assert "Corrected Cora" in page.locator("#withdrawals").inner_text()
    assert "PACS: withdrawal sent" in page.locator("#outcomes").inner_text()
    with page.expect_navigation() as details:
        page.locator("#outcomes").get_by_role("link", name="Details").click()
    page.screenshot(path=SCREENSHOTS / "withdrawn.png", full_page=True)
    shown = page.locator("main").inner_text()
    assert details.value.status == 200
    assert ("Corrected Cora: right eye" in shown, "is withdrawn" in shown, "focus" in shown) == (True, True, False)
    assert "The result to PACS: SEG, SR sent" in shown
    page.get_by_role("link", name="The present result").click()
    assert "left eye" in page.locator("h1").inner_text()

    assert page.goto(f"{site.url}/retina/results/{old}").status == 410
    page.get_by_role("link", name="What became of it").click()
    assert page.locator("main").inner_text() == shown


@pytest.mark.parametrize("ending", ["sent", "dismissed"])
def test_a_refused_rejection_note_of_a_deleted_study_stays_until_it_is_sent_or_dismissed(site, pacs, page, ending):
    pacs.verdicts["KO"] = CANNOT_UNDERSTAND
    source = forwarded(site, PatientName=f"Gone^{ending}")
    site.upload(changed(source, ImageLaterality="L", SeriesDescription="Test"))  # skipped, so it has no new result
    until(lambda: [row for row in withdrawals(site) if row["progress"] == "refused"])
    (study,) = site.ids(source, "Study")
    site.http.delete(f"/studies/{study}")
    until(lambda: not site.query(f"select 1 from jobs where study_id = '{study}'"))
    report = withdrawals(site)[0]["report_uid"]

    page.goto(f"{site.url}/retina/")
    assert "will be tried again" in press(page, "Retry all")
    until(lambda: withdrawals(site)[0]["progress"] == "refused")
    page.reload()
    page.screenshot(path=SCREENSHOTS / "refused_withdrawal.png", full_page=True)
    assert "PACS has refused 1 withdrawal" in warnings_on(page)
    assert f"Gone {ending}" in page.locator("#withdrawals").inner_text()

    pacs.verdicts.clear()
    press(page, *(["Send again"] if ending == "sent" else ["Never send it", "Dismiss"]))
    (settled,) = until(lambda: [row for row in withdrawals(site) if row["report_uid"] == report and not row["owed"]])
    assert (settled["progress"], settled["patient"]) == (ending, None)
    notes = [held for held in pacs.held if (held.Modality, held.StudyInstanceUID) == ("KO", source.StudyInstanceUID)]
    dismissals = site.query(f"select 1 from events where action = 'dismissed' and details like '%{report}%'")
    assert (len(notes), len(dismissals)) == ((1, 0) if ending == "sent" else (0, 1))
    page.goto(f"{site.url}/retina/withdrawals")
    assert report in page.locator("main").inner_text()
    assert not site.status()["warnings"]


def test_the_page_of_a_volume_that_lost_a_b_scan_does_not_claim_that_anyone_was_told(site):
    site.upload(*(b_scans := single_b_scans(synthetic.volume(2))))
    until(lambda: progress(site, b_scans[0]) == [("PACS", "sent")])
    old = site.row(b_scans[0])["id"]
    site.delete(b_scans[1])
    until(lambda: site.http.get("/retina/api/deletions").json()["deletions"])
    shown = site.http.get(f"/retina/withdrawn/{old}").text
    assert ("No destination was told" in shown, "Disregard" in shown) == (True, False)


def test_a_deleted_result_counts_as_flagged(site, page):
    source = forwarded(site)
    site.settle()
    site.delete(site.objects(source)[0])
    until(lambda: metric(site, "retina_flagged") == 1)
    page.goto(f"{site.url}/retina/")
    assert "1 image with results that were deleted" in warnings_on(page)
    page.get_by_role("link", name="Flagged").click()
    assert page.locator("#outcomes tbody tr").count() == 1
    assert press(page, "Analyse it again").startswith("1 image will be analysed again")
    until(lambda: len(site.objects(source)) == 3)
    assert site.settle()["queue"]["flagged"] == 0


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("results/unknown", 404, "There is no such result"),
        ("no/such/page", 404, "Not Found"),
        ("?first=<b>", 400, "first: Input should be a valid date"),
    ],
)
def test_an_error_is_a_page_with_a_way_back(site, page, path, status, words):
    assert page.goto(f"{site.url}/retina/{path}").status == status
    assert words in page.get_by_role("alert").inner_text()
    page.screenshot(path=SCREENSHOTS / "error.png")
    page.get_by_role("link", name="Back to the worklist").click()
    assert site.http.get(f"/retina/{path}").text.startswith(words)


def test_health_answers_while_orthanc_is_frozen_and_to_head(site):
    url, orthanc = (site.data / "health.url").read_text(), site.children()["orthanc"]
    assert httpx.head(url, trust_env=False).status_code == 200
    os.kill(orthanc, signal.SIGSTOP)
    try:
        answer = httpx.get(url, trust_env=False, timeout=30)  # as long as Docker waits
    finally:
        os.kill(orthanc, signal.SIGCONT)
    assert (answer.status_code, answer.json()["problems"]) == (503, ["Orthanc does not answer within 5 s."])
    until(lambda: httpx.get(url, trust_env=False, timeout=30).is_success)


def test_tracebacks_are_logged_only_when_asked_for(site, tmp_path):
    site.upload(damaged := photograph(PixelData=b"\0\0"))
    assert site.row(damaged)["status"] == "failed"
    assert 'analysis.py", line' in site.output().partition(damaged.SOPInstanceUID)[2]
    damaged.save_as(tmp_path / "damaged.dcm", enforce_file_format=True)
    (tmp_path / "cut.dcm").write_bytes((tmp_path / "damaged.dcm").read_bytes()[:150])
    for options, is_shown in (([], False), (["--tracebacks"], True)):
        done = run("analyze", "damaged.dcm", "cut.dcm", "--out", "out", *options, cwd=tmp_path)
        assert [f"{words} failed\nTraceback" in done.stderr for words in ("]", "Reading")] == [is_shown] * 2


def test_images_that_were_skipped_for_one_reason_are_analysed_by_one_click(site, pacs, page):
    months = [f"{year}-{month:02}" for year in range(2015, 2020) for month in range(1, 13)]
    site.upload(*(photograph(SeriesDescription="Room 2", StudyDate=f"{month.replace('-', '')}01") for month in months))
    site.upload(*(photograph(SeriesDescription=words) for words in ("Test", "Test", "Latest macula")))
    site.settle()
    restart(site, pacs.section("PACS"))
    page.goto(f"{site.url}/retina/?show=skipped")
    page.screenshot(path=SCREENSHOTS / "skipped.png")
    assert press(page, "Analyse these 60 again").startswith("60 images will be analysed again")
    assert page.get_by_label("Show").input_value() == "skipped"
    assert site.settle()["instances"]["ungradable"] == 61
    assert [row["description"] for row in site.rows(show="skipped")] == ["Test", "Test"]

    page.goto(f"{site.url}/retina/rates")
    page.screenshot(path=SCREENSHOTS / "rates_of_five_years.png")
    assert set(months) <= set(page.locator("td:first-child").all_inner_texts())


def test_what_a_renamed_destination_is_owed_moves_and_a_removed_one_is_forgotten(site, pacs, page):
    earlier = forwarded(site)
    until(lambda: not site.status()["destinations"][0]["waiting"])
    being_stored = {"00081198": {"vr": "SQ", "Value": [{"00081197": {"vr": "US", "Value": [45071]}}]}}
    with WebArchive() as web:
        web.answers["POST"] = 409, json.dumps(being_stored)
        restart(site, pacs.section("PACS") + f'[[forward]]\nname = "Web"\nurl = "{web.url}"\nsend = "all"\n')
        pacs.verdicts["SR"] = 0xA700
        site.upload(owed := scan())
        until(lambda: all(delivery["reason"] for delivery in site.row(owed)["deliveries"]))
    assert progress(site, owed) == [("PACS", "waiting"), ("Web", "waiting")]
    restart(site, pacs.section("Archive") + pacs.section("Reviewed").replace('"all"', '"accepted"'))
    pacs.verdicts.clear()
    for path, form in (("rename", {"destination": "PACS", "to": "Reviewed"}), ("forget", {"destination": "Archive"})):
        assert site.http.post(f"/retina/destinations/{path}", data=form).status_code == 409

    page.goto(f"{site.url}/retina/")
    page.get_by_text("It is gone").last.click()
    page.screenshot(path=SCREENSHOTS / "renamed.png")
    assert press(page, "Forget Web") == "The destination is forgotten, with 1 delivery that it was owed."
    assert "PACS is no longer configured" in warnings_on(page)
    assert press(page, "Move to Archive", behind="It is now Archive") == "1 delivery moved to the new name."
    until(lambda: progress(site, owed) == [("Archive", "sent")])
    site.upload(changed(earlier, ImageLaterality="L"), changed(owed, ImageLaterality="L"))
    told = {earlier.StudyInstanceUID, owed.StudyInstanceUID}
    until(lambda: told <= {held.StudyInstanceUID for held in pacs.held if held.Modality == "KO"})
    assert not site.status()["warnings"]
