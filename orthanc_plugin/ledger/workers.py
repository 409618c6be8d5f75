"""Which workers are alive. The one that has been so longest leads."""

import time
from collections.abc import Sequence

from sqlalchemy import delete, extract, func, select, update
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.tables import Worker

LISTED_FOR_S = 7 * 86400  # A dead worker stays on the status page for so long.


def now(session: Session) -> float:
    if session.get_bind().dialect.name == "sqlite":
        return time.time()
    return float(session.scalars(select(extract("epoch", func.clock_timestamp()))).one())


def beat(session: Session, worker: Worker, seconds: float) -> Sequence[str]:
    """Notes that a worker lives for so many more seconds. Returns the living workers, the leader first."""
    at, known = now(session), session.get(Worker, worker.id)
    worker.joined_at = known.joined_at if known and known.alive_until > at else at
    worker.alive_until = at + seconds
    session.merge(worker)
    # A dead worker must not pass for alive, and lead, for as long as the clock was set back.
    session.execute(update(Worker).where(Worker.alive_until > at + 2 * seconds).values(alive_until=at + seconds))
    session.execute(delete(Worker).where(Worker.alive_until < at - LISTED_FOR_S))
    return session.scalars(select(Worker.id).where(Worker.alive_until > at).order_by(Worker.joined_at, Worker.id)).all()


def resign(session: Session, worker_id: str) -> None:
    session.execute(update(Worker).where(Worker.id == worker_id).values(alive_until=now(session)))
