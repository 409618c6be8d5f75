"""The images that follow-up links to one another."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.clinical import Image, image_of
from orthanc_plugin.ledger.tables import Job, State
from orthanc_plugin.results import Status


def same_eye(session: Session, job: Job) -> list[Image]:
    """Analysed images of this patient, eye and kind, the oldest first."""
    if not (job.patient and job.eye):
        return []
    linked = (job.eye, job.pipeline, Status.ANALYZED, State.DONE)
    of_patient = session.scalars(select(Job).where(Job.patient == job.patient).order_by(Job.number))
    found = [other for other in of_patient if (other.eye, other.pipeline, other.status, other.state) == linked]
    images = [image for other in found if (image := image_of(session, other))]
    return sorted(images, key=lambda image: (image.job.study_date, image.result.acquired or ""))
