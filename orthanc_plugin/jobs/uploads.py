"""Storing our objects in Orthanc."""

from dataclasses import dataclass

from dicom_io.files import parse
from dicom_io.write.withdrawal import Cited
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.jobs.watching.watcher import Watcher
from orthanc_plugin.ledger import uploads
from orthanc_plugin.ledger.reviewing import reviews
from orthanc_plugin.ledger.tables import Job


class Rejected(Exception):
    """Orthanc did not take a result as it was meant."""


@dataclass(frozen=True)
class Made:
    kind: str
    cited: Cited
    content: bytes

    @classmethod
    def of(cls, content: bytes) -> "Made":
        header = parse(content, header_only=True)
        return cls("PDF" if header.Modality == "DOC" else header.Modality, Cited.of(header), content)


def upload(orthanc: Orthanc, made: Made, job: Job) -> str:
    """Returns the object's identifier in Orthanc. One that is there already stays: it may have been forwarded."""
    if instance_id := orthanc.find_in(job.study_id, made.cited.instance_uid):
        return instance_id
    stored = orthanc.upload(made.content)
    if stored.get("Status") not in ("Success", "AlreadyStored"):
        raise Rejected(f"Orthanc did not store the {made.kind} ({stored.get('Status')}). Check its filters.")
    if stored["ParentStudy"] != job.study_id:
        raise Rejected(f"Orthanc filed the {made.kind} under another patient or study than its image.")
    return stored["ID"]


def store_reviews(watcher: Watcher) -> None:
    ledger = watcher.ledger
    for review in ledger.read(reviews.to_store):
        for job in ledger.read(uploads.owners, review.uid):
            watcher.confirm(job.id)
        if owners := ledger.read(uploads.owners, review.uid):
            upload(watcher.orthanc, Made.of(review.content), owners[0])
        ledger.write(reviews.mark_stored, review.number)
