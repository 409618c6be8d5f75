"""The conformance statement's tables, held against the code."""

import re
from pathlib import Path

from pydicom.sr.coding import Code
from pydicom.uid import UID

from dicom_io import codes, encapsulated, pixels, recognise, review, seg, sr, withdrawal
from orthanc_plugin.jobs import transports
from pipelines.types import STRUCTURES

PAGE = (Path(__file__).parents[2] / "docs/conformance.md").read_text()


def table(heading):
    section = PAGE.partition(f"# {heading}\n")[2].partition("\n#")[0]
    return [
        [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in re.findall(r"^\|.*", section, re.MULTILINE)[2:]
    ]


def named(uids):
    return sorted([UID(own).name, own] for own in uids)


def codes_within(value):
    if isinstance(value, Code):
        yield value
    elif isinstance(value, dict | tuple):
        for own in value.values() if isinstance(value, dict) else value:
            yield from codes_within(own)


def test_the_classes_that_are_analysed():
    assert sorted(table("SOP classes analysed")) == named(recognise.IMAGES)


def test_the_transfer_syntaxes_that_are_decoded():
    assert sorted(table("Transfer syntaxes decoded")) == named(pixels.SYNTAXES)


def test_the_objects_that_are_created():
    rows = table("Objects created")
    assert {(name, uid) for _, name, uid, _ in rows} == set(map(tuple, named(recognise.RESULTS)))
    numbers = *seg.SERIES_NUMBERS.values(), *withdrawal.SERIES_NUMBERS.values()
    assert [int(row[0]) for row in rows] == sorted(
        [*numbers, *(own.SERIES_NUMBER for own in (sr, review, encapsulated))]
    )


def test_what_each_status_leads_to():
    def action_on(status):
        try:
            transports.require_success(status)
        except (transports.Delayed, transports.Refused) as error:
            return {transports.Delayed: "Tried again", transports.Refused: "Refused"}[type(error)]
        return "Sent"

    rows = table("Forwarding")
    assert len(rows) == 3
    for statuses, action in rows:
        assert {
            action_on(int(own.replace("x", "0"), 16)) for own in re.findall(r"\b[0-9A-C][0-9x]{3}\b", statuses)
        } == {action}


def test_every_code_is_listed():
    used = {own[:3] for value in vars(codes).values() for own in codes_within(value)}
    used |= {codes.code_of(own)[:3] for own in STRUCTURES}
    listed = {
        (value, scheme, meaning)
        for scheme, own in table("Codes")
        for value, meaning in re.findall(r"`?([^`]+)` ([^;]+)(?:; |$)", own)
    }
    assert listed == used
