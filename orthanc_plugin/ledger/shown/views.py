"""What the status page shows. Each query stays quick with millions of jobs."""

import datetime
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, case, exists, func, select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger import workers
from orthanc_plugin.ledger.intake import searchable
from orthanc_plugin.ledger.tables import (
    CURRENT,
    Delivery,
    Event,
    Instance,
    Job,
    Outcome,
    Progress,
    Purpose,
    Role,
    State,
    Upload,
    Worker,
)
from orthanc_plugin.report.results import Status

PAGE = 50
NOTICED_WITHIN_S = 5
WITHDRAWN = (State.STALE, State.REMOVED, State.WITHDRAWN)
OWED = (Progress.WAITING, Progress.REFUSED)
UNSETTLED = (*OWED, Progress.HELD)


class Show(StrEnum):
    CURRENT = "current"
    WAITING = "waiting"
    ANALYZED = "analyzed"
    UNGRADABLE = "ungradable"
    SKIPPED = "skipped"
    FAILED = "failed"
    UNDELIVERED = "undelivered"
    FLAGGED = "flagged"
    SUPERSEDED = "superseded"
    WITHDRAWN = "withdrawn"


# These can be analysed again all at once.
MENDABLE = (Show.SKIPPED, Show.FAILED, Show.UNGRADABLE, Show.FLAGGED)
MOST_AT_ONCE = 10_000
MOST_REASONS = 10


def digits(date: datetime.date) -> str:
    return date.isoformat().replace("-", "")


class Filter(BaseModel):
    q: str = ""
    first: datetime.date | None = None
    last: datetime.date | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        return [
            *(Job.words.contains(word, autoescape=True) for word in searchable(self.q).split()),
            *([Job.study_date >= digits(self.first)] if self.first else []),
            *([Job.study_date <= digits(self.last)] if self.last else []),
        ]


def twinned() -> Select[int]:
    return select(Job.number).where(Job.twin.is_(True), Job.state.not_in([State.SUPERSEDED, *WITHDRAWN]))


def incomplete(among: Sequence[int] | None = None) -> Select[int]:
    """Selects the current jobs that lack an object in Orthanc: of all jobs, or `among` those with these numbers."""
    if among is None:
        # In order, SQLite merges the two indexes, which is five times quicker than looking up each object.
        absent = select(Upload.uid).except_(select(Instance.uid)).order_by("uid")
        gone: list[ColumnElement[bool]] = [Upload.uid.in_(absent)]
    else:
        gone = [Job.number.in_(among), ~exists().where(Instance.uid == Upload.uid)]
    settled = Job.state.not_in(set(State) - {State.DONE}), Job.finished_at < time.time() - NOTICED_WITHIN_S
    return select(Job.number).join(Upload, Upload.job_id == Job.id).where(*settled, Upload.wanted, *gone).distinct()


class Search(Filter):
    show: Show = Show.CURRENT
    reason: str | None = None
    before: Annotated[int, Field(ge=0, lt=2**63)] | None = None  # This is the previous page's last job.

    def conditions(self) -> list[ColumnElement[bool]]:
        shown: dict[Show, list[ColumnElement[bool]]] = {
            Show.CURRENT: [Job.state.not_in([State.SUPERSEDED, *WITHDRAWN])],  # So put, the newest are read first.
            Show.WAITING: [Job.state == State.OPEN],
            Show.UNDELIVERED: [Job.report_uid.in_(select(Delivery.report_uid).where(Delivery.progress.in_(OWED)))],
            Show.FLAGGED: [Job.number.in_(twinned().union(incomplete()))],
            Show.SUPERSEDED: [Job.state == State.SUPERSEDED],
            Show.WITHDRAWN: [Job.state.in_(WITHDRAWN), Job.status.is_not(None)],
        }
        return [
            *shown.get(self.show, [Job.state == State.DONE, Job.status == self.show.value]),
            *super().conditions(),
            *([Job.reason == self.reason] if self.reason else []),
            *([Job.number < self.before] if self.before else []),
        ]


Row = tuple[Job, dict[str, Any] | None, list[Delivery], bool]  # The flag says that an object is missing.


def listing(session: Session, search: Search) -> list[Row]:
    """Returns a page of rows, the newest first, and one row more if there is a further page."""
    newest = select(Job.number).where(*search.conditions()).order_by(Job.number.desc()).limit(PAGE + 1)
    query = select(Job, Outcome.result).outerjoin(Outcome).where(Job.number.in_(session.scalars(newest).all()))
    rows = session.execute(query.order_by(Job.number.desc())).all()
    deliveries: defaultdict[str | None, list[Delivery]] = defaultdict(list)
    reports = [job.report_uid for job, _ in rows]
    for delivery in session.scalars(select(Delivery).where(Delivery.report_uid.in_(reports))):
        deliveries[delivery.report_uid].append(delivery)
    lacking = set(session.scalars(incomplete([job.number for job, _ in rows])))
    return [(job, result, deliveries[job.report_uid], job.number in lacking) for job, result in rows]


def newest_job(session: Session) -> int:
    return session.scalar(select(func.max(Job.number))) or 0


def reasons(session: Session, search: Search) -> tuple[int, Sequence[tuple[str, int]]]:
    """How many jobs a search finds, and their commonest reasons, each with its count."""
    query = select(Job.reason, func.count()).where(*search.conditions()).group_by(Job.reason)
    counts = session.execute(query.order_by(func.count().desc(), Job.reason)).all()
    return sum(count for _, count in counts), [(reason, count) for reason, count in counts if reason][:MOST_REASONS]


def tally(session: Session) -> Sequence[tuple[str, str | None, int, int]]:
    """Groups the current jobs. Each row has the status or "waiting", the pipeline, and how many jobs and instances."""
    query = select(Job.status, Job.pipeline, func.count(), func.sum(Job.size)).where(Job.state.in_(CURRENT))
    rows = session.execute(query.group_by(Job.state, Job.status, Job.pipeline))
    return [(status or Show.WAITING, pipeline, count, int(size)) for status, pipeline, count, size in rows]


def roles(session: Session) -> dict[Role, int]:
    return dict(session.execute(select(Instance.role, func.count()).group_by(Instance.role)).all())


def queue(session: Session) -> dict[str, Any]:
    is_open = Job.state == State.OPEN
    waiting, oldest = session.execute(select(func.count(), func.min(Job.queued_at)).where(is_open)).one()
    twins, lacking = set(session.scalars(twinned())), set(session.scalars(incomplete()))
    return {
        "waiting": waiting,
        "oldest_seconds": max(0, round(time.time() - oldest)) if oldest else 0,  # the clock may have been set back
        "requested": session.scalar(select(func.count()).where(Instance.asked.is_(True))),
        "flagged": len(twins | lacking),
        "twins": len(twins),
        "incomplete": len(lacking),
    }


def throughput(session: Session) -> dict[str, Any]:
    """A job that the clock was set back under has no true duration, so it is left out of the means."""
    now = time.time()

    def since(seconds: float, *columns: Any) -> Any:
        recent = Job.finished_at.between(now - seconds, now + seconds), Job.status != Status.SKIPPED
        return session.execute(select(*columns).where(*recent)).one()

    (last_hour,) = since(3600, func.count())
    starts = Job.started_at, Job.queued_at
    spans = (func.avg(case((start <= Job.finished_at, Job.finished_at - start))) for start in starts)
    last_day, *means = since(86400, func.count(), *spans)
    working, in_all = (None if mean is None else round(mean, 1) for mean in means)
    return {"last_hour": last_hour, "last_day": last_day, "mean_seconds": working, "mean_seconds_from_arrival": in_all}


def worker_list(session: Session) -> list[dict[str, Any]]:
    now = workers.now(session)
    at_work = set(session.scalars(select(Job.worker).where(Job.state == State.OPEN, Job.worker.is_not(None))))
    return [
        {key: getattr(worker, key) for key in ("id", "host", "provider", "version", "settings", "trouble")}
        | {"alive": worker.alive_until > now, "busy": worker.id in at_work}
        for worker in session.scalars(select(Worker).order_by(Worker.alive_until <= now, Worker.joined_at))
    ]


def destinations(session: Session, configured: Sequence[str]) -> list[dict[str, Any]]:
    counts: dict[str, dict[Progress, int]] = {name: {} for name in configured}
    columns = Delivery.destination, Delivery.progress
    for name, progress, count in session.execute(select(*columns, func.count()).group_by(*columns)):
        counts.setdefault(name, {})[progress] = count

    def reason(name: str, progress: Progress) -> str | None:
        explained = Delivery.destination == name, Delivery.progress == progress, Delivery.reason.is_not(None)
        latest = select(Delivery.purpose, Delivery.reason).where(*explained).order_by(Delivery.due_at.desc())
        found = session.execute(latest.limit(1)).first()
        return found and ("A withdrawal. " * (found.purpose is Purpose.WITHDRAWAL) + found.reason)

    of_withdrawals = Delivery.purpose == Purpose.WITHDRAWAL, Delivery.progress == Progress.REFUSED
    refused_withdrawals = Counter(session.scalars(select(Delivery.destination).where(*of_withdrawals)))
    return [
        {"name": name, "configured": name in configured, **{p.value: by_progress.get(p, 0) for p in Progress}}
        | {"delay": reason(name, Progress.WAITING), "refusal": reason(name, Progress.REFUSED)}
        | {"refused_withdrawals": refused_withdrawals[name]}
        for name, by_progress in counts.items()
        if name in configured or by_progress.keys() & set(UNSETTLED)
    ]


def events(session: Session) -> dict[str, int]:
    return dict(session.execute(select(Event.action, func.count()).group_by(Event.action)).all())
