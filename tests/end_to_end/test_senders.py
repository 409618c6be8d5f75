"""Devices that share an AE title, and devices that are turned away."""

import tomllib

from pydicom import uid
from pynetdicom import AE
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind as Find

from dicom_io.header import item
from tests.support.instances import photograph
from tests.support.server import Server, run, until

SENDERS = [("CAMERA", "127.0.0.1"), ("camera", "127.0.0.2"), ("SCANNER", "127.0.0.1")]


def associate(server, title, host, sop_class):
    sender = AE(title)
    sender.add_requested_context(sop_class, uid.ExplicitVRLittleEndian)
    return sender.associate("127.0.0.1", server.dicom_port, ae_title="RETINA", bind_address=(host, 0))


def stores(server, title, host):
    dataset = photograph()
    if (association := associate(server, title, host, dataset.SOPClassUID)).is_established:
        association.send_c_store(dataset)
        association.release()
    return bool(server.ids(dataset))


def finds(server, title, host):
    association = associate(server, title, host, Find)
    query = item(QueryRetrieveLevel="STUDY", PatientName="")
    answers = list(association.send_c_find(query, Find)) if association.is_established else []
    association.abort()
    return any(found for _, found in answers)


def turned_away(server, count):
    until(lambda: len(server.status()["turned_away"]) == count, 20)
    return {(sender["aet"], sender["host"]): sender for sender in server.status()["turned_away"]}


def test_each_listed_sender_stores_and_the_others_are_shown(tmp_path):
    listed = "".join(f'[[sender]]\naet = "{title}"\nhost = "{host}"\n' for title, host in SENDERS)
    others = [("CAMERA", "127.0.0.3"), ("SCANNER", "127.0.0.2"), ('<b>"NEW', "127.0.0.1")]
    with Server(tmp_path, listed) as server:
        assert [stores(server, *sender) for sender in SENDERS + others] == [True] * 3 + [False] * 3
        assert not any(finds(server, *sender) for sender in SENDERS + others)
        shown = turned_away(server, 3)
        assert shown["SCANNER", "127.0.0.2"]["listed_hosts"] == ["127.0.0.1"]
        for title, host in others:
            assert tomllib.loads(shown[title, host]["lines"]) == {"sender": [{"aet": title, "host": host}]}
        assert "&lt;b&gt;" in server.http.get("/retina/").text

        done = run("doctor", "--config", tmp_path / "retina.toml", "--data-dir", server.data, "--calling-aet", "ROOM2")
        assert done.returncode == 1
        assert "ROOM2 is not a [[sender]], and would be turned away" in done.stdout
        assert "SCANNER at 127.0.0.2 was turned away" in done.stdout


def test_a_refused_association_is_shown(server):
    """Where no title is shared, Orthanc refuses sooner, and logs other words."""
    assert not stores(server, "STORESCU", "127.0.0.2")
    assert list(turned_away(server, 1)) == [("STORESCU", "127.0.0.2")]
