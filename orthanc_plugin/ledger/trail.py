"""The audit trail: each event's hash covers the one before."""

import datetime
import hashlib
import json
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.tables import STANDING, Actor, Event, Job, Outcome, Review, State

REVIEWED, CARRIED_OVER, RECOVERED = "reviewed", "carried over", "recovered"


def record(session: Session, action: str, job_id: str | None, user: str | None = None, **details: Any) -> None:
    """`details` must name no person: nothing here is ever erased."""
    last = session.execute(select(Event.number, Event.hash).order_by(Event.number.desc()).limit(1)).first()
    event = Event(
        number=last.number + 1 if last else 1,
        at=datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        action=action,
        job_id=job_id,
        actor=actor_of(session, user) if user else None,
        details=details,
    )
    event.hash = hash_of(event, last.hash if last else "")
    session.add(event)


def hash_of(event: Event | Row[*tuple[Any, ...]], previous: str) -> str:
    fields = [previous, event.number, event.at, event.action, event.job_id, event.actor, event.details]
    return hashlib.sha256(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def actor_of(session: Session, name: str) -> str:
    if (actor := session.scalar(select(Actor).where(Actor.name == name))) is None:
        session.add(actor := Actor(name=name, salt=uuid.uuid4().hex))
        actor.id = id_of(actor)
    return actor.id


def id_of(actor: Actor) -> str:
    return hashlib.sha256(f"{actor.salt}{actor.name}".encode()).hexdigest()[:32]


def events_of(session: Session, *job_ids: str) -> Sequence[tuple[Event, str | None]]:
    query = select(Event, Actor.name).outerjoin(Actor, Actor.id == Event.actor).where(Event.job_id.in_(job_ids))
    return [(event, name) for event, name in session.execute(query.order_by(Event.number))]


def objects_of(session: Session, study_id: str) -> dict[str, str | None]:
    """Returns the UIDs of the objects that a study should hold, each SR with the digest that was recorded."""
    jobs = session.scalars(select(Job).where(Job.study_id == study_id)).all()
    standing = {job.report_uid for job in jobs if job.state in STANDING and job.report_uid}
    found: dict[str, str | None] = {}
    for event, _ in events_of(session, *(job.id for job in jobs)):
        if event.action == "analysed" and (details := event.details)["report"] in standing:
            found |= dict.fromkeys(details["objects"]) | {details["report"]: details["digest"]}
    for report_uid in standing:
        found |= reviews_given(session, report_uid)
    return found


def reviews_given(session: Session, report_uid: str) -> dict[str, str]:
    """The digests of a report's reviews, by their UIDs. One that was only recovered from Orthanc is not vouched for."""
    given = Event.action.in_([REVIEWED, CARRIED_OVER]), Event.details["report"].as_string() == report_uid
    return {details["review"]: details["digest"] for details in session.scalars(select(Event.details).where(*given))}


def reviewer_of(session: Session, review_uid: str) -> str | None:
    """Returns the name of the account that gave a review. The review's SR has only the full name."""
    given = Event.action.in_([REVIEWED, CARRIED_OVER]), Event.details["review"].as_string() == review_uid
    return session.scalar(select(Actor.name).join(Event, Event.actor == Actor.id).where(*given))


def check(session: Session, earlier_head: str | None) -> tuple[int, str, list[str]]:
    """Returns the number of events, the last hash, and the faults. Only an `earlier_head` shows a rewritten chain."""
    faults, previous, count = [], "", 0
    for event in session.execute(select(*Event.__table__.c).order_by(Event.number).execution_options(yield_per=10_000)):
        if event.number != count + 1:
            faults.append(f"Events {count + 1} to {event.number - 1} are missing.")
        elif event.hash != hash_of(event, previous):
            faults.append(f"Event {event.number} was changed.")
        previous, count = event.hash, event.number
        earlier_head = None if event.hash == earlier_head else earlier_head
    if earlier_head:
        faults.append(f"No event has the hash {earlier_head}: the trail was cut short or rewritten.")
    faults += [
        f"The name of actor {actor.id} was changed."
        for actor in session.scalars(select(Actor))
        if actor.id != id_of(actor)
    ]
    recorded = select(Event.job_id).where(Event.action == "analysed")
    for job_id in session.scalars(select(Outcome.job_id).except_(recorded).limit(100)):
        faults.append(f"Job {job_id} has an outcome, but no event.")
    return count, previous, [*faults, *faults_of_reviews(session)]


def faults_of_reviews(session: Session) -> Iterator[str]:
    stated = (Event.details[key].as_string() for key in ("review", "verdict", "reason"))
    recorded = select(*stated, Actor.name).join(Actor, Actor.id == Event.actor)
    recorded = recorded.where(Event.action.in_([REVIEWED, CARRIED_OVER, RECOVERED]))
    for uid in session.scalars(
        select(Review.uid, Review.verdict, Review.reason, Review.reviewer).except_(recorded).limit(100)
    ):
        yield f"Review {uid} is not as the trail records it."
    last = select(Review.verdict).where(Review.report_uid == Job.report_uid).order_by(Review.number.desc()).limit(1)
    differs = Job.state == State.DONE, Job.verdict.is_distinct_from(last.scalar_subquery())
    for job_id in session.scalars(select(Job.id).where(*differs).limit(100)):
        yield f"Job {job_id} has another verdict than its last review."
