"""The images that follow-up links to one another."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.shown.clinical import Image, image_of
from orthanc_plugin.ledger.tables import Job, State
from orthanc_plugin.report.results import Status
from pipelines.model.scan import Kind


def same_eye(session: Session, job: Job) -> list[Image]:
    """Every image that may be of this patient's eye, whatever its outcome, the oldest first.

    Photographs of any field belong together, and so do OCT scans. An image that failed may not have told its kind.
    """
    if not (job.patient and job.eye):
        return []

    def is_linked(other: Job) -> bool:
        if other.state is not State.DONE or other.eye not in (job.eye, None):
            return False
        if other.pipeline is None:
            return other.status == Status.FAILED
        return (other.pipeline == Kind.OCT) == (job.pipeline == Kind.OCT)

    of_patient = session.scalars(select(Job).where(Job.patient == job.patient).order_by(Job.number)).all()
    images = [image for other in of_patient if is_linked(other) and (image := image_of(session, other))]
    return sorted(images, key=lambda image: (image.job.study_date, image.result.acquired or ""))


def waiting_before(session: Session, job: Job) -> int:
    """How many of the patient's earlier images are yet to be analysed. Their eye and kind are not known until then."""
    earlier = Job.patient == job.patient, Job.study_date < job.study_date, Job.state == State.OPEN
    return session.execute(select(func.count()).where(*earlier)).scalar_one() if job.patient else 0
