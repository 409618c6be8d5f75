"""One eye over its visits. Only images that can be compared with the chosen one are plotted."""

import datetime
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from fastapi import APIRouter, HTTPException, Response

from dicom_io.provenance import in_iso
from dicom_io.read import Unreadable
from orthanc_plugin.ledger import jobs
from orthanc_plugin.ledger.clinical import Image
from orthanc_plugin.ledger.same_eye import same_eye
from orthanc_plugin.results import Result, Status
from orthanc_plugin.web.charts import Chart, Value, chart, figure
from orthanc_plugin.web.registration import Comparison, Stored, comparison
from orthanc_plugin.web.result import TheImage, standing_image
from orthanc_plugin.web.site import AnyUser, Site, TheSite, page
from pipelines.followup.change import Fate
from pipelines.types import LESIONS, Kind

router = APIRouter(prefix="/results/{job_id}/follow-up")

MOST_REGISTRATIONS = 10  # for one page; each takes seconds


class Earlier(NamedTuple):
    image: Image
    obstacle: str | None  # why it is not compared
    comparison: Comparison | None = None


class Measure(NamedTuple):
    value: float
    band: tuple[float, float] | None  # where a second take of an unchanged eye would fall, 19 times in 20


def obstacle_to(chosen: Image) -> str | None:
    job, result = chosen
    if not job.patient:
        return "The patient ID is empty or a placeholder, or no date is stated, so this image is linked to no other."
    if not job.eye:
        return "The eye is not stated, so this image is linked to no other."
    if job.verdict == "rejected":
        return "This result was rejected, so no change is shown."
    return None if result.status is Status.ANALYZED else f"This image is {result.status}, so no change is shown."


def difference_from(chosen: Result, other: Image) -> str | None:
    if other.job.verdict == "rejected":
        return "Its result was rejected."
    for name, key in (("device", "device"), ("scan pattern", "scan_pattern"), ("model", "model")):
        if (own := getattr(other.result, key)) != getattr(chosen, key):
            return f"The {name} differs: {own or 'not stated'}."
    return None


def compared(site: Site, other: Image, chosen: Image) -> Comparison | str:
    try:
        return comparison(site.orthanc, *(Stored(job.study_id, str(job.report_uid)) for job, _ in (other, chosen)))
    except Unreadable as reason:
        return str(reason)


def earlier_visits(site: Site, chosen: Image, linked: Sequence[Image]) -> Iterator[Earlier]:
    """The latest first, each by its image that shares most with the chosen one. A visit is a day."""
    before, registrations = (
        [own for own in reversed(linked) if own.job.study_date < chosen.job.study_date],
        itertools.count(),
    )

    def tried(other: Image) -> Earlier:
        if (obstacle := difference_from(chosen.result, other)) or chosen.result.pipeline is Kind.OCT:
            return Earlier(other, obstacle)
        if next(registrations) >= MOST_REGISTRATIONS:
            return Earlier(other, f"Only the last {MOST_REGISTRATIONS} images are registered.")
        found = compared(site, other, chosen)
        return (
            Earlier(other, f"Registration failed. {found}") if isinstance(found, str) else Earlier(other, None, found)
        )

    for _, images in itertools.groupby(before, lambda own: own.job.study_date):
        yield max(
            map(tried, images), key=lambda own: (not own.obstacle, own.comparison.shared_share if own.comparison else 0)
        )


def measures_of(result: Result, repeatability: dict[str, float], in_mm: bool) -> dict[str, Measure]:
    found = {}
    if result.macula and (um := result.macula.central_subfield_thickness_um):
        limit = repeatability.get("thickness_um")
        found["Central thickness, µm"] = Measure(um, (um - limit, um + limit) if limit else None)
    for lesion in LESIONS:
        if own := result.lesions.get(lesion.key):
            root, area = own.count**0.5, (own.area_mm2 or 0) if in_mm else own.area_px
            limit, ratio = (repeatability.get(f"{lesion.key} {key}") for key in ("count", "area"))
            band = (max(root - limit, 0) ** 2, (root + limit) ** 2) if limit else None
            found[f"{lesion.label}, count"] = Measure(own.count, band)
            found[f"{lesion.label}, {'mm²' if in_mm else 'pixels'}"] = Measure(
                area, (area / ratio, area * ratio) if ratio and area else None
            )
    return found


def courses_of(images: Sequence[Image]) -> Iterator[tuple[Chart, str]]:
    """For each measure that is ever above zero: its chart, and its last change in words."""
    in_mm = all(found.area_mm2 is not None for own in images for found in own.result.lesions.values())
    visits = [(own.job.study_date, measures_of(own.result, images[-1].result.repeatability, in_mm)) for own in images]
    for title in visits[-1][1]:
        course = [(day, own[title]) for day, own in visits if title in own]
        if len(course) > 1 and any(measure.value for _, measure in course):
            values = [
                Value(datetime.date.fromisoformat(day).toordinal(), in_iso(day), *measure) for day, measure in course
            ]
            (_, (before, band)), (_, (now, _)) = course[-2:]
            judged = (
                "" if not band else ", within repeatability" if band[0] <= now <= band[1] else ", beyond repeatability"
            )
            yield chart(title, {"value": values}), f"From {figure(before)} to {figure(now)}{judged}."


@router.get("")
def follow_up(site: TheSite, user: AnyUser, image: TheImage) -> Response:
    obstacle = obstacle_to(image)
    linked = [] if obstacle else site.ledger.read(same_eye, image.job)
    visits = list(earlier_visits(site, image, linked))
    usable = [own for own in visits if not own.obstacle]
    last = usable[0] if usable else None
    marks = last.comparison.marks if last and last.comparison else []
    return page(
        "follow_up.html",
        user,
        image=image,
        obstacle=obstacle,
        visits=visits,
        last=last,
        later=linked[-1] if linked and linked[-1].job.study_date > image.job.study_date else None,
        courses=list(courses_of([*(own.image for own in reversed(usable)), image])),
        fates=list(Fate),
        tally=Counter((mark.lesion.label, mark.fate) for mark in marks),
    )


@router.get("/{earlier_id}/{which}.jpg")
def registered(site: TheSite, image: TheImage, earlier_id: str, which: Literal["earlier", "later"]) -> Response:
    job = site.ledger.read(jobs.by_id, earlier_id) if earlier_id.isalnum() else None
    if job and job.report_uid and job.patient and (job.patient, job.eye) == (image.job.patient, image.job.eye):
        found = (
            compared(site, standing_image(site, job), image) if job.pipeline == image.job.pipeline != Kind.OCT else ""
        )
        if not isinstance(found, str):
            return Response(found.pictures[which], media_type="image/jpeg")
    raise HTTPException(404, "These two images are not registered.")
