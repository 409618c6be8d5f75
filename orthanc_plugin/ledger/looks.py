"""What the image of each job with a report looked like."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_io.stored.look import Look
from dicom_io.stored.person import Person
from orthanc_plugin.ledger.tables import Job, StoredLook


def of_job(session: Session, job_id: str) -> Look | None:
    stored = session.get(StoredLook, job_id)
    return Look.model_validate_json(stored.look) if stored and stored.look else None


def without_pixels(job: Job) -> Look:
    """Returns all that is known of the image of a job from before format 3, once its report has gone."""
    person = Person(job.patient_id, "", job.patient_name, job.birth_date)
    return Look.model_validate({"kind": job.pipeline, "person": person, "eye": job.eye})


def lacking(session: Session, limit: int) -> Sequence[Job]:
    unread = select(StoredLook.job_id).where(StoredLook.pixel_digest.is_(None)).limit(limit)
    return session.scalars(select(Job).where(Job.id.in_(session.scalars(unread).all()))).all()


def save(session: Session, by_job: dict[str, Look]) -> None:
    for job_id, look in by_job.items():
        if stored := session.get(StoredLook, job_id):
            stored.pixel_digest, stored.look = look.pixel_digest, look.model_dump_json()
