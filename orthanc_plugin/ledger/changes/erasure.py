"""What is kept of a study that is gone, and which studies are past their retention."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, delete, exists, func, select, update
from sqlalchemy.orm import Session

from orthanc_plugin.ledger import clock, trail
from orthanc_plugin.ledger.tables import (
    STANDING,
    Deletion,
    Delivery,
    Instance,
    Job,
    Outcome,
    Picture,
    Progress,
    Purpose,
    Review,
    Role,
    Source,
    State,
    StoredLook,
    Upload,
)

ECHO_KEPT_S = 3600  # A PACS that sends a study again may begin with our results.


def erase_if_gone(session: Session, study_id: str) -> None:
    if Role.SOURCE in session.scalars(select(Instance.role).where(Instance.study_id == study_id)):
        return
    jobs = session.scalars(select(Job).where(Job.study_id == study_id)).all()
    if all(job.state is State.WITHDRAWN for job in jobs):
        erase(session, [job.id for job in jobs])
        trail.record(session, "erased", None, study=study_id, jobs=[job.id for job in jobs])


def erase(session: Session, job_ids: Sequence[str]) -> None:
    reports = session.scalars(select(Job.report_uid).where(Job.id.in_(job_ids))).all()
    for table in (Source, Outcome, Picture, StoredLook):
        session.execute(delete(table).where(table.job_id.in_(job_ids)))
    session.execute(delete(Job).where(Job.id.in_(job_ids)))
    erase_reviews(session, Review.report_uid.in_(reports))


def erase_reviews(session: Session, which: ColumnElement[bool]) -> None:
    """Erases the chosen reviews, except those that a job or a deletion still needs."""
    unneeded = (~exists().where(table.report_uid == Review.report_uid) for table in (Job, Deletion))
    session.execute(delete(Review).where(which, *unneeded))


def expired(session: Session, seconds: float, study_id: str | None = None) -> Sequence[str]:
    """Returns the studies that are that old by both clocks, and of which nothing is under way or undelivered.

    One that holds only our results, because a destination has sent them back, goes sooner.
    """
    now, steady = time.time(), clock.now(session)
    refused = (Delivery.progress == Progress.REFUSED) & ~Delivery.is_enough
    owed = select(Delivery.report_uid).where((Delivery.progress == Progress.WAITING) | refused)
    is_under_way = Job.state.in_([State.OPEN, State.STALE, State.REMOVED]) | Job.is_resent | Job.report_uid.in_(owed)
    kept = select(Job.study_id).where(is_under_way | Job.received_at.between(now - seconds, now))
    held = select(Instance.study_id).group_by(Instance.study_id)
    if study_id:
        kept, held = kept.where(Job.study_id == study_id), held.where(Instance.study_id == study_id)
    held = held.where(Instance.study_id.not_in(kept))
    last_image, last_result = (
        func.max(Instance.noticed_at).filter(Instance.role == role) for role in (Role.SOURCE, Role.RESULT)
    )
    is_echo = last_image.is_(None) & (last_result < steady - min(seconds, ECHO_KEPT_S))
    return [found for found in session.scalars(held.having((last_image < steady - seconds) | is_echo)) if found]


def expire(session: Session, study_id: str, seconds: float) -> bool:
    """Forgets a study that is past its retention. Its results remain true, so no destination is told."""
    if not expired(session, seconds, study_id):
        return False
    jobs = session.scalars(select(Job).where(Job.study_id == study_id)).all()
    reports, job_ids = [job.report_uid for job in jobs if job.report_uid], [job.id for job in jobs]
    ended = Delivery.purpose != Purpose.WITHDRAWAL, Delivery.report_uid.not_in(select(Deletion.report_uid))
    session.execute(delete(Delivery).where(Delivery.report_uid.in_(reports), *ended))
    # A withdrawn object stays known, so that it is deleted if it comes back. A valid one may come back with its study.
    valid = Upload.job_id.in_([job.id for job in jobs if job.state in STANDING]), Upload.wanted
    session.execute(delete(Upload).where(Upload.uid.in_(select(Upload.uid).where(*valid))))
    session.execute(update(Instance).where(Instance.study_id == study_id).values(role=Role.EXPIRED, asked=False))
    erase(session, job_ids)
    trail.record(session, "expired", None, study=study_id, jobs=job_ids)
    return True


def to_delete(session: Session, instance_id: str | None = None) -> Sequence[str]:
    query = select(Instance.id).where(Instance.role == Role.EXPIRED)
    return session.scalars(query.where(Instance.id == instance_id) if instance_id else query).all()
