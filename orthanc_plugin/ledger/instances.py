"""The ledger's list of what Orthanc holds, and how far its change log has been read."""

from collections.abc import Sequence

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.tables import CURRENT, Cursor, Instance, Job, Role, Source
from orthanc_plugin.report.results import Status

CHANGES, LAGGING_COUNTER, SERVER = "changes", "lagging counter", "server"


def cursor(session: Session, name: str = CHANGES) -> int | None:
    """Returns a saved position, or None until the ledger has been attached to an Orthanc."""
    return session.scalar(select(Cursor.position).where(Cursor.name == name))


def save_cursor(session: Session, position: int, name: str = CHANGES) -> None:
    session.merge(Cursor(name=name, position=position))


def note_earlier(session: Session, ids: Sequence[str]) -> None:
    """Notes a page of the instances that Orthanc holds as we attach, unless another worker has attached meanwhile."""
    if cursor(session) is None and (unknown := set(ids).difference(known(session, ids))):
        session.execute(insert(Instance), [{"id": instance_id, "role": Role.EARLIER} for instance_id in unknown])


def attach(session: Session, position: int) -> None:
    if cursor(session) is None:
        save_cursor(session, position)


def detach(session: Session) -> None:
    session.execute(delete(Cursor).where(Cursor.name.in_([CHANGES, LAGGING_COUNTER, SERVER])))


def known(session: Session, ids: Sequence[str]) -> dict[str, Instance]:
    return {instance.id: instance for instance in session.scalars(select(Instance).where(Instance.id.in_(ids)))}


def ids_after(session: Session, last: str, limit: int) -> Sequence[str]:
    return session.scalars(select(Instance.id).where(Instance.id > last).order_by(Instance.id).limit(limit)).all()


def asked_for(session: Session, limit: int) -> Sequence[str]:
    """A person's request comes before a backfill."""
    order = Instance.backfill, Instance.study_id
    return session.scalars(select(Instance.id).where(Instance.asked.is_(True)).order_by(*order).limit(limit)).all()


def ask_again(session: Session, job_id: str, user: str | None = None) -> bool:
    """Asks the watcher to route a job's instances anew. Returns False if the job is no longer current."""
    if session.scalar(select(Job.state).where(Job.id == job_id)) not in CURRENT:
        return False
    sources = select(Source.instance_id).where(Source.job_id == job_id)
    session.execute(update(Instance).where(Instance.id.in_(sources)).values(asked=True))
    trail.record(session, "retried", job_id, user)
    return True


def ask_for_earlier(session: Session, ids: Sequence[str], study_id: str | None, backfill: bool, forward: bool) -> int:
    waiting = select(Instance).where(Instance.id.in_(ids), Instance.role == Role.EARLIER, ~Instance.asked)
    for instance in (found := session.scalars(waiting).all()):
        instance.asked, instance.study_id, instance.backfill, instance.forward = True, study_id, backfill, forward
    return len(found)


def calling_aet_of(session: Session, instance_id: str, if_taken: bool = False) -> str:
    """With `if_taken`, a sender whose image was skipped or failed does not count."""
    query = select(Job).join(Source).where(Source.instance_id == instance_id).order_by(Job.number.desc())
    refused = (Status.SKIPPED, Status.FAILED) if if_taken else ()
    return next((job.calling_aet for job in session.scalars(query) if job.status not in refused), "")
