"""What tells another archive that a result which it holds is withdrawn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from highdicom import ko, sr
from pydicom import Dataset
from pydicom.tag import Tag

from dicom_io import codes
from dicom_io.files import encoded, parse
from dicom_io.header import item, text
from dicom_io.names import Subject
from dicom_io.write.origin import (
    CITED,
    COPIED,
    COPIED_IF_PRESENT,
    NOTICE,
    derived_uid,
    join_study,
    new_series,
    patient_and_study,
)
from dicom_io.write.sr import as_evidence

SERIES_NUMBERS = {"withdrawal": 9004, "rejection": 9005}
DATED = ("ContentDate", "ContentTime", "StudyDate", "StudyTime")
OF_PATIENT = ("PatientBirthDate", "PatientSex", "DeidentificationMethodCodeSequence")
KEPT = (*CITED, *COPIED, *COPIED_IF_PRESENT, *DATED, *OF_PATIENT, "SpecificCharacterSet", "SeriesDescription")


class Cited(NamedTuple):
    sop_class: str
    instance_uid: str
    series_uid: str

    @classmethod
    def of(cls, dataset: Dataset) -> "Cited":
        return cls(*(text(dataset, keyword) for keyword in CITED))


def stub_of(report: bytes) -> bytes:
    """Keeps all that a withdrawal needs of a report, which by then may be deleted."""
    dataset = parse(report)
    for tag in set(dataset.keys()) - set(map(Tag, KEPT)):
        del dataset[tag]
    return encoded(dataset)


def withdrawal(stub: bytes, objects: Sequence[Cited], version: str) -> list[Dataset]:
    """Writes a report for people, and an IHE IOCM rejection note, on which an archive hides the objects."""
    report = parse(stub)
    words = (
        f'Disregard "{text(report, "SeriesDescription")}" of {text(report, "ContentDate")} at '
        f"{text(report, 'ContentTime')[:4]}, and its overlays. Its image was corrected, completed, moved or deleted. "
        "If the image is still this patient's, a newer report replaces it."
    )

    def series(role: str, kind: str, standing: str = "") -> dict[str, Any]:
        uid = derived_uid(text(report, "SOPInstanceUID"), role)
        description = Subject.named_in(report).name(kind, standing)
        return new_series(uid, derived_uid(uid, "series"), SERIES_NUMBERS[role], description, version)

    root = sr.ContainerContentItem(codes.WITHDRAWN, is_content_continuous=False)
    root.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(name, said, "CONTAINS") for name, said in ((codes.SUMMARY, words), (codes.NOTICE, NOTICE))]
    )
    earlier = [as_evidence(report)]
    notice = sr.ComprehensiveSR(
        earlier, root, is_complete=True, previous_versions=earlier, **series("withdrawal", "report", "WITHDRAWN")
    )
    rejected = [patient_and_study(report) for _ in objects]
    for header, cited in zip(rejected, objects, strict=True):
        header.update(item(**dict(zip(CITED, cited, strict=True))))
    selection = ko.KeyObjectSelection(codes.REJECTED, rejected, description=words)
    note = ko.KeyObjectSelectionDocument(rejected, selection, **series("rejection", "rejection note"))
    return [join_study(dataset, report) for dataset in (notice, note)]
