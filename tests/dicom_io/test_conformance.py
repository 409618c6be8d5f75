"""The conformance statement's tables, held against the code."""

import re
import sys
from pathlib import Path

from pydicom.sr.coding import Code
from pydicom.uid import UID

from dicom_io import codes, provenance
from dicom_io.read import pixels, recognise
from dicom_io.write import encapsulated, review, seg, sr, withdrawal
from orthanc_plugin.jobs.forwarding import transports
from pipelines.model.facts import Concept, Flag
from pipelines.model.structures import ANATOMY
from pipelines.registry import PIPELINES

PAGE = (Path(__file__).parents[2] / "docs/conformance.md").read_text()


def table(heading):
    section = PAGE.partition(f"# {heading}\n")[2].partition("\n#")[0]
    return [
        [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in re.findall(r"^\|.*", section, re.MULTILINE)[2:]
    ]


def named(uids):
    return sorted([UID(uid).name, uid] for uid in uids)


def codes_within(value):
    if isinstance(value, Code):
        yield value
    elif isinstance(value, Concept):
        yield codes.as_code(value)
    elif isinstance(value, Flag):
        yield from codes_within((value.name, value.value))
    elif isinstance(value, dict | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from codes_within(part)


def test_the_classes_that_are_analysed():
    assert sorted(table("SOP classes analysed")) == named(recognise.IMAGES)


def test_the_transfer_syntaxes_that_are_decoded():
    assert sorted(table("Transfer syntaxes decoded")) == named(pixels.SYNTAXES)


def test_the_objects_that_are_created():
    rows = table("Objects created")
    assert {(name, uid) for _, name, uid, _ in rows} == set(map(tuple, named(recognise.RESULTS)))
    numbers = *seg.SERIES_NUMBERS.values(), *withdrawal.SERIES_NUMBERS.values()
    assert [int(row[0]) for row in rows] == sorted(
        [*numbers, *(module.SERIES_NUMBER for module in (sr, review, encapsulated))]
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
    for action, statuses, _ in rows:
        assert {
            action_on(int(status.replace("x", "0"), 16)) for status in re.findall(r"\b[0-9A-C][0-9x]{3}\b", statuses)
        } == {action}


def test_every_code_is_listed():
    modules = [codes, provenance, *(module for name, module in sys.modules.items() if name.startswith("pipelines."))]
    used = {
        code[:3] for module in modules for code in codes_within({k: v for k, v in vars(module).items() if k.isupper()})
    }
    classes = (lesion for pipeline in PIPELINES for lesion in pipeline.findings.classes)
    used |= {codes.code_of(structure)[:3] for structure in (*ANATOMY, *classes)}
    listed = {
        (value, scheme, meaning)
        for scheme, entries in table("Codes")
        for value, meaning in re.findall(r"`?([^`]+)` ([^;]+)(?:; |$)", entries)
    }
    assert listed == used
