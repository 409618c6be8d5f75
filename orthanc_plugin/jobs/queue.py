"""The durable queue. It holds only job identifiers, and can be rebuilt from the ledger."""

import time
from collections.abc import Callable
from pathlib import Path

import httpx
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID
from dbos import error as dbos_errors

from orthanc_plugin.jobs.steps import Steps

QUEUE = "jobs"
# DBOS's default is a hash of the code, which would strand waiting jobs at each upgrade.
APPLICATION_VERSION = "1"
EXECUTOR_ID = "worker"
MOST_CRASHES = 3
GAVE_UP = ["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Queue:
    """One job runs at a time, so a withdrawal never crosses an upload."""

    def __init__(self, path: Path, steps: Steps) -> None:
        self.steps = steps
        DBOS(
            config={
                "name": "orthanc-retina",
                "system_database_url": f"sqlite:///{path}",
                "application_version": APPLICATION_VERSION,
                "executor_id": EXECUTOR_ID,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "WARNING",
            }
        )
        analyze, store, withdraw = (durable(step) for step in (steps.analyze, steps.store, steps.withdraw))

        @DBOS.workflow(name="analysis", max_recovery_attempts=MOST_CRASHES)
        def analysis(job_id: str) -> None:
            try:
                analyze(job_id)
                store(job_id)
            except dbos_errors.DBOSMaxStepRetriesExceeded as error:  # which does not name the cause
                raise RuntimeError(error.errors[-1]) from None

        @DBOS.workflow(name="withdrawal")
        def withdrawal(job_id: str) -> None:
            withdraw(job_id)

        self.analysis, self.withdrawal = analysis, withdrawal
        DBOS.launch()
        DBOS.register_queue(QUEUE, worker_concurrency=1, polling_interval_sec=0.25)

    def analyze(self, job_id: str) -> None:
        """For a job that is open in the ledger. Asking twice runs it once."""
        if (status := DBOS.get_workflow_status(job_id)) and status.status == "SUCCESS":
            DBOS.delete_workflow(job_id)  # the ledger is older than the queue, as after a restore
        with SetWorkflowID(job_id):
            DBOS.enqueue_workflow(QUEUE, self.analysis, job_id)

    def record_failures(self) -> None:
        """A job that the queue has given up on still gets its outcome."""
        for status in DBOS.list_workflows(name="analysis", status=GAVE_UP, load_input=False):
            cause = status.error or "The worker stopped each time that it tried this image."
            self.steps.fail(status.workflow_id, f"The job could not finish; send the image again. {cause}")
            DBOS.delete_workflow(status.workflow_id)

    def withdraw(self, job_id: str) -> None:
        status = DBOS.get_workflow_status(name := f"withdraw-{job_id}")
        if status is None:
            with SetWorkflowID(name):
                DBOS.enqueue_workflow(QUEUE, self.withdrawal, job_id)
        elif status.status in GAVE_UP:
            DBOS.delete_workflow(name)  # the next round asks again


def durable(step: Callable[[str], None]) -> Callable[[str], None]:
    """Waits out an Orthanc that is down, for as long as it takes. Other errors get a few tries."""

    @DBOS.step(name=step.__name__, retries_allowed=True, max_attempts=4)
    def patiently(job_id: str) -> None:
        while True:
            try:
                return step(job_id)
            except httpx.TransportError:
                time.sleep(1)

    return patiently
