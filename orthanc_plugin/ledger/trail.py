"""The audit trail: each event's hash covers the one before."""

import datetime
import hashlib
import json
import uuid
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.tables import STANDING, Actor, Event, Job, Outcome, Review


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


def events_of(session: Session, job_id: str) -> Sequence[tuple[Event, str | None]]:
    query = select(Event, Actor.name).outerjoin(Actor, Actor.id == Event.actor).where(Event.job_id == job_id)
    return [(event, name) for event, name in session.execute(query.order_by(Event.number))]


def reports_of(session: Session, study_id: str) -> dict[str, str | None]:
    """The reports and reviews that a study should hold, each with the digest that was recorded."""
    jobs = [job.id for job in session.scalars(select(Job).where(Job.study_id == study_id)) if job.state in STANDING]
    events = [
        event for job_id in jobs for event, _ in events_of(session, job_id) if event.action in ("analysed", "reviewed")
    ]
    named = ((event.details.get("review") or event.details["report"], event.details.get("digest")) for event in events)
    return {uid: digest for uid, digest in named if uid}


def check(session: Session, earlier_head: str | None) -> tuple[int, str, list[str]]:
    """The number of events, the last hash, and what is wrong. Only a head noted elsewhere shows a rewritten chain."""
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
        f"The name of actor {own.id} was changed." for own in session.scalars(select(Actor)) if own.id != id_of(own)
    ]
    recorded = select(Event.job_id).where(Event.action == "analysed")
    for job_id in session.scalars(select(Outcome.job_id).except_(recorded).limit(100)):
        faults.append(f"Job {job_id} has an outcome, but no event.")
    reviewed = select(Event.details["review"].as_string()).where(Event.action == "reviewed")
    for uid in session.scalars(select(Review.uid).except_(reviewed).limit(100)):
        faults.append(f"Review {uid} has no event.")
    return count, previous, faults
