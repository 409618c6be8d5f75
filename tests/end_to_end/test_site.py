"""A hospital's afternoon: two cameras, rules, users, and a PACS that goes down."""

import re
import subprocess

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydicom import uid

from orthanc_plugin.demo import synthetic
from tests.support.instances import fresh, photograph, single_b_scans, tomography
from tests.support.objects import texts
from tests.support.peers import Pacs, storescu
from tests.support.server import Server, run, until
from tests.support.viewer import SCREENSHOTS

SETTINGS = """
[server]
aet = "EYE_AI"
remote_http = true

[[sender]]
aet = "ROOM1"
host = "127.0.0.1"
[[sender]]
aet = "OLDCAM"
host = "127.0.0.1"

[[user]]
name = "ada"
password = "${ADA}"
role = "administrator"
[[user]]
name = "vi"
password = "looks only"
role = "viewer"
[[user]]
name = "rev@example.org"
role = "reviewer"

[proxy]
name = "gate"
password = "the gate's own"
groups = { administrator = "pacs-team", viewer = ["eye-clinic"] }

[fundus.thresholds]
retinopathy = 0.25

[[rule]]
name = "Old camera"
calling_aet = "OLDCAM"
pipeline = "fundus"
priority = "high"
[[rule]]
series_description = "*test*"
skip = true
"""
PASSWORD = 'p${HOME}"\\:é'
ADA, VI, GATE = ("ada", PASSWORD), ("vi", "looks only"), ("gate", "the gate's own")
HOSTILE = "<img><script>alert(1)</script>"


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    return Pacs(tmp_path_factory.mktemp("pacs"))


@pytest.fixture(scope="module")
def site(tmp_path_factory, pacs):
    with Server(
        tmp_path_factory.mktemp("site"), SETTINGS + pacs.section(), env={"ADA": PASSWORD}, account=ADA
    ) as server:
        yield server


@pytest.fixture(scope="module")
def sent(site, sample_photograph):
    """The sent images by name, once each has its outcome. The PACS has been down all along."""
    capture = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": "OT"}
    named = {"PatientName": "Müller^Jörg", "PatientID": "A-17", "AccessionNumber": "ACC_9", "StudyDate": "20240305"}
    sent = {
        "vouched": [fresh(sample_photograph, **capture, **named)],
        "unvouched": [fresh(sample_photograph, **capture)],
        "volume": single_b_scans(synthetic.volume(3), PatientName=HOSTILE),
        "dark": [photograph(StudyDate="20240306")],
        "cut short": [photograph(PixelData=b"\0\0")],
        "ruled out": single_b_scans(np.zeros((2, 64, 64), np.uint8), SeriesDescription="Daily TEST scan"),
    }
    for name, datasets in sent.items():
        assert storescu(site.dicom_port, "OLDCAM" if name == "vouched" else "ROOM1", datasets, called_aet="EYE_AI")
    site.settle()
    return {name: datasets[0] for name, datasets in sent.items()}


def test_rules_treat_two_senders_differently(site, sent):
    rows = {name: site.row(dataset) for name, dataset in sent.items()}
    assert {name: row["status"] for name, row in rows.items()} == {
        "vouched": "analyzed",
        "unvouched": "skipped",
        "volume": "analyzed",
        "dark": "ungradable",
        "cut short": "failed",
        "ruled out": "skipped",
    }
    assert (rows["vouched"]["rule"], rows["vouched"]["priority"]) == ("rule 1 (Old camera)", "high")
    assert "A rule can vouch" in rows["unvouched"]["reason"]
    assert (rows["ruled out"]["reason"], rows["ruled out"]["instances"]) == ("It is skipped by rule 2.", 2)
    assert not storescu(site.dicom_port, "STORESCU", [photograph()])


def test_a_threshold_is_used_and_recorded(site, sent):
    assert site.outcome(sent["vouched"])["retinopathy"]["threshold"] == 0.25
    assert "retinopathy 0.25" in " ".join(texts(site.objects(sent["vouched"])[1], "Algorithm Parameters"))


def test_every_instance_is_accounted_for(site, sent):
    state = site.settle()
    expected = {"analyzed": 4, "ungradable": 1, "skipped": 3, "failed": 1, "waiting": 0, "results": 7, "earlier": 0}
    assert (state["instances"], state["in_orthanc"]) == (expected, 16)
    assert state["throughput"]["last_hour"] == 4
    assert [worker["provider"] for worker in state["workers"]] == [site.row(sent["volume"])["provider"]]


def test_results_wait_for_the_pacs_and_all_reach_it(site, sent, pacs):
    until(lambda: site.status()["destinations"][0]["delay"])
    assert site.http.get("/retina/health").json() == {"healthy": True, "problems": []}
    options = "--config", site.folder / "retina.toml", "--data-dir", site.data
    down = run("doctor", *options, env={"ADA": PASSWORD})
    assert down.returncode == 1
    assert re.search(r"FAILED +Forwarding PACS: No DICOM association .* Check its address", down.stdout)
    assert "running and healthy" in down.stdout
    assert re.search("warning +Secrets .*\nok +Models", down.stdout)
    with pacs:
        until(lambda: site.status()["destinations"][0]["sent"] == 3)
        assert run("doctor", *options, env={"ADA": PASSWORD}).returncode == 0
    ours = [stored for dataset in sent.values() for stored in site.objects(dataset)]
    assert {copy.SOPInstanceUID: copy for copy in pacs.held()} == {stored.SOPInstanceUID: stored for stored in ours}
    assert {copy.file_meta.SourceApplicationEntityTitle for copy in pacs.held()} == {"EYE_AI"}


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ({"q": "jorg MULLER"}, ["vouched"]),
        ({"q": "Müller, Jörg"}, ["vouched"]),
        ({"q": "a-17"}, ["vouched"]),
        ({"q": "ACC_9"}, ["vouched"]),
        ({"q": "A%9"}, []),
        ({"first": "2024-03-05", "last": "2024-03-06", "q": ""}, ["dark", "vouched"]),
        ({"last": "2024-03-05"}, ["vouched"]),
        ({"show": "failed"}, ["cut short"]),
    ],
)
def test_search(site, sent, search, found):
    assert [row["series_uid"] for row in site.rows(**search)] == [sent[name].SeriesInstanceUID for name in found]


def test_a_bad_search_is_explained(site):
    answer = site.http.get("/retina/?first=yesterday")
    assert (answer.status_code, answer.text.partition(":")[0]) == (400, "first")


def test_metrics(site, sent):
    text = site.http.get("/retina/metrics").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["retina_healthy",] == samples["retina_outcomes", "oct", "analyzed"] == 1
    assert samples["retina_events_total", "received"] == 9


def test_logs_and_process_lists_hold_no_name_and_no_secret(site, sent):
    site.rows(q="Müller")
    commands = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout
    logs = site.output() + (site.data / "orthanc.log").read_text() + commands
    assert sent["vouched"].SeriesInstanceUID in logs
    assert not [
        text
        for text in ("ller", "A-17", "ACC_9", "alert(1)", "looks only")
        if text in logs.replace("nstaller", "").replace("ontroller", "")
    ]


def test_the_page_in_a_browser(site, sent, browser):
    context = browser.new_context(
        http_credentials={"username": "vi", "password": VI[1]}, viewport={"width": 1400, "height": 900}
    )
    page = context.new_page()
    page.goto(f"{site.url}/app/explorer.html")
    page.get_by_role("link", name="Retinal analysis").click()
    assert HOSTILE in page.locator("#outcomes").inner_text()
    assert page.locator("#outcomes img, #outcomes button").count() == 0
    context.close()

    gate = {"http_credentials": {"username": GATE[0], "password": GATE[1]}}
    told = {"X-Forwarded-User": "sam", "X-Forwarded-Groups": "staff, pacs-team"}
    page = browser.new_page(**gate, extra_http_headers=told, viewport={"width": 1400, "height": 900})
    page.goto(f"{site.url}/retina/")
    page.screenshot(path=SCREENSHOTS / "status.png", full_page=True)
    assert "sam, administrator" in page.locator("header").inner_text()
    before = {name: site.row(sent[name])["id"] for name in ("cut short", "vouched")}
    page.get_by_role("button", name="Retry", exact=True).click()
    page.get_by_label("Patient name, ID or accession").fill("müller jörg")
    page.get_by_role("button", name="Search").click()
    assert page.locator("#outcomes tbody tr").count() == 1
    page.get_by_role("button", name="Analyse again").click()
    assert page.get_by_label("Patient name, ID or accession").input_value() == "müller jörg"
    assert site.settle()["in_orthanc"] == 16  # a repeat is the same objects
    assert all(site.row(sent[name])["id"] != job for name, job in before.items())
    assert site.query("select name from events join actors on actor = id where action = 'retried'") == [("sam",)] * 2
    page.close()


@pytest.mark.parametrize(
    "path", ["/retina/", "/retina/health", "/retina/metrics", "/retina/viewer/", "/dicom-web/studies"]
)
def test_another_host_gets_in_with_a_password_and_not_without(site, path):
    other = httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.2"), base_url=site.url, trust_env=False)
    statuses = [other.get(path, auth=account).status_code for account in (None, ("vi", "guess"), ("orthanc",) * 2, VI)]
    assert statuses == [401, 401, 401, 200]


@pytest.mark.parametrize(
    ("account", "headers", "reads"),
    [
        (VI, {}, 200),
        (VI, {"X-Forwarded-User": "ada", "X-Retina-Role": "administrator"}, 200),
        (GATE, {"X-Forwarded-User": "rev@example.org"}, 200),
        (GATE, {"X-Forwarded-User": "kim", "X-Forwarded-Groups": "eye-clinic"}, 200),
        (GATE, {"X-Forwarded-User": "kim", "X-Forwarded-Groups": "canteen"}, 403),
        (GATE, {}, 403),
    ],
)
def test_only_an_administrator_changes_anything(site, sent, account, headers, reads):
    (study,), job = site.ids(sent["dark"], "Study"), site.row(sent["dark"])["id"]
    client = httpx.Client(base_url=site.url, auth=account, headers=headers, trust_env=False)
    assert client.get("/retina/").status_code == reads
    assert client.post("/tools/find", json={"Level": "Study", "Query": {}}).status_code == reads
    for method, path in (
        ("DELETE", f"/studies/{study}"),
        ("GET", f"/studies/{study}?_method=delete"),
        ("POST", "/tools/bulk-delete"),
        ("POST", f"/studies/{study}/modify"),
        ("POST", "/instances"),
        ("PUT", "/modalities/mine"),
        ("POST", f"/retina/jobs/{job}/again"),
        ("POST", f"/retina/jobs/{job}/deliver"),
    ):
        assert client.request(method, path).status_code == 403, path


def test_the_pages_answer_only_through_orthanc(site):
    health = (site.data / "health.url").read_text()
    claim = {"X-Retina-Role": "administrator", "X-Retina-Secret": ""}
    assert httpx.get(health, trust_env=False).status_code == 200
    assert httpx.get(health.replace("health", "api/outcomes"), headers=claim, trust_env=False).status_code == 403


def test_a_high_priority_image_overtakes_the_queue(site, sent):
    site.upload(*(backlog := [tomography(synthetic.volume(2)) for _ in range(8)]))
    assert storescu(site.dicom_port, "OLDCAM", [urgent := photograph()], called_aet="EYE_AI")
    site.settle()
    order = [uid for (uid,) in site.query("select series_uid from jobs order by started_at")]
    assert order.index(urgent.SeriesInstanceUID) < order.index(backlog[-1].SeriesInstanceUID)
