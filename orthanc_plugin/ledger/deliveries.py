"""The queue of each destination."""

import time
from typing import Any

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.tables import Deletion, Delivery, Job, Progress, Purpose
from orthanc_plugin.ledger.uploads import owners

LONGEST_WAIT_S = 300


def is_due(by: float) -> ColumnElement[bool]:
    """Only a failed try makes a delivery wait, and never longer than the longest wait, wherever the clock is set."""
    return (Delivery.tries == 0) | (Delivery.due_at <= by) | (Delivery.due_at > time.time() + LONGEST_WAIT_S)


def next_due(session: Session, destination: str) -> tuple[Delivery, Job | None] | None:
    """Returns the next delivery with its job. A withdrawal has no job, nor has the review of a deleted image."""
    waiting = select(Delivery).where(Delivery.destination == destination, Delivery.progress == Progress.WAITING)
    due = waiting.where(is_due(time.time())).order_by(Delivery.due_at, Delivery.number)
    for delivery in session.scalars(due.execution_options(yield_per=20)):
        if is_sendable(session, delivery):
            return delivery, None if delivery.purpose is Purpose.WITHDRAWAL else job_of(session, delivery.report_uid)
    return None


def job_of(session: Session, report_uid: str) -> Job | None:
    return next((job for job in owners(session, report_uid) if job.status), None)


def is_sendable(session: Session, delivery: Delivery) -> bool:
    """Nothing of a report leaves while its image may have been corrected."""
    if delivery.purpose is Purpose.WITHDRAWAL:
        return True
    if job := job_of(session, delivery.report_uid):
        return not job.is_resent
    return delivery.purpose is Purpose.REVIEW and session.get(Deletion, delivery.report_uid) is not None


def set_out(session: Session, number: int) -> bool:
    """Marks a delivery as dispatched before it is sent, so that a withdrawal follows even one cut short by a crash."""
    if not ((delivery := session.get(Delivery, number)) and is_sendable(session, delivery)):
        return False
    delivery.was_dispatched = True
    return True


def back_off(delivery: Delivery, reason: str) -> None:
    delivery.due_at = time.time() + min(2 ** min(delivery.tries, 16), LONGEST_WAIT_S)
    delivery.tries, delivery.reason = delivery.tries + 1, reason


def unreachable(session: Session, number: int, was_dispatched: bool, reason: str) -> None:
    """All that waits for the destination waits as long, so it is asked once and not once for each result."""
    if delivery := session.get(Delivery, number):
        delivery.was_dispatched = was_dispatched
        back_off(delivery, reason)
        others = Delivery.destination == delivery.destination, Delivery.progress == Progress.WAITING
        later = {"due_at": delivery.due_at, "tries": delivery.tries, "reason": reason}
        session.execute(update(Delivery).where(*others, is_due(delivery.due_at)).values(later))


def conclude(session: Session, number: int, job_id: str | None, items: list[dict[str, Any]], delay: str | None) -> None:
    """An item has `sent` once that is settled, and with false a `reason`. `delay` is why some are not settled."""
    if not (delivery := session.get(Delivery, number)) or delivery.progress is Progress.DISMISSED:
        return None
    delivery.items = items
    if delay:
        return back_off(delivery, delay)
    refusals = dict.fromkeys(f"{item['kind']}: {item['reason']}" for item in items if not item["sent"])
    delivery.progress, delivery.reason = Progress.REFUSED if refusals else Progress.SENT, " ".join(refusals) or None
    sent, refused = (sorted({item["kind"] for item in items if item["sent"] is was}) for was in (True, False))
    delivery.is_enough = bool(sent) and set(refused) <= {"SEG", "KO"}
    details: dict[str, Any] = {"report": delivery.report_uid, "purpose": delivery.purpose, "sent": sent}
    trail.record(session, "forwarded", job_id, destination=delivery.destination, **details, refused=refused)
    if delivery.purpose is Purpose.WITHDRAWAL and not refused:  # its stub names the patient, whose study may be gone
        delivery.stub, delivery.due_at = None, time.time()
    return None
