"""A job from its start to its outcome."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from dicom_io.stored.look import Look
from dicom_io.write.origin import History
from orthanc_plugin.ledger import looks, trail
from orthanc_plugin.ledger.changes import deletions
from orthanc_plugin.ledger.changes.erasure import erase
from orthanc_plugin.ledger.intake import jobs_of, keep_result, sources_of
from orthanc_plugin.ledger.reviewing import reviews, verdicts
from orthanc_plugin.ledger.tables import (
    Delivery,
    Instance,
    Job,
    Outcome,
    Picture,
    Progress,
    Purpose,
    Retraction,
    State,
    StoredLook,
    Upload,
)
from orthanc_plugin.report.ranking import rank_of
from orthanc_plugin.report.results import Result, Status

MOST_TRIES = 3


@dataclass(frozen=True)
class Task:
    job: Job
    sources: Sequence[str]
    history: History


@dataclass(frozen=True)
class Ending:
    result: Result
    report_uid: str | None = None
    digest: str | None = None  # This is the report's digest.
    objects: Sequence[str] = ()
    report: bytes = b""
    picture: bytes | None = None
    look: Look | None = None
    deliveries: Sequence[Delivery] = ()


def by_id(session: Session, job_id: str) -> Job | None:
    return session.scalar(select(Job).where(Job.id == job_id))


def due(session: Session, limit: int) -> dict[str, int]:
    """Returns the identifiers of the next jobs, with their priorities."""
    query = select(Job.id, Job.priority).where(Job.state == State.OPEN, Job.due_at <= time.time())
    return dict(session.execute(query.order_by(Job.priority, Job.due_at).limit(limit)).all())


def start(session: Session, job_id: str, worker: str) -> Task | None:
    job = by_id(session, job_id)
    if job is None or job.state is not State.OPEN or job.due_at > time.time():
        return None
    sources = sources_of(session, job_id)
    earlier = earlier_reports(session, sources)
    if any(other.is_resent for other in earlier):  # It is not yet known which of them stand.
        return None
    job.worker, job.started_at = worker, time.time()
    standing = list(dict.fromkeys(str(other.report_uid) for other in earlier))
    retracted = session.scalars(select(Retraction.report_uid).where(Retraction.instance_id.in_(sources)).distinct())
    return Task(job, sources, History(standing, list(retracted)))


def earlier_reports(session: Session, sources: Sequence[str]) -> list[Job]:
    """The superseded jobs of these instances that have a report, the oldest first."""
    superseded = jobs_of(session, sources, [State.SUPERSEDED])
    return sorted((job for job in superseded if job.report_uid), key=lambda job: job.number)


def held_by(session: Session, job_id: str, worker: str) -> Job | None:
    """A worker that was taken for dead, and is not, must leave the job to the one that took it over."""
    job = by_id(session, job_id)
    return job if job and job.state is State.OPEN and job.worker == worker else None


def count_try(session: Session, job_id: str, worker: str, cause: str) -> Job | None:
    """Counts a failed try. Returns the job if that was its last; until then, it goes to the back of the queue."""
    if not (job := held_by(session, job_id, worker)):
        return None
    job.tries, job.due_at, job.reason = job.tries + 1, time.time(), cause
    if job.tries >= MOST_TRIES:
        return job
    job.worker = None
    return None


def expect_uploads(session: Session, job_id: str, worker: str, uids: Sequence[str]) -> Sequence[str] | None:
    """Gives the objects of earlier tries that are no longer wanted, or None if the job has ended or moved."""
    if not held_by(session, job_id, worker):
        return None
    session.execute(update(Upload).where(Upload.job_id == job_id).values(wanted=False))
    for uid in uids:
        session.merge(Upload(uid=uid, job_id=job_id, wanted=True))
    return session.scalars(select(Upload.uid).where(Upload.job_id == job_id, ~Upload.wanted)).all()


def finish(session: Session, job_id: str, worker: str, ending: Ending) -> bool:
    if not (job := held_by(session, job_id, worker)):
        return False
    result, sources = ending.result, sources_of(session, job_id)
    earlier = earlier_reports(session, sources)
    if result.status is Status.SKIPPED and earlier and set(sources_of(session, earlier[-1].id)) == set(sources):
        erase(session, [job_id])
        earlier[-1].state = State.DONE
        keep_result(session, earlier[-1], result.reason)
        return True
    job.state, job.finished_at, job.report_uid = State.DONE, time.time(), ending.report_uid
    job.status, job.reason, job.pipeline = result.status, result.reason, result.pipeline
    job.model, job.eye = result.model, result.laterality
    job.score = result.findings.patient_score()
    if rank := rank_of(result):
        job.urgency, job.severity, job.positive = rank
    session.add(Outcome(job_id=job_id, result=result.model_dump(mode="json")))
    if ending.picture:
        session.add(Picture(job_id=job_id, content=ending.picture))
    shaping = result.model_dump(mode="json", include={"status", "version", "provider", "model", "models", "thresholds"})
    made: dict[str, Any] = {"report": job.report_uid, "digest": ending.digest, "objects": list(ending.objects)}
    trail.record(session, "analysed", job_id, worker=worker, **made, **shaping)
    if job.report_uid:
        replaced = [other.report_uid for other in earlier if other.report_uid != job.report_uid]
        held = Delivery.report_uid.in_(replaced), Delivery.progress == Progress.HELD
        session.execute(update(Delivery).where(*held).values(progress=Progress.WITHHELD))
        session.add(stored := StoredLook(job_id=job_id))
        if ending.look:  # Results that release 0.1.0 saved, and did not get to store, have none.
            looks.save(session, {job_id: ending.look})
        verdicts.carry_over(session, job, ending.report)
        plan_deliveries(session, job.report_uid, ending.deliveries)
        reviews.apply(session, job)
        deletions.reconsider(session, [*sources, stored.pixel_digest], job)
    return True


def plan_deliveries(session: Session, report_uid: str, planned: Sequence[Delivery]) -> None:
    """A destination that has the report does not get it again: it may route images back to us, and so on for ever."""
    was_deleted = deletions.revoke(session, report_uid)
    served = session.scalars(select(Delivery).filter_by(report_uid=report_uid, purpose=Purpose.RESULT)).all()
    for delivery in served:
        if delivery.progress is Progress.REFUSED or (was_deleted and delivery.progress is Progress.DISMISSED):
            delivery.try_again()
    is_rejected = any(review.verdict == "rejected" for review in reviews.of_report(session, report_uid)[-1:])
    for delivery in planned:
        if delivery.destination not in {other.destination for other in served}:
            delivery.needs_acceptance = bool(delivery.needs_acceptance or is_rejected)
            session.add(delivery)


def result_of(session: Session, instance_id: str, file_uuid: str) -> Result | None:
    """Returns the result of the job that read this very file, or None until that job is done."""
    instance = session.get(Instance, instance_id)
    if not (instance and instance.file_uuid == file_uuid and (done := jobs_of(session, [instance_id], [State.DONE]))):
        return None
    if done[0].is_resent:
        return None
    outcome = session.get(Outcome, done[0].id)
    return Result.model_validate(outcome.result) if outcome else Result(status=Status.SKIPPED, reason=done[0].reason)
