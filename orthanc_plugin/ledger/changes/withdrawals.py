"""Results whose source changed or went. They leave Orthanc, and only a correction is told to their destinations."""

from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.changes import deletions
from orthanc_plugin.ledger.changes.erasure import erase, erase_if_gone, erase_reviews
from orthanc_plugin.ledger.changes.retractions import retract
from orthanc_plugin.ledger.intake import jobs_of, mark_twins, release, sources_of
from orthanc_plugin.ledger.tables import CURRENT, STANDING, Instance, Job, RejectedImage, Review, Role, State
from orthanc_plugin.ledger.uploads import owners


def forget(session: Session, instance_id: str, is_lost: bool = False) -> None:
    """Notes that Orthanc no longer holds an instance. It `is_lost` if nobody deleted it, as after a restore."""
    if not (instance := session.get(Instance, instance_id)):
        return
    for job in jobs_of(session, [instance_id], STANDING):
        job.is_deleted = bool(job.report_uid)
    release(session, instance_id)
    session.delete(instance)
    session.execute(delete(RejectedImage).where(RejectedImage.note_id == instance_id))
    if instance.role is Role.SOURCE and instance.study_id:
        trail.record(session, "lost" if is_lost else "deleted", None, instance=instance_id)
        mark_twins(session, instance.uid)
        erase_if_gone(session, instance.study_id)
    else:  # It may be a review that was recovered, and whose image never came.
        erase_reviews(session, Review.uid == instance.uid)


def stale(session: Session) -> Sequence[Job]:
    return session.scalars(select(Job).where(Job.state == State.STALE).order_by(Job.number)).all()


def mark_removed(session: Session, job_id: str) -> None:
    job = session.scalars(select(Job).where(Job.id == job_id)).one()
    job.state, job.is_resent = State.REMOVED, False
    if job.report_uid and not job.is_deleted:
        trail.record(session, "withdrawn", job_id, report=job.report_uid)


def removed(session: Session) -> Sequence[Job]:
    return session.scalars(select(Job).where(Job.state == State.REMOVED)).all()


def settle(session: Session) -> None:
    """A replacement may turn out to be the very same report, so destinations are told only once it is known."""
    for job in removed(session):
        sources = sources_of(session, job.id)
        if jobs_of(session, sources, [State.OPEN]):
            continue
        job.state, is_plain_deletion = State.WITHDRAWN, job.is_deleted
        if job.report_uid and not owners(session, job.report_uid):
            if job.is_deleted:
                is_plain_deletion = deletions.keep(session, job)
            else:
                retract(session, job.report_uid, sources)
        if not job.status or (is_plain_deletion and not jobs_of(session, sources, CURRENT)):
            erase(session, [job.id])
        erase_if_gone(session, job.study_id)
