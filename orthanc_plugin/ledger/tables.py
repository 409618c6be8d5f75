"""The ledger's tables. A change here needs a migration."""

from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, Enum, ForeignKey, String
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Table(DeclarativeBase):
    pass


class Role(StrEnum):
    IMAGE = "image"  # anything that is a job by itself
    B_SCAN = "b_scan"  # waits for the rest of its series
    RESULT = "result"  # ours


class State(StrEnum):
    OPEN = "open"
    DONE = "done"
    STALE = "stale"  # a source changed or went, and the results are still in Orthanc
    WITHDRAWN = "withdrawn"


class Job(Table):
    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    state: Mapped[State] = mapped_column(Enum(State, native_enum=False, length=16), index=True)
    created_at: Mapped[float]  # seconds since 1970, as are all times here
    finished_at: Mapped[float | None]


class Instance(Table):
    """What Orthanc holds, by its own identifiers."""

    __tablename__ = "instances"

    id: Mapped[str] = mapped_column(String(44), primary_key=True)
    file_uuid: Mapped[str] = mapped_column(String(36))  # changes with each resend
    series_id: Mapped[str] = mapped_column(String(44), index=True)
    role: Mapped[Role] = mapped_column(Enum(Role, native_enum=False, length=16))
    noticed_at: Mapped[float]
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"), index=True)


class Outcome(Table):
    """Of one image or volume. A series of B-scans can hold several."""

    __tablename__ = "outcomes"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str] = mapped_column(String(16))
    result: Mapped[dict[str, Any]] = mapped_column(JSON)  # as in result.json


class Upload(Table):
    """An object that a job stored, or was about to store, in Orthanc."""

    __tablename__ = "uploads"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    sop_instance_uid: Mapped[str] = mapped_column(String(64), primary_key=True, index=True)


class Cursor(Table):
    """How far Orthanc's change log has been read."""

    __tablename__ = "cursors"

    name: Mapped[str] = mapped_column(String(32), primary_key=True)
    position: Mapped[int]
