"""The answers that STOW-RS servers give, and which of them mean that the object is stored."""

import json

import pytest

from dicom_io.files import encoded
from orthanc_plugin.config import Settings
from orthanc_plugin.config.routing import Destination
from orthanc_plugin.jobs.forwarding.transports import Delayed, Refused, transport_to
from tests.support.instances import photograph
from tests.support.peers import WebArchive

OBJECT = photograph()
OURS = OBJECT.SOPInstanceUID
STORED, FAILED, OTHER = "00081199", "00081198", "0008119A"


def in_json(sequence, uid=OURS, reason=None):
    item = {"00081155": {"vr": "UI", "Value": [uid]}} if uid else {}
    item |= {} if reason is None else {"00081197": {"vr": "US", "Value": [reason]}}
    return {sequence: {"vr": "SQ", "Value": [item]}}


def in_xml(sequence, reason=None, namespace=' xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM"'):
    values = {"00081155": OURS} | ({"00081197": reason} if reason else {})
    item = "".join(
        f'<DicomAttribute tag="{tag}"><Value number="1">{value}</Value></DicomAttribute>'
        for tag, value in values.items()
    )
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<NativeDicomModel{namespace}>'
        f'<DicomAttribute tag="{sequence}" vr="SQ"><Item number="1">{item}</Item></DicomAttribute></NativeDicomModel>'
    )


@pytest.fixture(scope="module")
def archive():
    with WebArchive() as running:
        yield running


def fate(archive, status, body, search=(404, "")):
    archive.answers = {"POST": (status, body if isinstance(body, str) else json.dumps(body)), "GET": search}
    try:
        transport_to(Destination(url=archive.url, send="all"), Settings()).send(encoded(OBJECT))
    except (Delayed, Refused) as error:
        return type(error).__name__.lower()
    return "sent"


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (200, in_json(STORED), "sent"),
        (200, in_json(STORED) | {FAILED: {"vr": "SQ"}}, "sent"),  # as Orthanc's plugin before 1.19
        (202, [in_json(STORED)], "sent"),
        (200, in_xml(STORED), "sent"),
        (409, in_json(FAILED, reason=0x0111), "sent"),
        (409, in_json(FAILED, reason=45070), "sent"),
        (409, in_json(FAILED, "1.2.3", 45070), "refused"),
        (409, in_json(FAILED, reason=45071), "delayed"),
        (409, in_json(FAILED, reason=0xB000), "refused"),
        (400, in_json(FAILED, reason="42752"), "delayed"),
        (400, in_json(FAILED, reason=0), "refused"),
        (202, in_json(FAILED), "refused"),
        (202, in_xml(FAILED, 0xC000), "refused"),
        (202, in_xml(FAILED, 0xA700, namespace=""), "delayed"),
        (202, [in_json(FAILED, reason=0x0122)], "refused"),
        (202, in_json(OTHER, None, 0xC000), "refused"),
        (200, in_json(OTHER.lower(), None, 0x0110), "delayed"),
        (202, in_xml(OTHER, 0xA900), "refused"),
        (200, in_json(STORED, "1.2.3"), "delayed"),
        (500, in_json(STORED), "delayed"),
        (202, "", "delayed"),
        (200, {"status": "queued"}, "delayed"),
        (200, [1], "delayed"),
        (200, "<!doctype html><p>Sign in", "delayed"),
        (415, "", "refused"),
    ],
)
def test_only_an_answer_that_confirms_the_object_counts_as_sent(archive, status, body, expected):
    assert fate(archive, status, body) == expected


@pytest.mark.parametrize(("found", "expected"), [([OURS], "sent"), (["1.2.3"], "delayed"), ([], "delayed")])
def test_a_bare_success_is_checked_by_a_search(archive, found, expected):
    matches = json.dumps([{"00080018": {"vr": "UI", "Value": [uid]}} for uid in found])
    assert fate(archive, 200, "success", (200, matches)) == expected
