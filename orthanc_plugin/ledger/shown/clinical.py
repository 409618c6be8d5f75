"""What the worklist, a result's pages and the rates show."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field
from sqlalchemy import ColumnElement, case, exists, func, select, tuple_
from sqlalchemy.orm import Session, aliased

from orthanc_plugin.ledger.shown.views import Filter
from orthanc_plugin.ledger.tables import Job, Outcome, Picture, Source, State
from orthanc_plugin.report.results import Result, Status
from pipelines.model.scan import Kind
from pipelines.model.triage import Level

PAGE = 25
MISSED_LESION, WRONG_EYE = "missed_lesion", "wrong_eye"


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
    others: list[Image]  # These are of the same eye and visit.
    score: Score | None


def image_of(session: Session, job: Job) -> Image | None:
    outcome = session.get(Outcome, job.id)
    return Image(job, Result.model_validate(outcome.result)) if outcome else None


def images(session: Session, jobs: Sequence[Job]) -> list[Image]:
    return [image for job in jobs if (image := image_of(session, job))]


def jobs_of_its_image(session: Session, job: Job) -> Sequence[str]:
    """Returns the identifiers of this job and of the earlier jobs that analysed any of its instances."""
    sources = select(Source.instance_id).where(Source.job_id == job.id)
    shared = select(Source.job_id).where(Source.instance_id.in_(sources))
    return session.scalars(select(Job.id).where(Job.id.in_(shared), Job.number <= job.number)).all()


def picture_of(session: Session, job_id: str) -> bytes | None:
    return session.scalar(select(Picture.content).where(Picture.job_id == job_id))


def is_void(job: Job) -> bool:
    """A result that missed a lesion is too mild, so what it did find still counts. No other rejected one does."""
    return job.verdict == "rejected" and job.verdict_reason != MISSED_LESION


def counts(job: type[Job]) -> ColumnElement[bool]:
    """The opposite of `is_void`, for a query."""
    return job.verdict.is_distinct_from("rejected") | (job.verdict_reason == MISSED_LESION)


def of_one_visit(job: type[Job], other: type[Job]) -> list[ColumnElement[bool]]:
    """Images of an unknown eye each stand alone, as NULL equals nothing."""
    return [other.study_id == job.study_id, other.eye == job.eye, other.state.not_in(set(State) - {State.DONE})]


def has_retake(job: type[Job]) -> ColumnElement[bool]:
    """Tells whether an image of its kind that counts has read the macula. Not every OCT shows the macula."""
    retake = aliased(Job)
    central_um = Outcome.result["macula", "central_subfield_thickness_um"].as_float()
    is_measured = exists().where(Outcome.job_id == retake.id, central_um.is_not(None)).correlate(retake)
    is_read = retake.urgency != Level.UNREAD.rank, (retake.pipeline != Kind.OCT) | is_measured
    is_alike = *of_one_visit(job, retake), retake.pipeline == job.pipeline
    return exists().where(*is_alike, counts(retake), *is_read).correlate(job)


def keeps_a_row() -> ColumnElement[bool]:
    """Tells whether a rejected result must stay in sight, whatever else its eye has.

    A reviewer has seen a lesion that was missed. Signs under the wrong eye are somebody's. Other signs are cleared
    only by a retake, since a routine OCT says nothing against a photograph's haemorrhages.
    """
    has_signs = (Job.verdict == "rejected") & (Job.urgency >= Level.REFER.rank)
    is_uncleared = case((has_signs, (Job.verdict_reason == WRONG_EYE) | ~has_retake(Job)), else_=False)
    return (Job.verdict_reason == MISSED_LESION) | is_uncleared


def worklist(session: Session, wanted: Worklist) -> list[Row]:
    """Returns a page of rows, and one row more if there is a further page."""

    def listed(job: type[Job]) -> list[ColumnElement[bool]]:
        return [job.urgency.is_not(None), *([job.verdict.is_(None)] if wanted.unreviewed else [])]

    def rank(job: type[Job]) -> ColumnElement[Any]:
        is_retaken = case((job.urgency == Level.UNREAD.rank, has_retake(job)), else_=False)
        return tuple_(counts(job), ~is_retaken, job.severity, job.number)

    other = aliased(Job)
    worse = exists().where(*of_one_visit(Job, other), *listed(other), rank(other) > rank(Job))
    order = [*[Job.severity] * (wanted.order == "urgency"), Job.study_date, Job.number]
    query = select(Job).where(Job.state == State.DONE, *listed(Job), *wanted.conditions(), keeps_a_row() | ~worse)
    page = query.order_by(*(column.desc() for column in order)).offset((wanted.page - 1) * PAGE).limit(PAGE + 1)
    return [
        Row(worst, beside(session, worst.job), score_of(session, worst.job))
        for worst in images(session, session.scalars(page).all())
    ]


def current(session: Session, condition: ColumnElement[bool]) -> list[Job]:
    found = session.scalars(select(Job).where(condition).order_by(Job.study_date, Job.number))
    return [job for job in found if job.state is State.DONE and job.urgency is not None]


def beside(session: Session, job: Job) -> list[Image]:
    """The other images of its eye and visit, the worst first."""
    in_study = current(session, Job.study_id == job.study_id)
    others = [other for other in in_study if job.eye and other.eye == job.eye and other.id != job.id]
    return images(session, sorted(others, key=lambda other: (is_void(other), -(other.severity or 0))))


def score_of(session: Session, job: Job) -> Score | None:
    """Returns the patient's highest score over both eyes and all visits, leaving out results that are void."""
    jobs = current(session, Job.patient == job.patient if job.patient else Job.study_id == job.study_id)
    scores = [other.score for other in jobs if other.score is not None and not is_void(other)]
    return Score(max(scores), len(scores)) if scores else None


def rates(session: Session) -> Sequence[Any]:
    """Counts the current outcomes by device, model, month, status, whether positive, and verdict."""
    columns = Job.device, Job.model, Job.month, Job.status, Job.positive, Job.verdict
    query = select(*columns, func.count().label("images")).where(Job.state == State.DONE, Job.status != Status.SKIPPED)
    return session.execute(query.group_by(Job.state, *columns)).all()
