"""Every change to the ledger, each as one transaction."""

import time
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, create_engine, event, func, select, update
from sqlalchemy.orm import Session, sessionmaker

from orthanc_plugin.errors import CannotRun
from orthanc_plugin.ledger.tables import Cursor, Instance, Job, Outcome, Role, State, Upload
from orthanc_plugin.results import Result

CHANGES = "changes"
CURRENT = (State.OPEN, State.DONE)


class Ledger:
    def __init__(self, path: Path) -> None:
        """Creates the file, or brings it to the present format."""
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": 60, "isolation_level": None}
        )
        # The driver would start a transaction only at the first write, after the reads that it rests on.
        event.listen(self.engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
        self.transaction = sessionmaker(self.engine, expire_on_commit=False).begin
        config = Config()
        config.set_main_option("script_location", "orthanc_plugin.ledger:migrations")
        with self.engine.begin() as config.attributes["connection"]:
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise CannotRun(f"{path} was written by a newer release. {error}") from None

    def cursor(self) -> int:
        with self.transaction() as session:
            return session.scalar(select(Cursor.position).where(Cursor.name == CHANGES)) or 0

    def save_cursor(self, position: int) -> None:
        with self.transaction() as session:
            session.merge(Cursor(name=CHANGES, position=position))

    def file_uuids(self, ids: Sequence[str] | None = None) -> dict[str, str]:
        """Of some instances, or of all."""
        query = select(Instance.id, Instance.file_uuid)
        with self.transaction() as session:
            return dict(session.execute(query if ids is None else query.where(Instance.id.in_(ids))).all())

    def notice(self, instance_id: str, file_uuid: str, series_id: str, role: Role) -> None:
        """An instance is new, or has new content."""
        with self.transaction() as session:
            remove(session, instance_id)
            session.add(
                Instance(id=instance_id, file_uuid=file_uuid, series_id=series_id, role=role, noticed_at=time.time())
            )

    def forget(self, instance_id: str) -> None:
        with self.transaction() as session:
            remove(session, instance_id)

    def open_jobs(self, quiet_seconds: float) -> list[str]:
        """A job for each waiting image, and one for all the B-scans of each series that has gone quiet."""
        waiting, b_scan = Instance.job_id.is_(None), Instance.role == Role.B_SCAN
        with self.transaction() as session:
            images = session.scalars(
                select(Instance).where(waiting, Instance.role == Role.IMAGE).order_by(Instance.noticed_at)
            )
            batches: list[Sequence[Instance]] = [[image] for image in images]
            quiet = func.max(Instance.noticed_at) <= time.time() - quiet_seconds
            for series_id in session.scalars(
                select(Instance.series_id).where(waiting, b_scan).group_by(Instance.series_id).having(quiet)
            ).all():
                batches.append(session.scalars(select(Instance).where(b_scan, Instance.series_id == series_id)).all())
            return [open_job(session, batch) for batch in batches]

    def jobs_in(self, state: State) -> list[str]:
        with self.transaction() as session:
            return list(session.scalars(select(Job.id).where(Job.state == state).order_by(Job.created_at)))

    def sources(self, job_id: str) -> dict[str, str]:
        """The file of each instance that an open job is to read. Any other job has none."""
        query = select(Instance.id, Instance.file_uuid).join(Job).where(Job.id == job_id, Job.state == State.OPEN)
        with self.transaction() as session:
            return dict(session.execute(query).all())

    def expect_uploads(self, job_id: str, sop_instance_uids: Iterable[str]) -> None:
        with self.transaction() as session:
            for uid in sop_instance_uids:
                session.merge(Upload(job_id=job_id, sop_instance_uid=uid))

    def finish(self, job_id: str, results: Sequence[Result]) -> None:
        with self.transaction() as session:
            job = session.get_one(Job, job_id)
            if job.state is State.OPEN:
                job.state, job.finished_at = State.DONE, time.time()
                for number, result in enumerate(results):
                    session.add(
                        Outcome(
                            job_id=job_id, number=number, status=result.status, result=result.model_dump(mode="json")
                        )
                    )

    def uploads_only_of(self, job_id: str) -> list[str]:
        """An unchanged resend gives the same objects, which then belong to its job too."""
        others = select(Upload.sop_instance_uid).join(Job).where(Job.id != job_id, Job.state.in_(CURRENT))
        own = select(Upload.sop_instance_uid).where(Upload.job_id == job_id)
        with self.transaction() as session:
            uids = session.scalars(own).all()
            shared = set(session.scalars(others.where(Upload.sop_instance_uid.in_(uids))))
            return [uid for uid in uids if uid not in shared]

    def first_sources(self, job_id: str) -> list[str]:
        """A SOP Instance UID of each image or volume for which the job stored objects."""
        with self.transaction() as session:
            results = session.scalars(select(Outcome.result).where(Outcome.job_id == job_id))
            return [result["source_uids"][0] for result in results if result["series"]]

    def mark_withdrawn(self, job_id: str) -> None:
        with self.transaction() as session:
            session.get_one(Job, job_id).state = State.WITHDRAWN

    def results_of(self, instance_id: str, file_uuid: str) -> list[Result]:
        """What the job that read this very file found; nothing until it is done."""
        query = (
            select(Outcome.result)
            .join(Instance, Instance.job_id == Outcome.job_id)
            .where(Instance.id == instance_id, Instance.file_uuid == file_uuid)
            .order_by(Outcome.number)
        )
        with self.transaction() as session:
            return [Result.model_validate(result) for result in session.scalars(query)]


def open_job(session: Session, instances: Sequence[Instance]) -> str:
    for earlier in {instance.job_id for instance in instances}:
        make_stale(session, earlier)
    session.add(job := Job(id=uuid.uuid4().hex, state=State.OPEN, created_at=time.time()))
    session.flush()
    for instance in instances:
        instance.job_id = job.id
    return job.id


def remove(session: Session, instance_id: str) -> None:
    if instance := session.get(Instance, instance_id):
        make_stale(session, instance.job_id)
        session.delete(instance)
        session.flush()


def make_stale(session: Session, job_id: str | None) -> None:
    """Its instances wait again, for the job that will replace it."""
    if job_id:
        session.get_one(Job, job_id).state = State.STALE
        session.execute(update(Instance).where(Instance.job_id == job_id).values(job_id=None, noticed_at=time.time()))
