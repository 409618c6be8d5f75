"""One result: its page, its picture and its PDF."""

import datetime
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, HTTPException, Response

from dicom_io import codes
from dicom_io.files import parse
from dicom_io.provenance import in_iso
from dicom_io.stored.read_back import Report
from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.reviewing import reviews
from orthanc_plugin.ledger.shown import clinical
from orthanc_plugin.ledger.shown.clinical import Image
from orthanc_plugin.ledger.shown.views import WITHDRAWN
from orthanc_plugin.ledger.tables import Job, Review, State
from orthanc_plugin.patients import name_in_words
from orthanc_plugin.report.pdf import Patient, Standing, one_page
from orthanc_plugin.web.site import SUPERSEDED, TWIN_WARNING, AnyUser, Site, TheJob, TheSite, User, page

router = APIRouter(prefix="/results/{job_id}")

DISREGARD = "DISREGARD THIS RESULT."
MISSED = f"A lesion was missed, so the eye is at least as urgent as the level shown. For the rest, {DISREGARD}"


class Draft(NamedTuple):
    """A review that was not saved, and why. The page gives it back to its writer."""

    problem: str = ""
    reason: str = ""
    comment: str = ""


def standing_image(site: TheSite, job: TheJob) -> Image:
    if job.state in WITHDRAWN:
        raise HTTPException(410, "This result is withdrawn: its image was corrected, completed, moved or deleted.")
    if not (image := site.ledger.read(clinical.image_of, job)):
        raise HTTPException(404, "This image has no result. The status page says why.")
    return image


TheImage = Annotated[Image, Depends(standing_image)]


def review_in_words(review: Review) -> str:
    """The full name is the one that the review's report was verified in."""
    reason = f" ({codes.REASONS[review.reason].meaning.lower()})" if review.reason else ""
    full_name = name_in_words(Report(parse(review.content)).text(codes.REVIEWER))
    reviewer = review.reviewer if full_name == review.reviewer else f"{review.reviewer} ({full_name})"
    return f"{review.verdict.capitalize()}{reason} by {reviewer} on {datetime.date.fromtimestamp(review.at)}."


def alarms_of(job: Job) -> list[str]:
    """What a reader must know before the findings, on the page and in the PDF alike."""
    rejection = job.verdict == "rejected" and (MISSED if job.verdict_reason == clinical.MISSED_LESION else DISREGARD)
    alarms = rejection, job.state is State.SUPERSEDED and SUPERSEDED, job.twin and TWIN_WARNING
    return [alarm for alarm in alarms if alarm]


def page_of(site: Site, user: User, image: Image, draft: Draft) -> Response:
    read, job = site.ledger.read, image.job
    return page(
        "result.html",
        user,
        image=image,
        is_current=job.state is State.DONE,
        alarms=alarms_of(job),
        others=read(clinical.beside, job),
        reviews=[(review_in_words(review), review) for review in read(reviews.of_report, job.report_uid)],
        reasons=codes.REASONS,
        draft=draft,
        events=read(trail.events_of, *read(clinical.jobs_of_its_image, job)),
    )


@router.get("")
def result_page(site: TheSite, user: AnyUser, image: TheImage) -> Response:
    return page_of(site, user, image, Draft())


@router.get("/picture.jpg")
def picture(site: TheSite, image: TheImage) -> Response:
    if not (content := site.ledger.read(clinical.picture_of, image.job.id)):
        raise HTTPException(404, "This image could not be read.")
    return Response(content, media_type="image/jpeg")


@router.get("/report.pdf")
def pdf(site: TheSite, image: TheImage) -> Response:
    job, result = image
    if not job.report_uid:
        raise HTTPException(404, "This image has no report.")
    given = site.ledger.read(reviews.of_report, job.report_uid)
    standing = Standing(alarms_of(job), [(review_in_words(review), review.comment) for review in reversed(given)])
    patient = Patient(job.patient_name, job.patient_id, in_iso(job.birth_date), job.accession)
    content = one_page(result, patient, site.ledger.read(clinical.picture_of, job.id), standing)
    # The pages' policy would keep a browser's own PDF viewer from starting.
    return Response(
        content, media_type="application/pdf", headers={"Content-Security-Policy": "frame-ancestors 'self'"}
    )
