"""The single B-scans of one eye in a series are a batch. Each take among them has a job of its own."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.intake import jobs_of, replace, sources_of
from orthanc_plugin.ledger.tables import CURRENT, Job, State


def current_jobs(session: Session, batch: str) -> list[Job]:
    return [job for job in session.scalars(select(Job).where(Job.batch == batch)) if job.state in CURRENT]


def sources_by_job(session: Session, batch: str) -> dict[str, set[str]]:
    return {job.id: set(sources_of(session, job.id)) for job in current_jobs(session, batch)}


def regroup(session: Session, batch: str, seen: Mapping[str, set[str]], takes: Sequence[set[str]]) -> bool:
    """Gives each take a job; one that holds exactly a take stands. Returns False if the batch is not as `seen`."""
    if sources_by_job(session, batch) != seen:
        return False
    jobs = current_jobs(session, batch)
    for take in (take for take in takes if take not in seen.values()):
        former = sorted((job for job in jobs if seen[job.id] & take), key=lambda job: job.number)
        new = replace(session, former[-1], sorted(take))
        new.due_at = max(job.due_at for job in former)
        new.priority, new.forward = min(job.priority for job in former), any(job.forward for job in former)
        # Earlier analyses of a volume that has since grown were of a part of it.
        outgrown = jobs_of(session, sorted(take), [State.SUPERSEDED]) if former[1:] else ()
        for job in (*former, *outgrown):
            job.state = State.STALE
    return True
