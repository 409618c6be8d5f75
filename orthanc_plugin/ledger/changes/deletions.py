"""Staff delete studies to make room, so a deletion tells no destination. It is kept in case it was a correction."""

import time
from collections.abc import Iterable, Sequence

from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session

from dicom_io.stored.look import Likeness, Look
from orthanc_plugin.ledger import clock, looks, trail
from orthanc_plugin.ledger.changes.erasure import erase_reviews
from orthanc_plugin.ledger.changes.retractions import forwarded, retract
from orthanc_plugin.ledger.intake import jobs_of, replace, searchable, sources_of
from orthanc_plugin.ledger.tables import (
    Clue,
    Deletion,
    Delivery,
    Instance,
    Job,
    Outcome,
    Progress,
    Purpose,
    RejectedImage,
    Review,
    State,
    StoredLook,
)

KEPT_DAYS = 14
AS_IN_ITS_JOB = ("pipeline", "eye", "study_id", "study_date", "patient_id", "patient_name", "accession", "words")
ORTHANCS_UIDS = "1.2.276.0.7230010.3.1.4."  # This is DCMTK's root for instances.


def keep(session: Session, job: Job) -> bool:
    """Notes a deleted image's report. Returns False, and withdraws it, if the deletion was evidently a correction."""
    look = looks.of_job(session, job.id) or looks.without_pixels(job)
    deletion = Deletion(report_uid=job.report_uid, job_id=job.id, at=time.time(), noticed_at=clock.now(session))
    deletion.instance_ids, deletion.look = list(sources_of(session, job.id)), look.model_dump_json()
    deletion.source_uids = source_uids_of(session, job)
    for column in AS_IN_ITS_JOB:
        setattr(deletion, column, getattr(job, column))
    deletion = session.merge(deletion)
    session.flush()
    for clue in filter(None, {*deletion.instance_ids, *deletion.source_uids, look.pixel_digest}):
        session.merge(Clue(clue=clue, report_uid=deletion.report_uid))

    later = [*jobs_of(session, deletion.instance_ids, [State.DONE])]
    if look.pixel_digest:
        alike = select(Job).join(StoredLook).where(StoredLook.pixel_digest == look.pixel_digest)
        later += session.scalars(alike.where(Job.number > job.number))
    if was_moved(session, deletion) or any(corrects(session, other, deletion) for other in later):
        withdraw(session, deletion.report_uid)
        return False
    trail.record(session, "removed", job.id, report=job.report_uid)
    if not drop_unsent(session, deletion.report_uid):
        end(session, deletion.report_uid)
    return True


def source_uids_of(session: Session, job: Job) -> list[str]:
    return list(session.get_one(Outcome, job.id).result["source_uids"])


def drop_unsent(session: Session, report_uid: str) -> bool:
    """Drops what was not sent. Returns whether a destination is owed a verdict, or can be told of a withdrawal."""
    deliveries = session.scalars(select(Delivery).where(forwarded(report_uid))).all()
    results = (delivery for delivery in deliveries if delivery.purpose is Purpose.RESULT)
    reached = {result.destination for result in results if result.was_dispatched}
    for delivery in deliveries:
        if delivery.destination not in reached:
            session.delete(delivery)
        elif delivery.purpose is Purpose.RESULT and delivery.progress is not Progress.SENT:
            delivery.progress = Progress.DISMISSED  # The rest of its objects have left Orthanc.
    standing = (delivery for delivery in deliveries if delivery.destination in reached)
    return any(delivery.stub or delivery.progress is Progress.WAITING for delivery in standing)


def was_moved(session: Session, deletion: Deletion) -> bool:
    """Whether Orthanc modified the image, or holds it under another patient or study, or a note rejects it."""
    ids, uids = deletion.instance_ids, deletion.source_uids
    signs = (
        exists().where(Instance.modified_from.in_(ids)),
        exists().where(Instance.uid.in_(uids), Instance.id.not_in(ids)),
        exists().where(RejectedImage.uid.in_(uids), RejectedImage.study_id == deletion.study_id),
    )
    return any(session.scalar(select(sign)) for sign in signs)


def corrects(session: Session, job: Job, deletion: Deletion) -> bool:
    """Whether a job's image is the deleted one under another patient or eye, or has taken its place."""
    if not (job.state is State.DONE and deletion.look and (look := looks.of_job(session, job.id))):
        return False
    earlier = Look.model_validate_json(deletion.look)
    if set(sources_of(session, job.id)) >= set(deletion.instance_ids):
        return look.likeness_to(earlier) is Likeness.OTHER
    is_for_research = not job.forward or look.person.is_anonymised > earlier.person.is_anonymised
    if look.pixel_digest != earlier.pixel_digest or look.is_blank or is_for_research:
        return False
    # Orthanc's merge and split do not say what they copied, but the copy's UID is of its making.
    is_copy = job.study_id != deletion.study_id and source_uids_of(session, job)[0].startswith(ORTHANCS_UIDS)
    return is_copy or look.relabels(earlier)


def reconsider(session: Session, clues: Iterable[str | None], job: Job | None = None) -> None:
    """Withdraws the deleted results that an instance which has just come, or a job's look, shows to be corrected."""
    known_by = select(Clue.report_uid).where(Clue.clue.in_(list(filter(None, clues))))
    for deletion in session.scalars(select(Deletion).where(Deletion.report_uid.in_(known_by))).all():
        if corrects(session, job, deletion) if job else was_moved(session, deletion):
            withdraw(session, deletion.report_uid)


def withdraw(session: Session, report_uid: str, user: str | None = None) -> int:
    """Returns how many results were withdrawn: one, or none if the deletion has ended meanwhile."""
    if not (deletion := session.get(Deletion, report_uid)):
        return 0
    for job in jobs_of(session, deletion.instance_ids, [State.OPEN]):
        if job.started_at:  # Its image has come back, and it would give the withdrawn report again.
            replace(session, job, sources_of(session, job.id))
    trail.record(session, "withdrawn", deletion.job_id, user, report=report_uid)
    retract(session, report_uid, deletion.instance_ids)
    end(session, report_uid)
    return 1


def revoke(session: Session, report_uid: str) -> bool:
    """Ends a deletion whose report a job has given again, keeping deliveries and reviews. False means none existed."""
    session.execute(delete(Clue).where(Clue.report_uid == report_uid))
    return session.scalar(delete(Deletion).filter_by(report_uid=report_uid).returning(Deletion.job_id)) is not None


def end(session: Session, report_uid: str) -> None:
    """Erases all that names the patient, but a withdrawal that a destination is owed."""
    revoke(session, report_uid)
    session.execute(delete(Delivery).where(forwarded(report_uid)))
    erase_reviews(session, Review.report_uid == report_uid)


def erase_now(session: Session, report_uid: str, user: str | None) -> int:
    """Returns how many deletions were erased: one, or none if it has ended meanwhile."""
    if not (deletion := session.get(Deletion, report_uid)):
        return 0
    trail.record(session, "erased", deletion.job_id, user, report=report_uid)
    end(session, report_uid)
    return 1


def erase_old(session: Session) -> None:
    """A verdict that a destination is owed keeps its deletion until it is sent."""
    now, kept_s = time.time(), KEPT_DAYS * 86400
    is_old = ~Deletion.at.between(now - kept_s, now), Deletion.noticed_at < clock.now(session) - kept_s
    is_owed = exists().where(Delivery.report_uid == Deletion.report_uid, Delivery.progress == Progress.WAITING)
    for report_uid in session.scalars(select(Deletion.report_uid).where(*is_old, ~is_owed).limit(200)).all():
        erase_now(session, report_uid, None)


def listing(session: Session, words: str, start: int, limit: int) -> tuple[int, list[tuple[Deletion, Sequence[str]]]]:
    """Returns how many deletions a search finds, and a page of them, each with the destinations that can be told."""
    matches = [Deletion.words.contains(word, autoescape=True) for word in searchable(words).split()]
    page = select(Deletion).where(*matches).order_by(Deletion.at.desc(), Deletion.report_uid).offset(start).limit(limit)
    can_be_told = Delivery.purpose == Purpose.RESULT, Delivery.was_dispatched, Delivery.stub.is_not(None)
    told = select(Delivery.destination).where(*can_be_told)
    return session.scalars(select(func.count()).select_from(Deletion).where(*matches)).one(), [
        (deletion, session.scalars(told.where(Delivery.report_uid == deletion.report_uid)).all())
        for deletion in session.scalars(page).all()
    ]
