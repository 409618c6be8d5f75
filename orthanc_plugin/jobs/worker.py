"""The worker process: `python -m orthanc_plugin.jobs.worker DATA_DIR ORTHANC_URL SETTINGS_AS_JSON`."""

import logging
import os
import select
import signal
import sys
import time
from pathlib import Path
from typing import BinaryIO

import httpx

from orthanc_plugin.config import Settings
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.jobs.queue import Queue
from orthanc_plugin.jobs.steps import Steps
from orthanc_plugin.jobs.watcher import Watcher
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.tables import State
from orthanc_plugin.logs import log_to_stderr
from pipelines.manifest import ModelError
from pipelines.runner import Models

log = logging.getLogger("orthanc_plugin.jobs.worker")

POLL_S = 1.0
PIPE_BYTES = 65536  # all that a pipe holds, so no line is split


def work(folder: DataFolder, url: str, settings: Settings) -> None:
    orthanc, ledger = Orthanc(url), Ledger(folder.ledger)
    watcher = Watcher(orthanc, ledger)
    models = Models(settings.models, settings.device)
    queue = Queue(folder.queue, Steps(orthanc, ledger, models, settings.methods, folder.spool))
    for job_id in ledger.jobs_in(State.OPEN):
        queue.analyze(job_id)
    reconcile_at = 0.0
    # Opened for writing too, so that it neither waits for Orthanc nor reads as ended.
    with open(folder.wake_pipe, "r+b", buffering=0) as pipe:
        print("ready", flush=True)
        while True:
            try:
                watcher.follow_changes()
                if time.monotonic() >= reconcile_at:
                    watcher.reconcile()
                    reconcile_at = time.monotonic() + settings.jobs.reconcile_seconds
                opened = ledger.open_jobs(settings.jobs.quiet_seconds)
                for job_id in ledger.jobs_in(State.STALE):
                    queue.withdraw(job_id)
                for job_id in opened:
                    queue.analyze(job_id)
                queue.record_failures()
                for instance_id in wait_for_deletions(pipe):
                    watcher.look_at(instance_id)
            except httpx.HTTPError as error:
                log.warning("Orthanc does not answer: %s", error)
                reconcile_at = 0.0
                time.sleep(POLL_S)


def wait_for_deletions(pipe: BinaryIO) -> list[str]:
    """Sleeps until the script tells of a change. A deletion's line names its instance; an arrival's is empty."""
    woken, _, _ = select.select([pipe], [], [], POLL_S)
    return pipe.read(PIPE_BYTES).decode().split() if woken else []


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # jobs are durable, so it may stop anywhere
    log_to_stderr()
    try:
        work(DataFolder(Path(sys.argv[1])), sys.argv[2], Settings.model_validate_json(sys.argv[3]))
    except (CannotRun, ModelError) as error:
        print(error, flush=True)
    except Exception:
        log.exception("The worker failed")
    os._exit(1)  # the queue's threads would keep the process alive


if __name__ == "__main__":
    main()
