"""A report stands while the files that replaced its image are compared with what was analysed."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as changed

from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_io.stored.look import Likeness
from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.intake import Label, relabel, remark, replace, sources_of
from orthanc_plugin.ledger.jobs import MOST_TRIES, by_id
from orthanc_plugin.ledger.tables import STANDING, Instance, Job, Source, State

UNSURE = "It was sent again in a form that cannot be compared with what was analysed, so its result stands."


@dataclass(frozen=True)
class Resend:
    job: Job
    digests: dict[str, str | None]  # The keys are the instances' identifiers.


def due(session: Session, limit: int) -> Sequence[str]:
    resent = select(Job).where(Job.is_resent.is_(True)).order_by(Job.due_at).limit(limit)
    return [job.id for job in session.scalars(resent) if job.due_at <= time.time()]


def of_job(session: Session, job_id: str) -> Resend | None:
    job = by_id(session, job_id)
    if not (job and job.is_resent and job.state in STANDING):
        return None
    files = select(Instance.id, Instance.digest).join(Source, Source.instance_id == Instance.id)
    return Resend(job, dict(session.execute(files.where(Source.job_id == job_id)).all()))


def conclude(session: Session, compared: Resend, likeness: Likeness, label: Label | None = None) -> None:
    """Acts on a comparison. `label` describes the new files. If one has changed again, the comparison is repeated."""
    resend = of_job(session, compared.job.id)
    if not resend or resend.digests != compared.digests:
        return
    job = resend.job
    job.is_resent = False
    trail.record(session, "compared", job.id, likeness=likeness)
    if likeness is not Likeness.OTHER:
        remark(session, job, UNSURE if likeness is Likeness.UNSURE else None)
        if label:  # An issuer that only this copy states must not part it from the patient's other visits.
            relabel(job, changed(label, patient=job.patient or label.patient))
    elif job.state is State.SUPERSEDED:
        job.state = State.STALE
    else:
        replace(session, job, sources_of(session, job.id))
        for instance_id in resend.digests:  # Their new headers may route or group them otherwise.
            session.get_one(Instance, instance_id).asked = True


def count_try(session: Session, job_id: str) -> None:
    if resend := of_job(session, job_id):
        resend.job.tries += 1
        if resend.job.tries >= MOST_TRIES:
            conclude(session, resend, Likeness.UNSURE)
