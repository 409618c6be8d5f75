"""All that an instance's arrival sets off: its job, and the withdrawal of what it corrects."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_io.stored.rejection import Rejection
from orthanc_plugin.ledger import intake
from orthanc_plugin.ledger.changes import deletions
from orthanc_plugin.ledger.intake import Arrival
from orthanc_plugin.ledger.tables import Instance, RejectedImage, Role


def notice(session: Session, arrival: Arrival, rejection: Rejection | None = None) -> None:
    """`rejection` is what the instance says, if it is an IOCM rejection note."""
    intake.notice(session, arrival)
    if rejection:
        reject(session, arrival, rejection)
    deletions.reconsider(session, [arrival.uid, arrival.modified_from, *(rejection.uids if rejection else ())])


def reject(session: Session, note: Arrival, rejection: Rejection) -> None:
    """The watcher then routes each rejected image anew, and it is skipped for that reason."""
    study_id = note.label.study_id
    for uid in rejection.uids:
        session.merge(RejectedImage(note_id=note.id, uid=uid, study_id=study_id, title=rejection.title))
    cited = Instance.study_id == study_id, Instance.uid.in_(rejection.uids)
    for image in session.scalars(select(Instance).where(*cited)).all():
        if image.role is Role.SOURCE:
            intake.release(session, image.id)
            image.asked = True


def why_rejected(session: Session, study_id: str, uid: str) -> str | None:
    title = session.scalar(select(RejectedImage.title).filter_by(uid=uid, study_id=study_id).limit(1))
    return title and f'A rejection note in its study says "{title}".'
