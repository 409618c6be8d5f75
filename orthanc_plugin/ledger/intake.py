"""An instance arrives, changes or goes. Each source belongs to exactly one current job at all times."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from dicom_io.stored.person import folded
from orthanc_plugin.ledger import clock, trail
from orthanc_plugin.ledger.tables import CURRENT, STANDING, Instance, Job, Outcome, Role, Source, State
from orthanc_plugin.report.results import Status
from pipelines.model.scan import Kind

REST_SECONDS = 2  # The B-scans of a deleted volume go one by one.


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
    plan: Plan | None  # A result of ours has none.
    quiet_seconds: float = 0
    user: str | None = None  # who uploaded it by HTTP
    modified_from: str | None = None


def searchable(text: str) -> str:
    """Without case, accents, or the carets of a DICOM name."""
    return " ".join(folded(text).translate(str.maketrans("^=,\0", "    ")).split())


def notice(session: Session, arrival: Arrival) -> None:
    known = session.get(Instance, arrival.id)
    instance = known or Instance(id=arrival.id)
    unchanged, resent = instance.digest == arrival.digest, instance.file_uuid != arrival.file_uuid
    asked = instance.asked
    instance.role = Role.SOURCE if arrival.plan else Role.RESULT
    instance.file_uuid, instance.digest, instance.asked = arrival.file_uuid, arrival.digest, False
    instance.uid, instance.study_id = arrival.uid, arrival.label.study_id
    instance.modified_from = arrival.modified_from or instance.modified_from
    if resent:
        instance.noticed_at = clock.now(session)
    session.add(instance)
    if not arrival.plan:
        return
    if not unchanged:
        doubt(session, arrival)
    job = next(iter(jobs_of(session, [arrival.id], CURRENT)), None)
    if job and job.report_uid and asked and arrival.plan.reason:
        keep_result(session, job, arrival.plan.reason)
    elif not job or asked or (resent and job.status in (Status.FAILED, Status.SKIPPED)):
        received_at = job.received_at if job else time.time()
        if job:
            set_aside(session, job, arrival.id, asked)
        job = place(session, arrival, arrival.plan, received_at)
    elif unchanged:
        return  # The very same file has come again.
    if resent:
        trail.record(
            session, "received", job.id, arrival.user, instance=arrival.id, calling_aet=arrival.label.calling_aet
        )
    mark_twins(session, arrival.uid)


def doubt(session: Session, arrival: Arrival) -> None:
    """The file has changed. An archive that only re-encoded it must cost no report, so each stands until compared."""
    for job in jobs_of(session, [arrival.id], STANDING):
        if job.report_uid:
            job.is_resent, job.tries, job.due_at = True, 0, time.time() + arrival.quiet_seconds
        else:
            leave(session, job, arrival.id)


def keep_result(session: Session, job: Job, why_skipped: str | None) -> None:
    """That an image would now be skipped is no evidence against the result that it has."""
    if remark(session, job, f"Its result stands, and it was not analysed again. {why_skipped}"):
        trail.record(session, "kept", job.id, report=job.report_uid)


def remark(session: Session, job: Job, words: str | None) -> bool:
    """Shows the words beside a finished job's reason, in place of any earlier ones. Returns whether that changed it."""
    before, stated = job.reason, session.get_one(Outcome, job.id).result["reason"]
    job.reason = " ".join(filter(None, (stated, words))) or None
    return job.reason != before


def jobs_of(session: Session, instance_ids: Sequence[str], states: Sequence[State]) -> Sequence[Job]:
    job_ids = select(Source.job_id).where(Source.instance_id.in_(instance_ids))
    # The state is checked here, since SQLite would rather scan that index than use the few identifiers.
    return [job for job in session.scalars(select(Job).where(Job.id.in_(job_ids))) if job.state in states]


def sources_of(session: Session, job_id: str) -> Sequence[str]:
    return session.scalars(select(Source.instance_id).where(Source.job_id == job_id)).all()


def is_unread(job: Job) -> bool:
    """Whether instances may still join it or leave it: it has not started, or it was skipped by the header alone."""
    return job.started_at is None


def set_aside(session: Session, job: Job, instance_id: str, asked: bool) -> None:
    """Takes an instance from its job to analyse it again. The file is unchanged, so finished results remain true."""
    if asked and job.state is State.DONE and not is_unread(job):
        job.state = State.SUPERSEDED  # Its other instances were asked for too.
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
        replace(session, job, [other for other in sources_of(session, job.id) if other != instance_id])


def replace(session: Session, job: Job, instance_ids: Sequence[str]) -> Job:
    """Opens a new job for an image that was corrected, or for a volume that has gained or lost a B-scan."""
    job.state = State.STALE
    now, columns = time.time(), (*Label.__annotations__, *Plan.__annotations__, "words", "received_at")
    kept = {column: getattr(job, column) for column in columns} | {"reason": None, "twin": job.twin}
    new = Job(id=uuid.uuid4().hex, state=State.OPEN, queued_at=now, size=len(instance_ids), **kept)
    new.due_at = now + REST_SECONDS * (job.size > 1)
    session.add(new)
    session.flush()
    session.add_all(Source(job_id=new.id, instance_id=instance_id) for instance_id in instance_ids)
    return new


def place(session: Session, arrival: Arrival, plan: Plan, received_at: float) -> Job:
    now = time.time()
    # A finished volume stands until the new job shows whether these B-scans are its own, or another take.
    batch = session.scalars(select(Job).where(Job.batch == plan.batch))
    job = next((job for job in batch if job.state is State.OPEN or (job.state is State.DONE and is_unread(job))), None)
    if job is None:
        job = Job(id=uuid.uuid4().hex, state=State.OPEN, received_at=received_at, queued_at=now, size=0, **asdict(plan))
        session.add(job)
    elif not is_unread(job):
        job = replace(session, job, sources_of(session, job.id))
    relabel(job, arrival.label)
    job.received_at = min(job.received_at, received_at)
    job.due_at, job.size = now + arrival.quiet_seconds, job.size + 1
    job.priority, job.forward = min(job.priority, plan.priority), job.forward or plan.forward
    session.flush()
    session.add(Source(job_id=job.id, instance_id=arrival.id))
    if plan.reason:
        job.state, job.status, job.finished_at = State.DONE, Status.SKIPPED, now
    elif job.size > 1 and not jobs_of(session, [arrival.id], [State.SUPERSEDED]):
        for earlier in jobs_of(session, sources_of(session, job.id), [State.SUPERSEDED]):
            earlier.state = State.STALE  # It analysed only a part of the volume.
    return job


def relabel(job: Job, label: Label) -> None:
    for column, value in asdict(label).items():
        setattr(job, column, value)
    job.words = searchable(f"{label.patient_id} {label.patient_name} {label.accession}")


def mark_twins(session: Session, uid: str | None) -> None:
    """Orthanc keeps both copies of an instance that is sent again under another patient, study or series."""
    holders = session.scalars(select(Instance.id).where(Instance.uid == uid)).all()
    for job in jobs_of(session, holders, CURRENT):
        if len(holders) > 1 or job.twin:
            uids = select(Instance.uid).join(Source, Source.instance_id == Instance.id).where(Source.job_id == job.id)
            doubled = select(Instance.uid).where(Instance.uid.in_(uids)).group_by(Instance.uid).having(func.count() > 1)
            job.twin = session.scalar(doubled.limit(1)) is not None
