"""An unconfigured server is closed to other hosts and to other sites' pages."""

import functools
import http.server
import os
import subprocess
import threading

import httpx
import pytest
from pydicom import uid
from pynetdicom import AE
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind

from dicom_io.header import item
from tests.support.instances import photograph
from tests.support.peers import DCMTK
from tests.support.server import of_each_path

# Orthanc takes only 127.0.0.1 for this host, so another loopback address plays a second one.
OTHER_HOST = "127.0.0.2"
HERE = "198.51.100.1"


def test_http_from_another_host_is_refused(server):
    other = httpx.Client(transport=httpx.HTTPTransport(local_address=OTHER_HOST), trust_env=False)
    for path in ("/patients", "/dicom-web/studies", "/retina/viewer/", "/retina/"):
        assert server.http.get(path).status_code == 200
        assert other.get(server.url + path).status_code == 401


@pytest.fixture
def elsewhere():
    """Runs a command on a second host, which reaches this one at `HERE`."""
    name = f"retina{os.getpid()}"
    if subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode:
        pytest.skip("network namespaces need root")
    try:
        for command in (
            f"link add {name} type veth peer name far netns {name}",
            f"address add {HERE}/30 dev {name}",
            f"link set {name} up",
            f"-n {name} address add 198.51.100.2/30 dev far",
            f"-n {name} link set far up",
        ):
            subprocess.run(["ip", *command.split()], check=True)
        yield lambda *words: subprocess.run(
            ["ip", "netns", "exec", name, *map(str, words)], capture_output=True, text=True
        )
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


def test_a_second_host_can_neither_read_nor_write(server, elsewhere, tmp_path):
    server.send(held := photograph())
    (planted := photograph()).save_as(file := tmp_path / "planted.dcm", enforce_file_format=True)
    curl = "curl", "-s", "--noproxy", "*", "-o", os.devnull, "-w", "%{http_code}", "-H", "Host: localhost"
    for path, *options in (
        ["/patients"],
        ["/dicom-web/studies"],
        ["/ohif/"],
        ["/retina/"],
        ["/instances", "-d", f"@{file}"],
    ):
        assert elsewhere(*curl, *options, f"http://{HERE}:{server.http_port}{path}").stdout == "401"
    pages = (server.data / "health.url").read_text().replace("127.0.0.1", HERE)
    assert elsewhere(*curl, pages).stdout == "000"
    keys = "-S", "-k", "QueryRetrieveLevel=STUDY", "-k", f"StudyInstanceUID={held.StudyInstanceUID}"
    for tool, *options in (["echoscu"], ["storescu", file], ["findscu", *keys], ["getscu", *keys], ["movescu", *keys]):
        done = elsewhere(DCMTK / tool, "-aet", "STORESCU", "-aec", "RETINA", HERE, server.dicom_port, *options)
        assert "Association Rejected" in done.stdout + done.stderr, tool
    assert not server.ids(planted)


@pytest.mark.parametrize(
    ("title", "host", "stored"),
    [("STORESCU", "127.0.0.1", True), ("CAMERA", "127.0.0.1", False), ("STORESCU", OTHER_HOST, False)],
)
def test_only_the_known_sender_stores(server, title, host, stored):
    dataset, sender = photograph(), AE(title)
    sender.add_requested_context(dataset.SOPClassUID, uid.ExplicitVRLittleEndian)
    association = sender.associate("127.0.0.1", server.dicom_port, ae_title="RETINA", bind_address=(host, 0))
    if association.is_established:
        association.send_c_store(dataset)
        association.release()
    assert bool(server.ids(dataset)) == stored


def test_the_sender_cannot_query(server):
    server.send(photograph())
    sender = AE("STORESCU")
    sender.add_requested_context(StudyRootQueryRetrieveInformationModelFind)
    association = sender.associate("127.0.0.1", server.dicom_port, ae_title="RETINA")
    query = item(QueryRetrieveLevel="STUDY", PatientName="")
    answers = (
        association.send_c_find(query, StudyRootQueryRetrieveInformationModelFind) if association.is_established else []
    )
    assert [found for _, found in answers if found] == []
    association.abort()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),  # through a tunnel
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.rebound.example:8042"}, 403),
        ({"Origin": "http://foreign.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
)
def test_request_filter(server, headers, status):
    assert server.http.get("/patients", headers=headers).status_code == status


@pytest.mark.parametrize("name", ["..%2f..%2f..%2f..%2f..%2fetc/host.conf", "/etc/host.conf", "none.js"])
def test_the_viewer_serves_only_its_own_files(server, name):
    assert server.http.get(f"/retina/viewer/{name}").status_code in (400, 404)


def test_an_old_link_leads_to_the_viewer(server):
    answer = server.http.get("/ohif/viewer?StudyInstanceUIDs=1.2&bScan=1.3%2Fframes%2F2")
    assert answer.next_request.url == f"{server.url}/retina/viewer/viewer?StudyInstanceUIDs=1.2&bScan=1.3%2Fframes%2F2"


def test_a_foreign_page_can_neither_read_nor_change(server, page, tmp_path):
    kept, planted = photograph(), photograph()
    server.send(kept)
    (study,) = server.ids(kept, "Study")
    planted.save_as(tmp_path / "planted.dcm", enforce_file_format=True)
    delete = f"{server.url}/studies/{study}?_method=delete"
    preview, job = f"{server.url}/instances/{server.ids(kept)[0]}/preview", server.row(kept)["id"]
    (tmp_path / "index.html").write_text(
        f'<img src="{delete}"><a href="{delete}">link</a><img id="eye" src="{preview}">'
        f'<iframe src="{server.url}/retina/"></iframe><iframe name="sink"></iframe>'
        f'<form method="post" target="sink" action="{server.url}/retina/jobs/{job}/again"><button>go</button></form>'
    )
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://localhost:{site.server_port}/")
        page.evaluate(
            """async url => {
              const body = await (await fetch("planted.dcm")).arrayBuffer();
              await fetch(url, { method: "POST", mode: "no-cors", body }).catch(() => {});
            }""",
            f"{server.url}/instances",
        )
        read = "url => fetch(url).then(answer => answer.text(), () => null)"
        assert [page.evaluate(read, server.url + path) for path in ("/patients", "/retina/api/outcomes")] == [None] * 2
        assert page.evaluate("document.getElementById('eye').naturalWidth") == 0
        assert "Outcome" not in page.frames[1].content()
        with page.expect_response("**/again") as posted:
            page.click("button")
        with page.expect_response(delete) as followed:
            page.click("a")
        site.shutdown()
    assert followed.value.status == posted.value.status == 403
    assert server.ids(kept)
    assert not server.ids(planted)


def test_data_is_private_to_its_owner(server):
    server.send(dataset := photograph())
    server.outcome(dataset)
    stats = {server.data: server.data.stat()} | of_each_path(server.data, lambda path: path.stat())
    assert [path for path, stat in stats.items() if stat.st_mode & 0o077] == []
