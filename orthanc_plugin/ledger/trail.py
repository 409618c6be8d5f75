"""The audit trail: each event's hash covers the one before."""

import datetime
import hashlib
import json
import uuid
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.tables import Actor, Event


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


def hash_of(event: Event, previous: str) -> str:
    fields = [previous, event.number, event.at, event.action, event.job_id, event.actor, event.details]
    return hashlib.sha256(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def actor_of(session: Session, name: str) -> str:
    if (actor := session.scalar(select(Actor).where(Actor.name == name))) is None:
        session.add(actor := Actor(id=uuid.uuid4().hex, name=name))
    return actor.id
