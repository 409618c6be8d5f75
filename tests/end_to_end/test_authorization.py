"""An attached Orthanc with no passwords of its own, as under the authorization plugin."""

import hashlib
import hmac
import json
from pathlib import Path

import httpx
import pytest

from orthanc_plugin.demo import synthetic
from orthanc_plugin.host.installing.authorization import RULES
from orthanc_plugin.host.installing.configuration_files import without_comments
from orthanc_plugin.web.ohif import link
from tests.support.attached import install, restart, without_passwords
from tests.support.instances import tomography
from tests.support.server import StockOrthanc, Worker, run, until
from tests.support.viewer import Viewer

STAND_IN = Path(__file__).parents[1] / "support/authorization_stand_in.py"
EXAMPLE = Path(__file__).parents[2] / "docker/orthancteam/orthanc/orthanc.json"


def profile(name, permissions=("view",), labels=("*",), **more):
    return {"name": name, "permissions": permissions, "authorized-labels": labels, "groups": []} | more


PROFILES = {
    "": profile("Anonymous", [], []),
    "worker": profile("Retina", ["all"]),
    "chief": profile("Chief", ["all"]),
    "grader": profile("Ana Silva", groups=["graders"]),
    "listed": profile("Ben", **{"user-id": "id-7"}),
    "renamed": profile("id-7", **{"user-id": "id-8"}),
    "trial": profile("Trial nurse", labels=["trial"], groups=["graders"]),
}
ROLES = 'token = "worker"\ngroups = { reviewer = ["graders"] }\n[[user]]\nname = "id-7"\nrole = "administrator"\n'


def guarded_orthanc(folder, **section):
    section |= {"WebServiceRootUrl": "unused", "TokenHttpHeaders": ["api-key"]}
    (script := folder / "theirs/plugin.py").parent.mkdir(exist_ok=True)
    script.write_bytes(STAND_IN.read_bytes())
    return StockOrthanc(
        folder / "orthanc", ["Python", "DicomWeb"], PythonScript=str(script), Profiles=PROFILES, Authorization=section
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The worker knows itself by another address than 127.0.0.1, as it would in a container of its own."""
    orthanc = guarded_orthanc(folder := tmp_path_factory.mktemp("site"), ExtraPermissions=RULES)
    worker = Worker(folder / "worker", f'{without_passwords(orthanc)}page_host = "127.0.0.2"\n{ROLES}')
    orthanc.http.headers["api-key"] = "worker"
    with orthanc:
        install(orthanc, folder)
        restart(orthanc)
        with worker:
            orthanc.worker, orthanc.source = worker, tomography(synthetic.volume(2))
            (orthanc.stored,) = orthanc.upload(orthanc.source)
            orthanc.job = orthanc.row(orthanc.source)["id"]
            yield orthanc


def call(site, token, method, path, **options):
    headers = {"token": token} if token else {}
    return httpx.request(method, site.url + path, headers=headers, trust_env=False, timeout=60, **options)


@pytest.mark.parametrize(
    ("token", "reads", "administers"),
    [
        ("", False, False),
        ("expired", False, False),
        ("trial", False, False),
        ("chief", True, False),
        ("grader", True, False),
        ("renamed", True, False),
        ("listed", True, True),
    ],
)
def test_a_role_comes_from_the_profile(site, token, reads, administers):
    assert call(site, token, "GET", "/retina/api/outcomes").status_code == (200 if reads else 403)
    assert (call(site, token, "POST", "/retina/jobs/none/again").status_code != 403) == administers


def test_the_pages_port_admits_no_secret_that_can_be_worked_out(site):
    port = httpx.URL((site.worker.folder / "data/health.url").read_text()).port
    told = site.http.get("/retina/orthanc").json()["SecretDigest"]
    for secret in ("", told, hmac.new(b"", site.url.encode(), hashlib.sha256).hexdigest()):
        claim = {"X-Retina-Secret": secret, "X-Retina-User": "Ben", "X-Retina-Role": "administrator"}
        answer = httpx.get(f"http://127.0.0.2:{port}/retina/api/outcomes", headers=claim, trust_env=False)
        assert answer.status_code == 403


def test_a_reviewer_comes_from_explorer_2_and_accepts(site, page):
    """Explorer 2 keeps the token in the browser's storage, and its button names the study."""
    page.goto(f"{site.url}/retina/")
    page.get_by_text("You are not signed in").wait_for()
    page.evaluate("localStorage.setItem('vue-token', 'grader')")
    page.context.clear_cookies()
    example = json.loads(without_comments(EXAMPLE.read_text()))
    (button,) = example["OrthancExplorer2"]["UiOptions"]["CustomButtons"]["study"]
    page.goto(site.url + button["Url"].format(UUID=site.stored["ParentStudy"]))
    page.locator(f"input[value='{site.source.PatientID}']").wait_for()
    page.locator(f"a[href*='{site.job}']").first.click()
    accept = page.get_by_role("button", name="Accept")
    accept.wait_for()
    page.context.clear_cookies()  # as when the page has stood open for a while
    accept.click()
    (review,) = until(lambda: [held for held in site.objects(site.source) if "VerifyingObserverSequence" in held])
    assert "Ana Silva" in str(review.VerifyingObserverSequence[0].VerifyingObserverName)


def test_the_viewer_sends_the_browsers_token(site, page):
    page.goto(f"{site.url}/retina/viewer/app-config.js")
    page.evaluate("localStorage.setItem('vue-token', 'grader')")
    overlay = next(held for held in site.objects(site.source) if held.Modality == "SEG")
    page.goto(link(site.url, overlay.StudyInstanceUID, overlay.SeriesInstanceUID))
    Viewer(page).await_overlay()
    assert page.evaluate("fetch('/dicom-web/studies').then(answer => answer.status)") == 200


def test_doctor_and_install_give_the_rules_that_the_plugin_lacks(tmp_path):
    orthanc = guarded_orthanc(tmp_path)
    worker = Worker(tmp_path / "worker", without_passwords(orthanc) + ROLES)
    with orthanc:
        assert json.dumps(RULES) in install(orthanc, tmp_path, "--dry-run")
        done = run("doctor", "--config", worker.folder / "retina.toml")
        assert (done.returncode, json.dumps(RULES) in done.stdout) == (1, True)
