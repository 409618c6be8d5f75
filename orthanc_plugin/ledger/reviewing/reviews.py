"""Verdicts, and what they mean for each destination."""

import time
from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from dicom_io.files import parse
from dicom_io.stored.read_back import Report
from dicom_io.write.withdrawal import Cited
from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.reviewing import last_verdicts
from orthanc_plugin.ledger.tables import Delivery, Job, Outcome, Progress, Purpose, Review, State, Upload


def of_report(session: Session, report_uid: str | None) -> Sequence[Review]:
    return session.scalars(select(Review).where(Review.report_uid == report_uid).order_by(Review.number)).all()


def add(session: Session, job_id: str, review: Review, seen: int) -> bool:
    """Saves a review. Returns False if the result is no longer current, or has more reviews than were `seen`."""
    job = session.scalar(select(Job).where(Job.id == job_id))
    if not job or job.state is not State.DONE or len(of_report(session, job.report_uid)) != seen:
        return False
    record(session, trail.REVIEWED, review, job)
    result = session.get_one(Outcome, job.id).result
    last_verdicts.note(session, job.study_id, result["source_uids"], review, job.eye, result)
    apply(session, job)
    return True


def record(session: Session, action: str, review: Review, job: Job | None, **more: str) -> None:
    session.add(review)
    details = {"report": review.report_uid, "review": review.uid, "digest": Report(parse(review.content)).digest}
    given = {"verdict": review.verdict, "reason": review.reason, "model": job.model if job else None}
    trail.record(session, action, job.id if job else None, review.reviewer, **details, **given, **more)


def apply(session: Session, job: Job) -> None:
    """Carries the last verdict to the job and its deliveries. A report that is given anew thus regains its reviews."""
    if not (reviews := of_report(session, job.report_uid)):
        return
    job.verdict, job.verdict_reason = reviews[-1].verdict, reviews[-1].reason
    for review in reviews:
        session.merge(Upload(uid=review.uid, job_id=job.id, wanted=True))
        review.is_stored = False
    deliveries = session.scalars(select(Delivery).where(Delivery.report_uid == job.report_uid)).all()
    for result in (delivery for delivery in deliveries if delivery.purpose is Purpose.RESULT):
        to_same_destination = (delivery for delivery in deliveries if delivery.destination == result.destination)
        told = [delivery for delivery in to_same_destination if delivery.purpose is Purpose.REVIEW]
        if result.needs_acceptance and not result.was_dispatched:
            result.progress = Progress.WAITING if job.verdict == "accepted" else Progress.WITHHELD
        if result.progress is Progress.WITHHELD:
            for unsent in (delivery for delivery in told if not delivery.was_dispatched):
                session.delete(unsent)
        elif reviews[-1].number not in [delivery.items[0]["review"] for delivery in told]:
            session.add(delivery_of(reviews[-1], result.destination))


def delivery_of(review: Review, destination: str) -> Delivery:
    return Delivery(
        report_uid=review.report_uid,
        destination=destination,
        purpose=Purpose.REVIEW,
        progress=Progress.WAITING,
        items=[{"kind": "SR", "review": review.number, "cited": Cited.of(parse(review.content))}],
        due_at=time.time(),
    )


def content_of(session: Session, number: int) -> bytes:
    return session.get_one(Review, number).content


def to_store(session: Session) -> Sequence[Review]:
    return session.scalars(select(Review).where(Review.is_stored.is_(False)).order_by(Review.number)).all()


def mark_stored(session: Session, number: int) -> None:
    session.execute(update(Review).where(Review.number == number).values(is_stored=True))
