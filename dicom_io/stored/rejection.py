"""An IHE IOCM rejection note from another system."""

from typing import NamedTuple

from pydicom import Dataset

from dicom_io.header import codes_in, items_in, text

# These are DCM's. The fourth title, Data Retention Policy Expired, says nothing against the images.
TITLES = {
    "113001": "Rejected for Quality Reasons",
    "113037": "Rejected for Patient Safety Reasons",
    "113038": "Incorrect Modality Worklist Entry",
}


class Rejection(NamedTuple):
    title: str
    uids: list[str]


def rejection_in(key_objects: Dataset) -> Rejection | None:
    """Returns what the note rejects, or None for any other selection of key objects."""
    names = codes_in(key_objects, "ConceptNameCodeSequence")
    title = next((TITLES.get(name.value) for name in names if name.scheme_designator == "DCM"), None)
    studies = items_in(key_objects, "CurrentRequestedProcedureEvidenceSequence")
    holders = [series for study in studies for series in items_in(study, "ReferencedSeriesSequence")]
    holders += items_in(key_objects, "ContentSequence")
    cited = (reference for holder in holders for reference in items_in(holder, "ReferencedSOPSequence"))
    return (
        Rejection(title, sorted({text(reference, "ReferencedSOPInstanceUID") for reference in cited}))
        if title
        else None
    )
