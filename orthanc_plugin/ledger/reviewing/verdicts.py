"""A rejection outlasts its report: it carries over to a new one of that image, unless that may have mended it."""

import datetime
from typing import NamedTuple, Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_io import codes
from dicom_io.files import encoded, parse
from dicom_io.header import text
from dicom_io.read.recognise import PRODUCT
from dicom_io.stored.read_back import Report
from dicom_io.write.review import Verdict, review_report
from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.reviewing import last_verdicts, reviews
from orthanc_plugin.ledger.tables import Job, LastVerdict, Outcome, Review, State
from orthanc_plugin.report.results import VERSION
from pipelines.model.scan import Eye


def holds(last: LastVerdict, job: Job, findings: str) -> bool:
    """Whether a rejection also applies to a new result. Findings that are no longer known are taken to be unchanged."""
    if last.verdict != "rejected":
        return False
    if last.reason == "wrong_eye":
        return job.eye in (None, last.eye)
    return last.reason == "quality" or not last.findings or last_verdicts.are_unchanged(last.findings, findings)


def carry_over(session: Session, job: Job, report_file: bytes) -> None:
    """Gives the job's report a review of its own, if its image's latest review was a rejection that still holds."""
    result = session.get_one(Outcome, job.id).result
    latest = (last_verdicts.of_images(session, job.study_id, result["source_uids"], eye) for eye in (None, job.eye))
    if not (
        last := next((last for last in latest if last and holds(last, job, last_verdicts.findings_of(result))), None)
    ):
        return
    its_reviews = reviews.of_report(session, job.report_uid)
    if its_reviews and its_reviews[-1].verdict == "rejected":
        return
    given = as_carried_over(last, session.scalar(select(Review).where(Review.uid == last.review_uid)))
    earlier = [parse(review.content) for review in its_reviews]
    document = review_report(Report(parse(report_file)), earlier, given, VERSION)
    review = Review(uid=document.SOPInstanceUID, report_uid=job.report_uid, at=last.at, content=encoded(document))
    review.reviewer, review.verdict, review.reason = last.reviewer, last.verdict, last.reason
    review.comment = given.comment
    reviews.record(session, trail.CARRIED_OVER, review, job, carried_from=last.review_uid)


def as_carried_over(last: LastVerdict, original: Review | None) -> Verdict:
    """Restates a verdict. If the original was erased with its study, its comment and reviewer's full name are gone."""
    day = datetime.date.fromtimestamp(last.at)
    comment = f"Carried over from the review of {day}, which was of an earlier analysis of this image."
    if not original:
        return Verdict(last.verdict, last.reason, comment, last.reviewer, PRODUCT)
    signed = Report(parse(original.content))
    organization = text(signed.dataset.VerifyingObserverSequence[0], "VerifyingOrganization")
    comment = f"{comment} {original.comment}".strip()
    return Verdict(last.verdict, last.reason, comment, signed.text(codes.REVIEWER), organization)


def is_known(session: Session, review_uid: str) -> bool:
    return session.scalar(select(Review.number).where(Review.uid == review_uid).limit(1)) is not None


class Found(NamedTuple):
    """A review as its file gives it."""

    review: Review
    digest: str
    eye: Eye | None
    source_uids: list[str]

    @classmethod
    def in_file(cls, file: bytes) -> Self:
        report = Report(parse(file))
        reason = report.code(codes.REASON)
        review = Review(
            uid=report.uid,
            report_uid=report.predecessors[0],
            at=datetime.datetime.strptime(text(report.dataset, "ObservationDateTime"), "%Y%m%d%H%M%S%z").timestamp(),
            reviewer=report.text(codes.REVIEWER) or "unnamed",
            verdict=report.verdict,
            reason=next((name for name, code in codes.REASONS.items() if reason and code == reason), None),
            comment=report.text(codes.COMMENT),
            content=file,
        )
        return cls(review, report.digest, report.eye, report.evidence(segmentations=False))


def position_of(review: Review) -> int:
    """Each review names its report and all the reviews before it, so they can arrive in any order."""
    return len(Report(parse(review.content)).predecessors)


def recover(session: Session, study_id: str, found: Found, stays: bool) -> list[Job]:
    """Takes in a review that has come back from a PACS, or that is newer than a restored ledger.

    Anyone who may send images could write one, so an acceptance counts only if the trail records it. Unless its file
    `stays` in Orthanc, only its verdict is kept. Gives the finished jobs of its study that have another report.
    """
    review = found.review
    is_recorded = trail.reviews_given(session, review.report_uid).get(review.uid) == found.digest
    before = reviews.of_report(session, review.report_uid)
    if not (is_recorded or review.verdict == "rejected") or (before and position_of(before[-1]) >= position_of(review)):
        return []
    review.reviewer = trail.reviewer_of(session, review.uid) or review.reviewer
    done = [job for job in session.scalars(select(Job).filter_by(study_id=study_id)) if job.state is State.DONE]
    job = next((job for job in done if job.report_uid == review.report_uid), None)
    last = last_verdicts.of_images(session, study_id, found.source_uids)
    # A review that the trail records has been noted before, so it is not later than the last that is known.
    if not last or (before and last.review_uid == before[-1].uid) or (not is_recorded and review.at >= int(last.at)):
        result = session.get_one(Outcome, job.id).result if job else None
        last_verdicts.note(session, study_id, found.source_uids, review, found.eye, result)
    elif last.report_uid == review.report_uid and last.review_uid != review.uid:
        return []
    if stays:
        reviews.record(session, trail.RECOVERED, review, job)
    if job:
        reviews.apply(session, job)
    return [other for other in done if other.report_uid not in (None, review.report_uid)]


def carry_over_late(session: Session, job_id: str, report_file: bytes) -> None:
    """Carries a rejection over to a job that had finished when the review came back, unless it has its own verdict."""
    job = session.scalar(select(Job).where(Job.id == job_id))
    if job and job.state is State.DONE and not job.verdict:
        carry_over(session, job, report_file)
        reviews.apply(session, job)
