"""A worker takes jobs from the queue. One of the workers also leads: it watches Orthanc, and forwards."""

import contextlib
import hashlib
import logging
import shutil
import socket
import threading
import time
from collections.abc import Callable, Sequence

import httpx
from sqlalchemy.exc import DBAPIError

from orthanc_plugin.config import Settings
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun, Outage
from orthanc_plugin.jobs.analyser import Analyser, Crashed
from orthanc_plugin.jobs.forwarding.forwarder import Forwarder
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.jobs.queue import Queue
from orthanc_plugin.jobs.steps import Steps
from orthanc_plugin.jobs.uploads import Rejected, store_reviews
from orthanc_plugin.jobs.watching.resends import read_old_looks
from orthanc_plugin.jobs.watching.watcher import Watcher
from orthanc_plugin.jobs.watching.withdrawal import withdraw_stale
from orthanc_plugin.ledger import clock, jobs, tables, workers
from orthanc_plugin.ledger.changes import deletions, resends
from orthanc_plugin.ledger.intake import REST_SECONDS
from orthanc_plugin.ledger.ledger import Ledger, cause_of
from orthanc_plugin.report.results import VERSION

log = logging.getLogger(__name__)

POLL_S = 0.25
AFTER_TROUBLE_S = 2
IDLE_S = 5
TICK_S = 2
QUEUED_PER_WORKER = 16  # This is more than a worker can finish between two refills.
RECONCILE_REST = 10  # times as long as the last comparison took
SHARED_SETTINGS = {"report", "fundus", "oct", "uwf", "rule"}


class Worker:
    def __init__(
        self, folder: DataFolder, settings: Settings, orthanc: Orthanc, ledger: Ledger, analyser: Analyser
    ) -> None:
        self.folder, self.settings = folder, settings
        self.orthanc, self.ledger, self.analyser = orthanc, ledger, analyser
        self.id = folder.worker_id()
        self.watcher = Watcher(orthanc, ledger, settings)
        self.steps = Steps(self.id, orthanc, ledger, self.watcher, analyser, settings, folder.spool)
        self.queue = Queue(settings.database or folder.queue, self.id)
        self.forwarders = [Forwarder(destination, settings, self.watcher) for destination in settings.forward]
        self.stopping = threading.Event()
        self.troubles: dict[str, str] = {}  # by duty
        self.alive: Sequence[str] = ()
        self.alive_until = self.reconcile_at = 0.0
        self.ticked_at = time.monotonic()

    @property
    def leads(self) -> bool:
        return time.monotonic() < self.alive_until and self.alive[0] == self.id

    def start(self) -> None:
        self.beat()
        self.clear_spool()
        self.queue.open()
        self.repeat("heartbeat", self.beat, min(self.settings.jobs.takeover_seconds / 4, 5))
        self.repeat("jobs", self.work, 0)
        self.repeat("erasing", self.ledger.scrub, 5)
        self.lead("watching", self.watch)
        self.lead("storing reviews", lambda: store_reviews(self.watcher))
        self.lead("comparing", self.reconcile)
        self.repeat("keeping time", self.tick, TICK_S)
        self.lead("reading old reports", lambda: read_old_looks(self.orthanc, self.ledger), IDLE_S)
        for forwarder in self.forwarders:
            self.lead(f"forwarding to {forwarder.name}", forwarder.send_next)

    def lead(self, duty: str, act: Callable[[], bool | None], pause_s: float = POLL_S) -> None:
        self.repeat(duty, lambda: self.leads and act(), pause_s)

    def stop(self) -> None:
        """Jobs are durable, so it may stop anywhere. Another worker need not wait to take over."""
        self.stopping.set()
        with contextlib.suppress(DBAPIError):
            self.ledger.write(workers.resign, self.id)
        self.queue.close()

    def repeat(self, duty: str, act: Callable[[], bool | None], pause_s: float) -> None:
        """Runs `act` in a thread of its own until the worker stops, with no pause while it says that there is more."""

        def loop() -> None:
            while not self.stopping.is_set():
                try:
                    more = act()
                    self.troubles.pop(duty, None)
                    self.stopping.wait(0 if more else pause_s)
                except Exception as error:  # A duty never ends.
                    self.report(duty, error)

        threading.Thread(target=loop, name=duty, daemon=True).start()

    def report(self, duty: str, error: Exception) -> None:
        """Logs it once, shows it on the status page, and waits a little."""
        trouble = outage_in(error) or f"An error in {duty}: {type(error).__name__}. The log has more."
        if not self.stopping.is_set() and trouble not in self.troubles.values():
            log.warning("%s", trouble, exc_info=None if outage_in(error) else error)
        self.troubles[duty] = trouble
        self.stopping.wait(AFTER_TROUBLE_S)

    def beat(self) -> None:
        shared = self.settings.model_dump(include=SHARED_SETTINGS), [to.label for to in self.settings.forward]
        me = tables.Worker(
            id=self.id,
            host=socket.gethostname(),
            provider=self.analyser.provider,
            version=VERSION,
            settings=hashlib.sha256(repr(shared).encode()).hexdigest()[:12],
            trouble=" ".join(dict.fromkeys(self.troubles.copy().values())) or None,
        )
        started, seconds = time.monotonic(), self.settings.jobs.takeover_seconds
        self.alive = self.ledger.write(workers.beat, me, seconds)
        self.alive_until = started + seconds

    def tick(self) -> None:
        before, self.ticked_at = self.ticked_at, time.monotonic()
        if self.leads:
            self.ledger.write(clock.advance, self.ticked_at - before)
            self.ledger.write(clock.restart_timers, max(self.settings.jobs.quiet_seconds, REST_SECONDS))
            self.ledger.write(deletions.erase_old)

    def watch(self) -> bool:
        """Queues jobs only after reading the change log, in which a late B-scan may restart a quiet timer."""
        self.watcher.follow_changes()
        self.watcher.follow_deletions()
        more = self.watcher.follow_requests()
        try:
            withdraw_stale(self.orthanc, self.ledger)
        finally:
            most = QUEUED_PER_WORKER * len(self.alive)
            # A resend comes first, since it may be a correction of a result that still stands.
            due = dict.fromkeys(self.ledger.read(resends.due, most), 1)
            due |= {job_id: 1 + rank for job_id, rank in self.ledger.read(jobs.due, most).items()}
            self.queue.refill(due, self.alive)
        return more

    def reconcile(self) -> None:
        if self.watcher.in_doubt.is_set() or time.monotonic() >= self.reconcile_at:
            self.watcher.in_doubt.clear()
            started, self.reconcile_at = time.monotonic(), 0
            self.watcher.reconcile()
            self.reconcile_at = time.monotonic() + self.settings.jobs.reconcile_seconds
            self.stopping.wait(RECONCILE_REST * (time.monotonic() - started))

    def work(self) -> None:
        """After an outage the job is still open, so it is queued again, perhaps for a worker that has none."""
        with self.queue.next_job(TICK_S) as job_id:
            if self.stopping.is_set():
                return None
            if job_id is None:
                return self.analyser.await_ready()  # One that died while idle is started again.
            try:
                self.steps.run(job_id)
            except Exception as error:
                if outage_in(error) or self.stopping.is_set():
                    raise
                log.debug("Job %s failed", job_id, exc_info=True)
                self.steps.count_try(job_id, cause_in(error))

    def clear_spool(self) -> None:
        """Removes the files of jobs that ended, or were taken over, while we were down."""
        for folder in self.folder.spool.glob("*"):
            if not self.ledger.read(jobs.held_by, folder.name, self.id):
                shutil.rmtree(folder)


def outage_in(error: Exception) -> str | None:
    """Describes the error if no image is to blame for it."""
    if isinstance(error, DBAPIError):
        return f"The database fails: {cause_of(error)}."
    if isinstance(error, OSError):
        return f"The data folder cannot be written to: {error.strerror}."
    return str(error) if isinstance(error, CannotRun | Outage) else None


def cause_in(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return (
            f"Orthanc answered {error.request.method} {error.request.url.path} with HTTP {error.response.status_code}."
        )
    return str(error) if isinstance(error, Crashed | Rejected) else f"{type(error).__name__}: {error}"
