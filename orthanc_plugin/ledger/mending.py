"""What an administrator does about images and deliveries. Each function returns how many it concerned."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session, aliased

from orthanc_plugin.ledger import instances, trail
from orthanc_plugin.ledger.shown.views import MOST_AT_ONCE, OWED, UNSETTLED, Search
from orthanc_plugin.ledger.tables import Delivery, Job, Progress, Purpose, State


def matching(session: Session, search: Search) -> Sequence[str]:
    return session.scalars(
        select(Job.id).where(*search.conditions()).order_by(Job.number.desc()).limit(MOST_AT_ONCE)
    ).all()


def analyze_again(session: Session, job_ids: Sequence[str], user: str | None) -> int:
    # The state is checked here, since SQLite would rather scan that index than use the few identifiers.
    done = [job.id for job in session.scalars(select(Job).where(Job.id.in_(job_ids))) if job.state is State.DONE]
    for job_id in done:
        instances.ask_again(session, job_id, user)
    return len(done)


def retry(session: Session, user: str | None, destination: str | None = None, job: Job | None = None) -> int:
    """Sends at once what waits or was refused, for one destination or one job; for a job, also what was dismissed."""
    trail.record(session, "retried", job.id if job else None, user, destination=destination or "all")
    if job:
        return try_again(session, Delivery.report_uid == job.report_uid, (*OWED, Progress.DISMISSED))
    return try_again(session, Delivery.destination == destination, OWED)


def retry_withdrawal(session: Session, user: str | None, number: int) -> int:
    if not (delivery := owed_withdrawal(session, number)):
        return 0
    trail.record(session, "retried", None, user, destination=delivery.destination, report=delivery.report_uid)
    return try_again(session, Delivery.number == number, OWED)


def try_again(session: Session, which: ColumnElement[bool], progress: Sequence[Progress]) -> int:
    """A withdrawal without its patient's identity can no longer be written, so it stays as it is."""
    can_be_written = (Delivery.purpose != Purpose.WITHDRAWAL) | Delivery.stub.is_not(None)
    found = session.scalars(select(Delivery).where(which, Delivery.progress.in_(progress), can_be_written)).all()
    for delivery in found:
        delivery.try_again()
    return len(found)


def owed_withdrawal(session: Session, number: int) -> Delivery | None:
    delivery = session.get(Delivery, number)
    return delivery if delivery and delivery.purpose is Purpose.WITHDRAWAL and delivery.progress in OWED else None


def dismiss_withdrawal(session: Session, user: str | None, number: int) -> int:
    delivery = owed_withdrawal(session, number)
    return dismiss(session, user, delivery.destination, [delivery]) if delivery else 0


def dismiss_refusals(session: Session, user: str | None, destination: str, seen: int) -> int | None:
    """Changes nothing, and returns None, if there are more refusals than the administrator has `seen`."""
    query = select(Delivery).where(Delivery.destination == destination, Delivery.progress == Progress.REFUSED)
    refused = session.scalars(query).all()
    return dismiss(session, user, destination, refused) if len(refused) <= seen else None


def dismiss(session: Session, user: str | None, destination: str, deliveries: Sequence[Delivery]) -> int:
    """A result keeps its stub, since the part that did arrive may yet have to be withdrawn."""
    for delivery in deliveries:
        delivery.progress, delivery.due_at = Progress.DISMISSED, time.time()
        if delivery.purpose is Purpose.WITHDRAWAL:
            delivery.stub = None
    if deliveries:
        given_up = [[delivery.purpose, delivery.report_uid] for delivery in deliveries]
        trail.record(session, "dismissed", None, user, destination=destination, deliveries=given_up)
    return len(deliveries)


def unsettled(destination: str) -> ColumnElement[bool]:
    return (Delivery.destination == destination) & Delivery.progress.in_(UNSETTLED)


def rename(session: Session, user: str | None, old: str, new: str, only_accepted: bool) -> int | None:
    """What was sent moves too, so that its reviews and withdrawals follow it to the new name.

    Changes nothing, and returns None, if a destination that takes `only_accepted` results would get others.
    """
    unchecked = unsettled(old), Delivery.purpose == Purpose.RESULT, ~Delivery.needs_acceptance
    if only_accepted and session.scalar(select(Delivery.number).where(*unchecked).limit(1)):
        return None
    count = session.scalars(select(func.count()).where(unsettled(old))).one()
    # An image that was analysed again since has its result under both names. The one that has set out stays.
    newer = aliased(Delivery)
    pairs = select(Delivery, newer).join(newer, newer.report_uid == Delivery.report_uid)
    both = Delivery.purpose == Purpose.RESULT, newer.purpose == Purpose.RESULT
    pairs = pairs.where(Delivery.destination == old, newer.destination == new, *both)
    for first, second in session.execute(pairs).all():
        session.delete(second if first.was_dispatched and not second.was_dispatched else first)
    session.execute(update(Delivery).where(unsettled(old)).values(tries=0))
    session.execute(update(Delivery).where(Delivery.destination == old).values(destination=new))
    trail.record(session, "renamed", None, user, destination=old, to=new)
    return count


def forget(session: Session, user: str | None, destination: str) -> int:
    """What was sent goes too, or the next review or withdrawal would be owed to it again."""
    count = dismiss(session, user, destination, session.scalars(select(Delivery).where(unsettled(destination))).all())
    session.execute(delete(Delivery).where(Delivery.destination == destination, Delivery.purpose != Purpose.WITHDRAWAL))
    trail.record(session, "forgotten", None, user, destination=destination)
    return count
