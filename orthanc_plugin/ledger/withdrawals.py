"""Results whose source changed or went, and what is kept of a study that is gone."""

import time
from collections.abc import Sequence

from sqlalchemy import delete, exists, func, select, update
from sqlalchemy.orm import Session

from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.instances import ask_again
from orthanc_plugin.ledger.intake import jobs_of, mark_twins, release, sources_of
from orthanc_plugin.ledger.tables import (
    STANDING,
    Delivery,
    Instance,
    Job,
    Outcome,
    Picture,
    Progress,
    Purpose,
    Retraction,
    Review,
    Role,
    Source,
    State,
    Upload,
)


def forget(session: Session, instance_id: str, is_lost: bool = False) -> None:
    """Orthanc no longer holds it. The results of one that `is_lost` remain true, so no destination is told."""
    if instance := session.get(Instance, instance_id):
        if is_lost:
            reports = [job.report_uid for job in jobs_of(session, [instance_id], STANDING)]
            sent = Delivery.report_uid.in_(reports), Delivery.purpose == Purpose.RESULT
            session.execute(update(Delivery).where(*sent).values(stub=None))
        release(session, instance_id)
        session.delete(instance)
        if instance.role is Role.SOURCE and instance.study_id:
            trail.record(session, "lost" if is_lost else "deleted", None, instance=instance_id)
            mark_twins(session, instance.uid)
            erase_if_gone(session, instance.study_id)


def stale(session: Session) -> Sequence[Job]:
    return session.scalars(select(Job).where(Job.state == State.STALE).order_by(Job.number)).all()


def uploads_of(session: Session, job_id: str) -> Sequence[str]:
    return session.scalars(select(Upload.uid).where(Upload.job_id == job_id)).all()


def results_of(session: Session, instance_id: str) -> list[tuple[Job, str]]:
    """The objects that should stand beside it, each with its job."""
    done = jobs_of(session, [instance_id], [State.DONE])
    wanted = select(Upload.uid).where(Upload.wanted)
    return [(job, uid) for job in done for uid in session.scalars(wanted.where(Upload.job_id == job.id))]


def owners(session: Session, uid: str) -> list[Job]:
    """The jobs for which an object should be in Orthanc. A repeat of an analysis gives the same objects."""
    query = select(Job).join(Upload, Upload.job_id == Job.id).where(Upload.uid == uid, Upload.wanted)
    return [job for job in session.scalars(query) if job.state in STANDING]


def is_stray(session: Session, uid: str, study_id: str) -> bool:
    """Whether an object that we made has come late, or been moved to another patient or study."""
    made_here = session.scalar(select(exists().where(Upload.uid == uid)))
    return bool(made_here) and study_id not in {job.study_id for job in owners(session, uid)}


def mend(session: Session, uid: str, study_id: str) -> None:
    """After a deletion. Another worker's job may have come to want that very object meanwhile."""
    for job in owners(session, uid):
        if job.study_id == study_id:
            ask_again(session, job.id)


def mark_removed(session: Session, job_id: str) -> None:
    job = session.scalars(select(Job).where(Job.id == job_id)).one()
    job.state = State.REMOVED
    if job.report_uid:
        trail.record(session, "withdrawn", job_id, report=job.report_uid)


def removed(session: Session) -> Sequence[Job]:
    return session.scalars(select(Job).where(Job.state == State.REMOVED)).all()


def settle(session: Session) -> None:
    """A replacement may turn out to be the very same report, so destinations are told only once it is known."""
    for job in removed(session):
        sources = sources_of(session, job.id)
        if not jobs_of(session, sources, [State.OPEN]):
            job.state = State.WITHDRAWN
            if job.report_uid and not owners(session, job.report_uid):
                retract(session, job.report_uid, sources)
            if not job.status:
                erase(session, [job.id])
            erase_if_gone(session, job.study_id)


def retract(session: Session, report_uid: str, sources: Sequence[str]) -> None:
    own = select(Delivery).where(Delivery.report_uid == report_uid, Delivery.purpose != Purpose.WITHDRAWAL)
    for delivery in (deliveries := session.scalars(own).all()):
        session.delete(delivery)
        if delivery.left and delivery.stub:
            there = (other for other in deliveries if other.destination == delivery.destination and other.left)
            objects = [item["cited"] for other in there for item in other.items if "cited" in item]
            session.add(
                Delivery(
                    report_uid=report_uid,
                    destination=delivery.destination,
                    purpose=Purpose.WITHDRAWAL,
                    progress=Progress.WAITING,
                    items=[{"kind": kind, "withdraws": objects} for kind in ("SR", "KO")],
                    stub=delivery.stub,
                    due_at=time.time(),
                )
            )
            for instance_id in sources:
                session.merge(Retraction(instance_id=instance_id, report_uid=report_uid))


def erase_if_gone(session: Session, study_id: str) -> None:
    if Role.SOURCE in session.scalars(select(Instance.role).where(Instance.study_id == study_id)):
        return
    jobs = session.scalars(select(Job).where(Job.study_id == study_id)).all()
    if all(job.state is State.WITHDRAWN for job in jobs):
        erase(session, [job.id for job in jobs])
        trail.record(session, "erased", None, study=study_id, jobs=[job.id for job in jobs])


def erase(session: Session, job_ids: Sequence[str]) -> None:
    reports = session.scalars(select(Job.report_uid).where(Job.id.in_(job_ids))).all()
    for table in (Source, Outcome, Picture):
        session.execute(delete(table).where(table.job_id.in_(job_ids)))
    session.execute(delete(Job).where(Job.id.in_(job_ids)))
    of_no_job = ~exists().where(Job.report_uid == Review.report_uid)
    session.execute(delete(Review).where(Review.report_uid.in_(reports), of_no_job))


def expired(session: Session, before: float, study_id: str | None = None) -> Sequence[str]:
    """Studies whose last image arrived before then, and of which nothing is under way or undelivered."""
    refused = (Delivery.progress == Progress.REFUSED) & ~Delivery.is_enough
    owed = select(Delivery.report_uid).where((Delivery.progress == Progress.WAITING) | refused)
    busy = select(Job.study_id).where(
        Job.state.in_([State.OPEN, State.STALE, State.REMOVED]) | Job.report_uid.in_(owed)
    )
    old = select(Job.study_id).where(Job.study_id.not_in(busy)).group_by(Job.study_id)
    old = old.where(Job.study_id == study_id) if study_id else old
    return session.scalars(old.having(func.max(Job.due_at) < before)).all()


def to_delete(session: Session, instance_id: str | None = None) -> Sequence[str]:
    query = select(Instance.id).where(Instance.role == Role.EXPIRED)
    return session.scalars(query.where(Instance.id == instance_id) if instance_id else query).all()


def expire(session: Session, study_id: str, before: float) -> bool:
    """Its results remain true, so no destination is told."""
    if not expired(session, before, study_id):
        return False
    jobs = session.scalars(select(Job).where(Job.study_id == study_id)).all()
    reports, job_ids = [job.report_uid for job in jobs if job.report_uid], [job.id for job in jobs]
    session.execute(delete(Delivery).where(Delivery.report_uid.in_(reports), Delivery.purpose != Purpose.WITHDRAWAL))
    session.execute(delete(Upload).where(Upload.job_id.in_(job_ids)))
    session.execute(update(Instance).where(Instance.study_id == study_id).values(role=Role.EXPIRED, asked=False))
    erase(session, job_ids)
    trail.record(session, "expired", None, study=study_id, jobs=job_ids)
    return True
