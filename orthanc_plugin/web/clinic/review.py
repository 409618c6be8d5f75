"""Taking a reviewer's verdict on a result."""

import re
import time
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Request, Response
from pydantic import BaseModel, field_validator

from dicom_io import codes
from dicom_io.files import encoded, parse
from dicom_io.stored.read_back import Report
from dicom_io.write.review import Verdict, review_report
from orthanc_plugin.ledger import jobs
from orthanc_plugin.ledger.reviewing import reviews
from orthanc_plugin.ledger.tables import Job, Review
from orthanc_plugin.report.results import VERSION
from orthanc_plugin.web.clinic.result import Draft, TheImage, page_of
from orthanc_plugin.web.error_page import wants_a_page
from orthanc_plugin.web.site import AnyUser, Site, TheSite, back_to

router = APIRouter(prefix="/results/{job_id}")

CONTROLS = re.compile(r"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f]")
LONGEST_COMMENT = 2000


class ReviewForm(BaseModel):
    verdict: Literal["accepted", "rejected"]
    seen: int = 0  # The page showed so many reviews.
    reason: str = ""
    comment: str = ""

    @field_validator("comment")
    @classmethod
    def without_controls(cls, comment: str) -> str:
        return CONTROLS.sub(" ", comment).strip()

    def check(self) -> None:
        if self.verdict == "accepted" and self.reason:
            raise HTTPException(400, "An acceptance has no reason. Clear the reason, or reject the result.")
        if self.verdict == "rejected" and self.reason not in codes.REASONS:
            raise HTTPException(400, "A rejection needs one of the listed reasons.")
        # A browser sends each line break as two characters.
        if (length := len(self.comment.replace("\r\n", "\n"))) > LONGEST_COMMENT:
            raise HTTPException(400, f"The comment has {length:,} characters; {LONGEST_COMMENT:,} fit.")


def save(site: Site, job: Job, reviewer: str, form: ReviewForm) -> None:
    form.check()
    if not (job.report_uid and (report_file := site.orthanc.file_in(job.study_id, job.report_uid))):
        raise HTTPException(409, "Orthanc holds no report of this image, so there is nothing to review.")
    full_name = next((user.full_name for user in site.settings.user if user.name == reviewer), None)
    reason, organization = form.reason or None, site.settings.report.organization
    given = Verdict(form.verdict, reason, form.comment, full_name or reviewer, organization)
    earlier = [parse(review.content) for review in site.ledger.read(reviews.of_report, job.report_uid)]
    report = review_report(Report(parse(report_file)), earlier, given, VERSION)
    entry = Review(uid=report.SOPInstanceUID, report_uid=job.report_uid, at=time.time(), content=encoded(report))
    entry.reviewer, entry.verdict, entry.reason, entry.comment = reviewer, form.verdict, reason, form.comment
    if form.seen == len(earlier) and site.ledger.write(reviews.add, job.id, entry, form.seen):
        return
    # A double click sends the form twice, and the first has then saved what the second asks for.
    since = site.ledger.read(reviews.of_report, job.report_uid)[form.seen :]
    saved = [(review.reviewer, review.verdict, review.reason, review.comment) for review in since]
    if saved != [(reviewer, form.verdict, reason, form.comment)]:
        raise HTTPException(409, "The result has changed, or has been reviewed, since the page was opened.")


@router.post("/review")
def review(
    request: Request, site: TheSite, user: AnyUser, image: TheImage, form: Annotated[ReviewForm, Form()]
) -> Response:
    if not (user.reviews and user.name):
        raise HTTPException(403, "Only a reviewer who is signed in may review.")
    try:
        save(site, image.job, user.name, form)
    except HTTPException as refusal:
        if not wants_a_page(request):
            raise
        as_it_is_now = image._replace(job=site.ledger.read(jobs.by_id, image.job.id) or image.job)
        response = page_of(site, user, as_it_is_now, Draft(refusal.detail, form.reason, form.comment))
        response.status_code = refusal.status_code
        return response
    return back_to(f"/retina/results/{image.job.id}")
