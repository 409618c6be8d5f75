"""What the worklist, a result's pages and the rates show."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field
from sqlalchemy import ColumnElement, exists, func, select, tuple_
from sqlalchemy.orm import Session, aliased

from orthanc_plugin.ledger.tables import Job, Outcome, Picture, Source, State
from orthanc_plugin.ledger.views import Filter
from orthanc_plugin.results import Result, Status

PAGE = 25


class Worklist(Filter):
    order: Literal["urgency", "date"] = "urgency"
    unreviewed: bool = False
    page: Annotated[int, Field(ge=1, le=10_000)] = 1


class Image(NamedTuple):
    job: Job
    result: Result


class Score(NamedTuple):
    highest: float
    photographs: int


class Row(NamedTuple):
    worst: Image
    others: list[Job]  # of that eye and visit
    score: Score | None


def image_of(session: Session, job: Job) -> Image | None:
    outcome = session.get(Outcome, job.id)
    return Image(job, Result.model_validate(outcome.result)) if outcome else None


def images(session: Session, jobs: Sequence[Job]) -> list[Image]:
    return [image for job in jobs if (image := image_of(session, job))]


def jobs_of_its_image(session: Session, job: Job) -> Sequence[str]:
    """This one, and those before it."""
    own = select(Source.instance_id).where(Source.job_id == job.id)
    shared = select(Source.job_id).where(Source.instance_id.in_(own))
    return session.scalars(select(Job.id).where(Job.id.in_(shared), Job.number <= job.number)).all()


def picture_of(session: Session, job_id: str) -> bytes | None:
    return session.scalar(select(Picture.content).where(Picture.job_id == job_id))


def worklist(session: Session, wanted: Worklist) -> list[Row]:
    """One more than a page where there are more. Images of an unknown eye each stand alone, as NULL equals nothing."""

    def listed(job: type[Job]) -> list[ColumnElement[bool]]:
        return [job.urgency.is_not(None), *([job.verdict.is_(None)] if wanted.unreviewed else [])]

    def rank(job: type[Job]) -> ColumnElement[Any]:
        return tuple_(job.verdict.is_distinct_from("rejected"), job.severity, job.number)

    other = aliased(Job)
    same = other.study_id == Job.study_id, other.eye == Job.eye, other.state.not_in(set(State) - {State.DONE})
    worse = exists().where(*same, *listed(other), rank(other) > rank(Job))
    order = [*[Job.severity] * (wanted.order == "urgency"), Job.study_date, Job.number]
    query = select(Job).where(Job.state == State.DONE, *listed(Job), *wanted.conditions(), ~worse)
    page = query.order_by(*(own.desc() for own in order)).offset((wanted.page - 1) * PAGE).limit(PAGE + 1)
    return [
        Row(worst, beside(session, worst.job), score_of(session, worst.job))
        for worst in images(session, session.scalars(page).all())
    ]


def current(session: Session, condition: ColumnElement[bool]) -> list[Job]:
    found = session.scalars(select(Job).where(condition).order_by(Job.study_date, Job.number))
    return [job for job in found if job.state is State.DONE and job.urgency is not None]


def beside(session: Session, job: Job) -> list[Job]:
    in_study = current(session, Job.study_id == job.study_id)
    return [own for own in in_study if job.eye and own.eye == job.eye and own.id != job.id]


def score_of(session: Session, job: Job) -> Score | None:
    """Over both eyes and all visits. A photograph whose result was rejected does not count."""
    own = current(session, Job.patient == job.patient if job.patient else Job.study_id == job.study_id)
    scores = [one.score for one in own if one.score is not None and one.verdict != "rejected"]
    return Score(max(scores), len(scores)) if scores else None


def rates(session: Session) -> Sequence[Any]:
    """Current outcomes, counted by device, model, month, status, whether positive, and verdict."""
    columns = Job.device, Job.model, Job.month, Job.status, Job.positive, Job.verdict
    query = select(*columns, func.count().label("images")).where(Job.state == State.DONE, Job.status != Status.SKIPPED)
    return session.execute(query.group_by(Job.state, *columns)).all()
