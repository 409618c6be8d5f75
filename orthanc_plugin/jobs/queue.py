"""The queue hands the next few jobs to workers, and a dead worker's to another. The ledger refills it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID

QUEUE = "jobs"
# DBOS's default is a hash of the code, which would keep workers of two releases from sharing jobs.
APPLICATION_VERSION = "1"
UNFINISHED = ("ENQUEUED", "PENDING")


class Queue:
    def __init__(self, database: Path | str, worker: str, run: Callable[[str], None]) -> None:
        self.database, self.worker, self.run = database, worker, run

    def open(self) -> None:
        """A queue in a file is this worker's alone, and starts empty, whatever state it was left in."""
        if isinstance(self.database, Path):
            for path in self.database.parent.glob(f"{self.database.name}*"):
                path.unlink()
        DBOS(
            config={
                "name": "orthanc-retina",
                "system_database_url": f"sqlite:///{self.database}"
                if isinstance(self.database, Path)
                else self.database,
                "application_version": APPLICATION_VERSION,
                "executor_id": self.worker,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "ERROR",
                "sys_db_pool_size": 4,
                "use_listen_notify": False,
            }
        )

        @DBOS.step(name="run")
        def step(job_id: str) -> None:
            self.run(job_id)

        @DBOS.workflow(name="analysis", max_recovery_attempts=None)  # the ledger counts the tries that are to blame
        def analysis(job_id: str) -> None:
            step(job_id)

        self.analysis = analysis
        DBOS.launch()
        DBOS.register_queue(QUEUE, worker_concurrency=1, polling_interval_sec=0.25)

    def refill(self, due: Mapping[str, int], alive: Sequence[str]) -> None:
        """`due` gives each job's priority. One that has left the queue and is still open is queued again."""
        try:
            self.top_up(due, alive)
        except Exception:
            if isinstance(self.database, Path):  # it may have been deleted or damaged
                DBOS.destroy(destroy_registry=True)
                self.open()
            raise

    def top_up(self, due: Mapping[str, int], alive: Sequence[str]) -> None:
        held = DBOS.list_workflows(load_input=False, load_output=False)
        if ended := [entry.workflow_id for entry in held if entry.status not in UNFINISHED]:
            DBOS.delete_workflows(ended)
        if dead := {str(entry.executor_id) for entry in held if entry.status == "PENDING"} - set(alive):
            DBOS.recover_workflows(sorted(dead))
        queued = {entry.workflow_id for entry in held}
        for job_id, priority in due.items():
            if job_id not in queued:
                with SetWorkflowID(job_id), SetEnqueueOptions(priority=priority):
                    DBOS.enqueue_workflow(QUEUE, self.analysis, job_id)
                DBOS.wake_queue(QUEUE)
