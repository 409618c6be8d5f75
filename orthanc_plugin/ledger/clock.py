"""A steady clock, for what must not happen early: the host's own may be wrong by an hour or by a year.

It never goes back and never jumps. Where the host's clock is ahead of it, as after a time of being switched off, it
catches up at a bounded rate. So a wrong date does harm only in proportion to how long it stays wrong.
"""

import time

from sqlalchemy import update
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.tables import Cursor, Job, State

STEADY = "steady clock"  # The cursor of this name counts milliseconds.
FASTEST = 5  # A server that runs only in office hours still keeps up.


def now(session: Session) -> float:
    return session.get_one(Cursor, STEADY).position / 1000


def advance(session: Session, elapsed_s: float) -> None:
    behind_s = time.time() - now(session)
    session.get_one(Cursor, STEADY).position += round(1000 * max(elapsed_s, min(behind_s, FASTEST * elapsed_s)))


def restart_timers(session: Session, longest_s: float) -> None:
    """A job that waits for longer than any was told to has had the clock set back under it."""
    latest = time.time() + longest_s
    for waits in (Job.state == State.OPEN, Job.is_resent.is_(True)):
        session.execute(update(Job).where(waits, Job.due_at > latest).values(due_at=latest))
