"""Which of our objects should be in Orthanc."""

from collections.abc import Sequence

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.instances import ask_again
from orthanc_plugin.ledger.intake import jobs_of
from orthanc_plugin.ledger.tables import STANDING, Job, State, Upload


def uploads_of(session: Session, job_id: str) -> Sequence[str]:
    return session.scalars(select(Upload.uid).where(Upload.job_id == job_id)).all()


def results_of(session: Session, instance_id: str) -> list[tuple[Job, str]]:
    """Returns the UIDs of the objects that should stand beside an instance, each with its job."""
    done = jobs_of(session, [instance_id], [State.DONE])
    wanted = select(Upload.uid).where(Upload.wanted)
    return [(job, uid) for job in done for uid in session.scalars(wanted.where(Upload.job_id == job.id))]


def owners(session: Session, uid: str) -> list[Job]:
    """The jobs for which an object should be in Orthanc. A repeat of an analysis gives the same objects."""
    query = select(Job).join(Upload, Upload.job_id == Job.id).where(Upload.uid == uid, Upload.wanted)
    return [job for job in session.scalars(query) if job.state in STANDING]


def made_here(session: Session, uids: Sequence[str]) -> bool:
    """Whether we made any of these objects."""
    return bool(session.scalar(select(exists().where(Upload.uid.in_(uids)))))


def is_stray(session: Session, uid: str, study_id: str) -> bool:
    """Whether an object that we made has come late, or been moved to another patient or study."""
    return made_here(session, [uid]) and study_id not in {job.study_id for job in owners(session, uid)}


def mend(session: Session, uid: str, study_id: str) -> None:
    """Follows our deletion of an object: if another job has come to want it meanwhile, that job is run again."""
    for job in owners(session, uid):
        if job.study_id == study_id:
            ask_again(session, job.id)
