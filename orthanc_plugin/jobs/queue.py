"""DBOS hands each job to one worker, by priority, and a dead worker's job to another. The ledger is the record."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from queue import Empty, SimpleQueue

from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID

QUEUE = "jobs"
# DBOS's default is a hash of the code, which would keep workers of two releases from sharing jobs.
APPLICATION_VERSION = "1"
UNFINISHED = ("ENQUEUED", "PENDING")


class Queue:
    def __init__(self, database: Path | str, worker: str) -> None:
        self.database, self.worker, self.is_closed = database, worker, False
        self.url = f"sqlite:///{database}" if isinstance(database, Path) else database
        self.handed: SimpleQueue[tuple[str, Future[None]]] = SimpleQueue()

    def open(self) -> None:
        """A queue in a file is this worker's alone, and starts empty, whatever state it was left in."""
        if isinstance(self.database, Path):
            for path in self.database.parent.glob(f"{self.database.name}*"):
                path.unlink()
        DBOS(
            config={
                "name": "orthanc-retina",
                "system_database_url": self.url,
                "application_version": APPLICATION_VERSION,
                "executor_id": self.worker,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "ERROR",
                "sys_db_pool_size": 4,
                "use_listen_notify": False,
            }
        )

        @DBOS.workflow(name="analysis", max_recovery_attempts=None)  # The ledger counts the tries that are to blame.
        async def analysis(job_id: str) -> None:
            """It only waits for the job, since Python would not exit while one of DBOS's threads ran it."""
            if task := asyncio.current_task():  # Left alone, DBOS would look for the next job only at its next poll.
                task.add_done_callback(lambda _: self.is_closed or task.cancelled() or DBOS.wake_queue(QUEUE))
            ended: Future[None] = Future()
            ended.set_running_or_notify_cancel()
            self.handed.put((job_id, ended))
            await asyncio.wrap_future(ended)

        self.analysis = analysis
        DBOS.launch()
        DBOS.register_queue(QUEUE, worker_concurrency=1, polling_interval_sec=0.25)

    def close(self) -> None:
        self.is_closed = True
        DBOS.destroy(destroy_registry=True)

    @contextlib.contextmanager
    def next_job(self, wait_s: float) -> Iterator[str | None]:
        """Gives None if no job comes in time. The job is this worker's until the block ends."""
        job_id, ended = None, Future[None]()
        with contextlib.suppress(Empty):
            job_id, ended = self.handed.get(timeout=wait_s)
        try:
            yield job_id
        finally:
            ended.set_result(None)

    def refill(self, due: Mapping[str, int], alive: Sequence[str]) -> None:
        """`due` gives each job's priority. One that has left the queue and is still open is queued again."""
        try:
            if isinstance(self.database, Path):
                self.database.stat()  # SQLite can still read a file that was deleted, but DBOS can start no job in it.
            held = {entry.workflow_id: entry for entry in DBOS.list_workflows(load_input=False, load_output=False)}
            if ended := [job_id for job_id, entry in held.items() if entry.status not in UNFINISHED]:
                DBOS.delete_workflows(ended)
            if dead := {str(entry.executor_id) for entry in held.values() if entry.status == "PENDING"} - set(alive):
                DBOS.recover_workflows(sorted(dead))
            for job_id, priority in due.items():
                if job_id not in held:
                    with SetWorkflowID(job_id), SetEnqueueOptions(priority=priority):
                        DBOS.enqueue_workflow(QUEUE, self.analysis, job_id)
                    DBOS.wake_queue(QUEUE)
        except Exception:
            if isinstance(self.database, Path) and not self.is_closed:  # The file may have been deleted or damaged.
                DBOS.destroy(destroy_registry=True)
                self.open()
            raise
