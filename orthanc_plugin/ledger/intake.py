"""An instance arrives, changes or goes. Each source belongs to exactly one current job at all times."""

import time
import unicodedata
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.tables import CURRENT, STANDING, Instance, Job, Role, Source, State
from orthanc_plugin.results import Status
from pipelines.types import Kind

REST_SECONDS = 2  # the B-scans of a deleted volume go one by one


@dataclass(frozen=True)
class Label:
    """What the status page shows of a job's images. These are columns of `Job`."""

    study_id: str
    study_uid: str
    series_uid: str
    study_date: str
    month: str
    patient: str | None
    birth_date: str
    patient_id: str
    patient_name: str
    accession: str
    description: str
    device: str
    calling_aet: str


@dataclass(frozen=True)
class Plan:
    """What the rules and the header say is to be done. These too are columns of `Job`."""

    batch: str
    rule: str | None
    vouched: Kind | None
    priority: int
    forward: bool
    reason: str | None  # why it is skipped unread


@dataclass(frozen=True)
class Arrival:
    id: str
    file_uuid: str
    digest: str
    uid: str
    label: Label
    plan: Plan | None  # None for a result of ours
    quiet_seconds: float = 0
    user: str | None = None  # who uploaded it by HTTP


def searchable(text: str) -> str:
    """Without case, accents, or the carets of a DICOM name."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return " ".join(plain.translate(str.maketrans("^=,\0", "    ")).split())


def notice(session: Session, arrival: Arrival) -> None:
    known = session.get(Instance, arrival.id)
    instance = known or Instance(id=arrival.id)
    same, resent, asked = instance.digest == arrival.digest, instance.file_uuid != arrival.file_uuid, instance.asked
    instance.role = Role.SOURCE if arrival.plan else Role.RESULT
    instance.file_uuid, instance.digest, instance.asked = arrival.file_uuid, arrival.digest, False
    instance.uid, instance.study_id = arrival.uid, arrival.label.study_id
    session.add(instance)
    if not arrival.plan:
        return
    job = next(iter(jobs_of(session, [arrival.id], CURRENT)), None)
    if not same:
        release(session, arrival.id)
    elif job and (asked or (resent and job.status in (Status.FAILED, Status.SKIPPED))):
        set_aside(session, job, arrival.id, asked)
    elif job:
        return  # the very same file again
    job = place(session, arrival, arrival.plan, late=not same)
    if resent:
        trail.record(
            session, "received", job.id, arrival.user, instance=arrival.id, calling_aet=arrival.label.calling_aet
        )
    mark_twins(session, arrival.uid)


def jobs_of(session: Session, instance_ids: Sequence[str], states: Sequence[State]) -> Sequence[Job]:
    own = select(Source.job_id).where(Source.instance_id.in_(instance_ids))
    # The state is checked here, since SQLite would rather scan that index than use the few identifiers.
    return [job for job in session.scalars(select(Job).where(Job.id.in_(own))) if job.state in states]


def sources_of(session: Session, job_id: str) -> Sequence[str]:
    return session.scalars(select(Source.instance_id).where(Source.job_id == job_id)).all()


def is_unread(job: Job) -> bool:
    """Whether instances may still join it or leave it: it has not started, or it was skipped by the header alone."""
    return job.started_at is None


def set_aside(session: Session, job: Job, instance_id: str, asked: bool) -> None:
    """The file is unchanged, so a finished job's results remain true of it."""
    if asked and job.state is State.DONE and not is_unread(job):
        job.state = State.SUPERSEDED  # its other instances were asked for too
    else:
        leave(session, job, instance_id)


def release(session: Session, instance_id: str) -> None:
    for job in jobs_of(session, [instance_id], STANDING):
        leave(session, job, instance_id)


def leave(session: Session, job: Job, instance_id: str) -> None:
    if is_unread(job):
        session.execute(delete(Source).where(Source.job_id == job.id, Source.instance_id == instance_id))
        job.size -= 1
        if not job.size:
            session.delete(job)
    elif job.state is State.SUPERSEDED or job.size == 1:
        job.state = State.STALE
    else:
        replace(session, job, [own for own in sources_of(session, job.id) if own != instance_id])


def replace(session: Session, job: Job, instance_ids: Sequence[str]) -> Job:
    """A new job for a volume that has gained or lost a B-scan."""
    job.state = State.STALE
    now, columns = time.time(), (*Label.__annotations__, *Plan.__annotations__, "words")
    kept = {column: getattr(job, column) for column in columns} | {"reason": None, "twin": job.twin}
    new = Job(id=uuid.uuid4().hex, state=State.OPEN, received_at=now, size=len(instance_ids), **kept)
    new.due_at = now + REST_SECONDS
    session.add(new)
    session.flush()
    session.add_all(Source(job_id=new.id, instance_id=instance_id) for instance_id in instance_ids)
    return new


def place(session: Session, arrival: Arrival, plan: Plan, late: bool) -> Job:
    now, label = time.time(), arrival.label
    # A finished volume stands until the new job shows whether these B-scans are its own, or another take.
    batch = session.scalars(select(Job).where(Job.batch == plan.batch))
    job = next((job for job in batch if job.state is State.OPEN or (job.state is State.DONE and is_unread(job))), None)
    if job is None:
        session.add(job := Job(id=uuid.uuid4().hex, state=State.OPEN, received_at=now, size=0, **asdict(plan)))
    elif not is_unread(job):
        job = replace(session, job, sources_of(session, job.id))
    for column, value in asdict(label).items():
        setattr(job, column, value)
    job.words = searchable(f"{label.patient_id} {label.patient_name} {label.accession}")
    job.due_at, job.size = now + arrival.quiet_seconds, job.size + 1
    job.priority, job.forward = min(job.priority, plan.priority), job.forward or plan.forward
    session.flush()
    session.add(Source(job_id=job.id, instance_id=arrival.id))
    if plan.reason:
        job.state, job.status, job.finished_at = State.DONE, Status.SKIPPED, now
    if plan.reason or (late and job.size > 1):  # earlier analyses are of an image now ruled out, or of part of a volume
        for earlier in jobs_of(
            session, [arrival.id] if plan.reason else sources_of(session, job.id), [State.SUPERSEDED]
        ):
            earlier.state = State.STALE
    return job


def mark_twins(session: Session, uid: str | None) -> None:
    """Orthanc keeps both copies of an instance that is sent again under another patient, study or series."""
    holders = session.scalars(select(Instance.id).where(Instance.uid == uid)).all()
    for job in jobs_of(session, holders, CURRENT):
        if len(holders) > 1 or job.twin:
            uids = select(Instance.uid).join(Source, Source.instance_id == Instance.id).where(Source.job_id == job.id)
            doubled = select(Instance.uid).where(Instance.uid.in_(uids)).group_by(Instance.uid).having(func.count() > 1)
            job.twin = session.scalar(doubled.limit(1)) is not None
