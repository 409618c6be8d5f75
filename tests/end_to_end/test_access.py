"""An unconfigured server is closed to other hosts and to other sites' pages."""

import functools
import http.server
import threading

import httpx
import pytest
from pydicom import uid
from pynetdicom import AE
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind

from dicom_io.header import item
from tests.support.instances import photograph

# Orthanc takes only 127.0.0.1 for this host, so another loopback address plays a second one.
OTHER_HOST = "127.0.0.2"


def test_http_from_another_host_is_refused(server):
    other = httpx.Client(transport=httpx.HTTPTransport(local_address=OTHER_HOST), trust_env=False)
    for path in ("/patients", "/dicom-web/studies", "/ohif/", "/retina/"):
        assert server.http.get(path).status_code == 200
        assert other.get(server.url + path).status_code == 401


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


@pytest.mark.parametrize(
    "path", ["/ohif/..%2f..%2f..%2f..%2f..%2fetc/host.conf", "/ohif//etc/host.conf", "/ohif/none.js"]
)
def test_the_viewer_serves_only_its_own_files(server, path):
    assert server.http.get(path).status_code in (400, 404)


def test_a_foreign_page_can_neither_delete_nor_upload(server, page, tmp_path):
    kept, planted = photograph(), photograph()
    server.send(kept)
    (study,) = server.ids(kept, "Study")
    planted.save_as(tmp_path / "planted.dcm", enforce_file_format=True)
    delete = f"{server.url}/studies/{study}?_method=delete"
    (tmp_path / "index.html").write_text(f'<img src="{delete}"><a href="{delete}">link</a>')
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
        with page.expect_response(delete) as followed:
            page.click("a")
        site.shutdown()
    assert followed.value.status == 403
    assert server.ids(kept)
    assert not server.ids(planted)


def test_data_is_private_to_its_owner(server):
    server.send(dataset := photograph())
    server.outcome(dataset)
    assert [path for path in (server.data, *server.data.rglob("*")) if path.stat().st_mode & 0o077] == []
