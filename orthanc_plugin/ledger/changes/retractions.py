"""Taking a report back from its destinations."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.tables import Delivery, Progress, Purpose, Retraction


def forwarded(report_uid: str) -> ColumnElement[bool]:
    """Selects the deliveries of a report and of its reviews, but not of its withdrawal."""
    return (Delivery.report_uid == report_uid) & (Delivery.purpose != Purpose.WITHDRAWAL)


def retract(session: Session, report_uid: str, sources: Sequence[str]) -> None:
    """Drops what has not been sent, and tells each destination that may have the report to disregard it."""
    deliveries = session.scalars(select(Delivery).where(forwarded(report_uid))).all()
    for delivery in deliveries:
        session.delete(delivery)
        if delivery.was_dispatched and delivery.stub:
            sent = (other for other in deliveries if other.destination == delivery.destination and other.was_dispatched)
            objects = [item["cited"] for other in sent for item in other.items if "cited" in item]
            session.add(
                Delivery(
                    report_uid=report_uid,
                    destination=delivery.destination,
                    purpose=Purpose.WITHDRAWAL,
                    progress=Progress.WAITING,
                    items=[{"kind": kind, "withdraws": objects} for kind in ("SR", "KO")],
                    stub=delivery.stub,
                    due_at=time.time(),
                )
            )
            for instance_id in sources:
                session.merge(Retraction(instance_id=instance_id, report_uid=report_uid))
