"""A reviewer's verdict, as a verified report that follows the machine's."""

import copy
import re
from collections.abc import Sequence
from typing import NamedTuple

from highdicom import sr
from pydicom import Dataset
from pydicom.uid import generate_uid

from dicom_io import codes
from dicom_io.header import item, text
from dicom_io.names import Subject
from dicom_io.stored.read_back import EVIDENCE, Report
from dicom_io.write.origin import EYE_NAMES, NOTICE, join_study, new_series, patient_and_study, writable
from dicom_io.write.sr import as_evidence, now_with_offset

SERIES_NUMBER = 9006


class Verdict(NamedTuple):
    verdict: str  # This is a key of `codes.VERDICTS`.
    reason: str | None  # This is a key of `codes.REASONS`.
    comment: str
    reviewer: str
    organization: str


def review_report(machine: Report, earlier_reviews: Sequence[Dataset], given: Verdict, version: str) -> Dataset:
    """An accepted report is repeated whole, since an archive may show only the last version. A rejected one is not."""
    source, accepted = machine.dataset, given.verdict == "accepted"
    in_unicode = not "".join(map(str, given)).isascii() and may_be_recoded(source)
    if not in_unicode:
        given = given._replace(
            **{key: writable(getattr(given, key), source) for key in ("comment", "reviewer", "organization")}
        )
    name = given.reviewer.translate(str.maketrans("\\=", "/ "))[:64]
    items = [
        sr.TextContentItem(codes.WHICH_EYE, EYE_NAMES[machine.eye].capitalize(), "CONTAINS"),
        sr.CodeContentItem(codes.VERDICT, codes.VERDICTS[given.verdict], "CONTAINS"),
        *([sr.CodeContentItem(codes.REASON, codes.REASONS[given.reason], "CONTAINS")] if given.reason else []),
        *([sr.TextContentItem(codes.COMMENT, given.comment, "CONTAINS")] if given.comment else []),
        sr.TextContentItem(codes.REVIEWER, given.reviewer, "CONTAINS"),
    ]
    if earlier_reviews:
        items.append(sr.TextContentItem(codes.WARNING, "This replaces each earlier review of that report.", "CONTAINS"))
    if not accepted:
        words = f'Disregard "{text(source, "SeriesDescription")}" and its overlays.'
        items += [
            sr.TextContentItem(codes.SUMMARY, words, "CONTAINS"),
            sr.TextContentItem(codes.NOTICE, NOTICE, "CONTAINS"),
        ]
    review = sr.ContainerContentItem(codes.REVIEW, is_content_continuous=False, relationship_type="CONTAINS")
    review.ContentSequence = sr.ContentSequence(items)
    root = sr.ContainerContentItem(codes.TITLE, is_content_continuous=False)
    root.ContentSequence = sr.ContentSequence([review])
    number = f" ({len(earlier_reviews) + 1})" if earlier_reviews else ""
    description = Subject.named_in(source).name(f"report{number}", "accepted" if accepted else "REJECTED")
    earlier = [as_evidence(report) for report in (source, *earlier_reviews)]
    document = sr.ComprehensiveSR(
        earlier[:1],
        root,
        is_complete=True,
        is_final=True,
        is_verified=True,
        verifying_observer_name="^",
        verifying_organization=given.organization[:64],
        previous_versions=earlier,
        **new_series(generate_uid(None), generate_uid(None), SERIES_NUMBER, description, version),
    )
    document.VerifyingObserverSequence[0].VerifyingObserverName = name if "^" in name else f"{name[:63]}^"
    for keyword in EVIDENCE:
        document.pop(keyword, None)
        if keyword in source:
            document.add(copy.deepcopy(source[keyword]))
    if accepted:
        source.decode()  # Otherwise its text would be copied as bytes, perhaps into another character set.
        document.update(item(ContentSequence=[*document.ContentSequence, *copy.deepcopy(source.ContentSequence)]))
    join_study(now_with_offset(document), source)
    if in_unicode:
        document.update(patient_and_study(source))
        document.PatientID = text(source, "PatientID")
    return document


def may_be_recoded(source: Dataset) -> bool:
    """Orthanc files a patient by their ID, which must read as it did. Decoders differ on Japanese and Korean."""
    patient_id, character_set = text(source, "PatientID"), text(source, "SpecificCharacterSet")
    is_plain = bool(re.fullmatch(r"ISO_IR 1\d\d|GB18030|GBK", character_set)) and "\ufffd" not in patient_id
    return patient_id.isascii() or is_plain
