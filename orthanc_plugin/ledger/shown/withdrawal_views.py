"""What the destinations were told of withdrawn results, or are yet to be told."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.intake import jobs_of, sources_of
from orthanc_plugin.ledger.shown.views import OWED
from orthanc_plugin.ledger.tables import CURRENT, Delivery, Job, Purpose


class Withdrawal(NamedTuple):
    delivery: Delivery
    job: Job | None  # There is none once its study is erased.


def listing(session: Session, start: int, limit: int) -> list[Withdrawal]:
    """Returns a page of withdrawals. Those that are still owed come first, and then the newest."""
    order = Delivery.progress.not_in(OWED), Delivery.number.desc()
    query = select(Delivery).where(Delivery.purpose == Purpose.WITHDRAWAL).order_by(*order)
    found = session.scalars(query.offset(start).limit(limit)).all()
    reports = [delivery.report_uid for delivery in found]
    jobs = session.scalars(select(Job).where(Job.report_uid.in_(reports)).order_by(Job.number))
    by_report = {job.report_uid: job for job in jobs}
    return [Withdrawal(delivery, by_report.get(delivery.report_uid)) for delivery in found]


def of_job(session: Session, job: Job) -> list[Withdrawal]:
    query = select(Delivery).where(Delivery.report_uid == job.report_uid).order_by(Delivery.number)
    return [Withdrawal(delivery, job) for delivery in session.scalars(query) if delivery.purpose is Purpose.WITHDRAWAL]


def successors(session: Session, job: Job) -> Sequence[Job]:
    """The present jobs of those of its images that Orthanc still holds."""
    return jobs_of(session, sources_of(session, job.id), CURRENT)
