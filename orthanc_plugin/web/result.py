"""One result: its picture, its PDF, its history, and its review."""

import datetime
import re
import time
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Response

from dicom_io import codes
from dicom_io.provenance import in_iso
from dicom_io.read import encoded, parse
from dicom_io.read_back import Report
from dicom_io.review import Verdict, review_report
from orthanc_plugin.ledger import clinical, reviews, trail
from orthanc_plugin.ledger.clinical import Image
from orthanc_plugin.ledger.tables import Review, State
from orthanc_plugin.ledger.views import WITHDRAWN
from orthanc_plugin.pdf import Patient, one_page
from orthanc_plugin.results import VERSION
from orthanc_plugin.web.site import AnyUser, TheJob, TheSite, back_to, page

router = APIRouter(prefix="/results/{job_id}")

CONTROLS = re.compile(r"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f]")


def standing_image(site: TheSite, job: TheJob) -> Image:
    if job.state in WITHDRAWN:
        raise HTTPException(410, "This result is withdrawn: its image was corrected, completed, moved or deleted.")
    if not (image := site.ledger.read(clinical.image_of, job)):
        raise HTTPException(404, "This image has no result. The status page says why.")
    return image


TheImage = Annotated[Image, Depends(standing_image)]


def review_in_words(review: Review) -> str:
    reason = f" ({codes.REASONS[review.reason].meaning.lower()})" if review.reason else ""
    return f"{review.verdict.capitalize()}{reason} by {review.reviewer} on {datetime.date.fromtimestamp(review.at)}."


@router.get("")
def result_page(site: TheSite, user: AnyUser, image: TheImage) -> Response:
    read, job = site.ledger.read, image.job
    return page(
        "result.html",
        user,
        image=image,
        is_current=job.state is State.DONE,
        others=read(clinical.beside, job),
        reviews=[(review_in_words(own), own) for own in read(reviews.of_report, job.report_uid)],
        reasons=codes.REASONS,
        events=read(trail.events_of, *read(clinical.jobs_of_its_image, job)),
    )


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
    notes = ["Superseded by a newer analysis."] * (job.state is State.SUPERSEDED)
    notes += [review_in_words(own) for own in site.ledger.read(reviews.of_report, job.report_uid)[-1:]]
    patient = Patient(job.patient_name, job.patient_id, in_iso(job.birth_date), job.accession)
    content = one_page(
        result, patient, site.ledger.read(clinical.picture_of, job.id), " ".join(notes), job.verdict == "rejected"
    )
    # The pages' policy would keep a browser's own PDF viewer from starting.
    return Response(
        content, media_type="application/pdf", headers={"Content-Security-Policy": "frame-ancestors 'self'"}
    )


@router.post("/review")
def review(
    site: TheSite,
    user: AnyUser,
    image: TheImage,
    verdict: Annotated[Literal["accepted", "rejected"], Form()],
    seen: Annotated[int, Form()] = 0,
    reason: Annotated[str, Form()] = "",
    comment: Annotated[str, Form(max_length=2000)] = "",
) -> Response:
    job = image.job
    if not (user.reviews and user.name):
        raise HTTPException(403, "Only a reviewer who is signed in may review.")
    if reason not in (codes.REASONS if verdict == "rejected" else [""]):
        raise HTTPException(400, "A rejection needs one of the listed reasons, and an acceptance has none.")
    if not (job.report_uid and (machine := site.orthanc.file_in(job.study_id, job.report_uid))):
        raise HTTPException(409, "Orthanc holds no report of this image, so there is nothing to review.")
    full_name = next((own.full_name for own in site.settings.user if own.name == user.name), None)
    comment = CONTROLS.sub(" ", comment).strip()
    given = Verdict(verdict, reason or None, comment, full_name or user.name, site.settings.report.organization)
    earlier = [parse(own.content) for own in site.ledger.read(reviews.of_report, job.report_uid)]
    report = review_report(Report(parse(machine)), earlier, given, VERSION)
    entry = Review(uid=report.SOPInstanceUID, report_uid=job.report_uid, at=time.time(), content=encoded(report))
    entry.reviewer, entry.verdict, entry.reason, entry.comment = user.name, verdict, given.reason, comment
    if seen != len(earlier) or not site.ledger.write(reviews.add, job.id, entry, seen):
        raise HTTPException(409, "The result has changed, or has been reviewed, since this page was opened. Reload it.")
    return back_to(f"/retina/results/{job.id}")
