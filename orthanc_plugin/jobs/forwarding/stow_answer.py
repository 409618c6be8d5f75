"""Reads what a STOW-RS server says it stored: the Store Instances Response Module of PS3.18 Annex I."""

import json
from typing import Any, NamedTuple
from xml.etree import ElementTree

REFERENCED_SOPS, FAILED_SOPS, OTHER_FAILURES = "00081199", "00081198", "0008119A"
REFERENCED_INSTANCE_UID, FAILURE_REASON, SOP_INSTANCE_UID = "00081155", "00081197", "00080018"

Attributes = dict[str, list[Any]]  # the values, or the items, by tag


class Failure(NamedTuple):
    instance_uid: str | None
    reason: int | None


class StowAnswer(NamedTuple):
    stored: list[str | None]
    failures: list[Failure]


def stow_answer_in(body: bytes) -> StowAnswer:
    """A body that is no such answer names nothing as stored, and nothing as failed."""
    datasets = datasets_in(body)

    def items(*tags: str) -> list[Attributes]:
        return [item for dataset in datasets for tag in tags for item in dataset.get(tag, []) if isinstance(item, dict)]

    def failure(item: Attributes) -> Failure:
        reason = first_value(item, FAILURE_REASON) or ""
        return Failure(first_value(item, REFERENCED_INSTANCE_UID), int(reason) if reason.isdecimal() else None)

    stored = [first_value(item, REFERENCED_INSTANCE_UID) for item in items(REFERENCED_SOPS)]
    return StowAnswer(stored, [failure(item) for item in items(FAILED_SOPS, OTHER_FAILURES)])


def instances_in(body: bytes) -> list[str | None]:
    """The SOP Instance UIDs in the answer to a search."""
    return [first_value(dataset, SOP_INSTANCE_UID) for dataset in datasets_in(body)]


def first_value(attributes: Attributes, tag: str) -> str | None:
    return next((str(value).strip("\0 \r\n\t") for value in attributes.get(tag, [])), None)


def datasets_in(body: bytes) -> list[Attributes]:
    """Servers answer in XML, with a JSON object or with a JSON array, whatever was asked for."""
    try:
        if body.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<"):
            return [from_xml(ElementTree.fromstring(body.strip()))]
        parsed = json.loads(body, strict=False)
        return [from_json(dataset) for dataset in (parsed if isinstance(parsed, list) else [parsed])]
    except (ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError):
        return []


def from_json(dataset: dict[str, Any]) -> Attributes:
    sequences = {REFERENCED_SOPS, FAILED_SOPS, OTHER_FAILURES}
    return {
        tag.upper(): [from_json(value) if tag.upper() in sequences else value for value in element.get("Value") or []]
        for tag, element in dataset.items()
        if isinstance(element, dict)
    }


def from_xml(dataset: ElementTree.Element) -> Attributes:
    return {
        element.get("tag", "").upper(): [
            *(from_xml(item) for item in element.findall("{*}Item")),
            *(value.text or "" for value in element.findall("{*}Value")),
        ]
        for element in dataset.findall("{*}DicomAttribute")
    }
