"""The ledger's tables. A change here needs a migration. Times are seconds since 1970."""

import time
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, Enum, ForeignKey, Index, Integer, LargeBinary, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from pipelines.model.scan import Kind

Serial = BigInteger().with_variant(Integer, "sqlite")  # SQLite counts up only its own INTEGER
NEVER_REUSED = {"sqlite_autoincrement": True}  # A number is held across transactions, while its row may go.


class Table(DeclarativeBase):
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        bytes: LargeBinary,
        dict[str, Any]: JSON,
        list[dict[str, Any]]: JSON,
        list[str]: JSON,
        StrEnum: Enum(StrEnum, native_enum=False, length=16),
    }


class Role(StrEnum):
    SOURCE = "source"  # anything that gets an outcome
    RESULT = "result"  # an object that we made
    EARLIER = "earlier"  # there before we attached, and left alone
    EXPIRED = "expired"  # past its retention, and about to be deleted


class State(StrEnum):
    OPEN = "open"
    DONE = "done"
    SUPERSEDED = "superseded"  # analysed again; the results stay beside the newer ones
    STALE = "stale"  # a source changed or went, and the results are still in Orthanc
    REMOVED = "removed"  # they have left Orthanc, and the destinations are yet to be told
    WITHDRAWN = "withdrawn"


CURRENT = (State.OPEN, State.DONE)
STANDING = (*CURRENT, State.SUPERSEDED)


class Instance(Table):
    """What Orthanc holds, by its own identifiers."""

    __tablename__ = "instances"

    id: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[Role] = mapped_column(index=True)
    file_uuid: Mapped[str | None]  # changes with each resend
    digest: Mapped[str | None]  # changes only with the content
    uid: Mapped[str | None] = mapped_column(index=True)
    study_id: Mapped[str | None] = mapped_column(index=True)
    asked: Mapped[bool] = mapped_column(default=False, index=True)  # to be analysed, even if it already was
    backfill: Mapped[bool] = mapped_column(default=False)
    forward: Mapped[bool] = mapped_column(default=True)
    noticed_at: Mapped[float | None]  # by the steady clock
    modified_from: Mapped[str | None] = mapped_column(index=True)  # the instance that Orthanc made it from


class Job(Table):
    """One image, one volume, or the instances of a series that are skipped for one reason."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index("ix_jobs_queue", "state", "priority", "due_at"),
        Index("ix_jobs_tally", "state", "status", "pipeline", "size"),
        Index("ix_jobs_by_date", "state", "study_date", "number"),
        Index("ix_jobs_by_severity", "state", "severity", "study_date", "number"),
        Index("ix_jobs_rates", "state", "device", "model", "month", "status", "positive", "verdict"),
    )

    number: Mapped[int] = mapped_column(Serial, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    state: Mapped[State]
    batch: Mapped[str] = mapped_column(index=True)  # what its instances have in common
    size: Mapped[int] = mapped_column(default=0)
    rule: Mapped[str | None]
    vouched: Mapped[Kind | None]
    priority: Mapped[int]
    forward: Mapped[bool]
    twin: Mapped[bool] = mapped_column(default=False, index=True)  # a source's UID stands elsewhere too
    is_resent: Mapped[bool] = mapped_column(default=False, index=True)  # its new files are yet to be compared
    is_deleted: Mapped[bool] = mapped_column(default=False)  # it ended by a deletion, and not by a correction

    received_at: Mapped[float]  # when its image first came
    queued_at: Mapped[float]
    due_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None] = mapped_column(index=True)
    worker: Mapped[str | None]
    tries: Mapped[int] = mapped_column(default=0)

    status: Mapped[str | None]
    reason: Mapped[str | None]
    pipeline: Mapped[str | None]
    report_uid: Mapped[str | None] = mapped_column(index=True)
    model: Mapped[str | None]
    eye: Mapped[str | None]
    urgency: Mapped[int | None]  # the rank of its triage level; None keeps it off the worklist
    severity: Mapped[float | None]  # orders the worklist
    positive: Mapped[bool | None]
    score: Mapped[float | None]  # This is the retinopathy score.
    verdict: Mapped[str | None]  # This is the last review's.
    verdict_reason: Mapped[str | None]

    study_id: Mapped[str] = mapped_column(index=True)
    study_uid: Mapped[str]
    series_uid: Mapped[str]
    study_date: Mapped[str] = mapped_column(index=True)  # YYYYMMDD; the day of arrival where none is stated
    month: Mapped[str]  # YYYY-MM
    patient: Mapped[str | None] = mapped_column(index=True)  # the same at each visit; None if that is not safe
    birth_date: Mapped[str]
    patient_id: Mapped[str]
    patient_name: Mapped[str]
    accession: Mapped[str]
    words: Mapped[str]  # This holds the last three columns as they are searched.
    description: Mapped[str]
    device: Mapped[str]
    calling_aet: Mapped[str]


class Source(Table):
    __tablename__ = "sources"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    instance_id: Mapped[str] = mapped_column(primary_key=True, index=True)


class Outcome(Table):
    __tablename__ = "outcomes"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    result: Mapped[dict[str, Any]]  # as in result.json


class Picture(Table):
    """The image with its lesions ringed, as JPEG."""

    __tablename__ = "pictures"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    content: Mapped[bytes]


class StoredLook(Table):
    """What a job's image looked like. Where both columns are None, that is yet to be read from its report."""

    __tablename__ = "looks"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    pixel_digest: Mapped[str | None] = mapped_column(index=True)
    look: Mapped[str | None]  # a `Look`, as JSON


class Review(Table):
    """A clinician's verdict. It belongs to a report and not to a job, since a repeat gives the same report."""

    __tablename__ = "reviews"
    __table_args__ = NEVER_REUSED

    number: Mapped[int] = mapped_column(Serial, primary_key=True)
    uid: Mapped[str]
    report_uid: Mapped[str] = mapped_column(index=True)
    at: Mapped[float]
    reviewer: Mapped[str]
    verdict: Mapped[str]
    reason: Mapped[str | None]
    comment: Mapped[str]
    content: Mapped[bytes]  # This is the review's SR file.
    is_stored: Mapped[bool] = mapped_column(default=False, index=True)  # Its SR is in Orthanc.


class LastVerdict(Table):
    """The latest review of an image. It names no patient, so it outlasts the study, which a PACS may send again."""

    __tablename__ = "last_verdicts"

    image: Mapped[str] = mapped_column(primary_key=True)  # a digest of the study and the SOP Instance UID
    review_uid: Mapped[str]
    report_uid: Mapped[str]
    at: Mapped[float]
    reviewer: Mapped[str]
    verdict: Mapped[str]
    reason: Mapped[str | None]
    eye: Mapped[str | None]
    findings: Mapped[str | None]  # These are counts and areas, or None where they are not known.


class Upload(Table):
    """An object that a job stored, or was about to store. It outlasts the job, so that a late copy is known."""

    __tablename__ = "uploads"

    uid: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(primary_key=True, index=True)
    wanted: Mapped[bool] = mapped_column(default=True)  # false once a later try of the job gave other objects


class Purpose(StrEnum):
    RESULT = "result"
    REVIEW = "review"
    WITHDRAWAL = "withdrawal"


class Progress(StrEnum):
    HELD = "held"  # until a reviewer accepts it
    WITHHELD = "withheld"  # it was rejected, or superseded, instead
    WAITING = "waiting"
    SENT = "sent"
    REFUSED = "refused"  # in whole or in part
    DISMISSED = "dismissed"  # an administrator gave it up


class Delivery(Table):
    """What one destination is to get of one report."""

    __tablename__ = "deliveries"
    __table_args__ = (Index("ix_deliveries_queue", "destination", "progress", "due_at"), NEVER_REUSED)

    number: Mapped[int] = mapped_column(Serial, primary_key=True)
    report_uid: Mapped[str] = mapped_column(index=True)
    destination: Mapped[str]
    purpose: Mapped[Purpose]
    progress: Mapped[Progress]
    items: Mapped[list[dict[str, Any]]]
    stub: Mapped[bytes | None]  # the report's patient and study, for a withdrawal
    was_dispatched: Mapped[bool] = mapped_column("left", default=False)  # Some of it may have reached the destination.
    needs_acceptance: Mapped[bool] = mapped_column(default=False)
    is_enough: Mapped[bool] = mapped_column(default=False)  # all has arrived but a SEG or a rejection note
    tries: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[float]
    reason: Mapped[str | None]

    def try_again(self) -> None:
        self.items = [item if item.get("sent") else item | {"sent": None} for item in self.items]
        self.progress, self.tries, self.due_at = Progress.WAITING, 0, time.time()


class Retraction(Table):
    """A report that a destination was told to disregard, and an instance that it was of."""

    __tablename__ = "retractions"

    instance_id: Mapped[str] = mapped_column(primary_key=True)
    report_uid: Mapped[str] = mapped_column(primary_key=True)


class Deletion(Table):
    """A report that stands at a destination, though its image was deleted here. For a time it can be withdrawn."""

    __tablename__ = "deletions"

    report_uid: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str]
    at: Mapped[float] = mapped_column(index=True)
    noticed_at: Mapped[float]  # by the steady clock
    instance_ids: Mapped[list[str]]
    source_uids: Mapped[list[str]]
    look: Mapped[str | None]

    # These are copied from its job.
    pipeline: Mapped[str | None]
    eye: Mapped[str | None]
    study_id: Mapped[str]
    study_date: Mapped[str]
    patient_id: Mapped[str]
    patient_name: Mapped[str]
    accession: Mapped[str]
    words: Mapped[str]


class Clue(Table):
    """What a deleted image is known by if it turns up again: an instance's identifier, its UID, or its pixel digest."""

    __tablename__ = "clues"

    clue: Mapped[str] = mapped_column(primary_key=True)
    report_uid: Mapped[str] = mapped_column(ForeignKey("deletions.report_uid"), primary_key=True, index=True)


class RejectedImage(Table):
    """An image that an IOCM rejection note in Orthanc rejects."""

    __tablename__ = "rejected_images"

    note_id: Mapped[str] = mapped_column(primary_key=True)
    uid: Mapped[str] = mapped_column(primary_key=True, index=True)
    study_id: Mapped[str]
    title: Mapped[str]


class Worker(Table):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str]
    provider: Mapped[str]
    version: Mapped[str]
    settings: Mapped[str]  # a digest of those that all workers should share
    trouble: Mapped[str | None]
    # These are by the database's clock, since the hosts' clocks may differ.
    joined_at: Mapped[float]
    alive_until: Mapped[float]


class Event(Table):
    """The audit trail. It holds only opaque identifiers, so it outlasts the studies."""

    __tablename__ = "events"

    number: Mapped[int] = mapped_column(Serial, primary_key=True, autoincrement=False)
    at: Mapped[str]  # ISO 8601, in UTC
    action: Mapped[str] = mapped_column(index=True)
    job_id: Mapped[str | None] = mapped_column(index=True)
    actor: Mapped[str | None]
    details: Mapped[dict[str, Any]]
    hash: Mapped[str]


class Actor(Table):
    """The name behind an event's actor."""

    __tablename__ = "actors"

    id: Mapped[str] = mapped_column(primary_key=True)  # a digest of the other two
    name: Mapped[str] = mapped_column(unique=True)
    salt: Mapped[str]


class Cursor(Table):
    """How far Orthanc's change log has been read, and where the steady clock stands."""

    __tablename__ = "cursors"

    name: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(BigInteger)
