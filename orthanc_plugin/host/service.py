"""Runs a worker and the pages, with an Orthanc of their own or attached to the hospital's."""

import contextlib
import logging
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from orthanc_plugin.config import Settings
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.host.attachment import attached, client_of, has_pages, ledger_of, require_orthanc
from orthanc_plugin.host.https import serve_https
from orthanc_plugin.host.orthanc_setup import require_usable
from orthanc_plugin.host.own_orthanc import OwnOrthanc, require_free_ports
from orthanc_plugin.host.page_port import listen_for_script
from orthanc_plugin.jobs.analyser import Analyser
from orthanc_plugin.jobs.watching.retention import expire_studies
from orthanc_plugin.jobs.worker import Worker
from orthanc_plugin.ledger import instances
from orthanc_plugin.web.app import serve_pages
from orthanc_plugin.web.ohif import viewer_folder
from orthanc_plugin.web.site import Site

log = logging.getLogger(__name__)

RETENTION_EVERY_S = 3600


@dataclass(frozen=True)
class Service:
    worker: Worker
    own_orthanc: OwnOrthanc | None = None

    @property
    def url(self) -> str:
        return self.own_orthanc.url if self.own_orthanc else self.worker.orthanc.url

    def supervise(self, seconds: float) -> None:
        time.sleep(seconds)
        if self.own_orthanc:
            self.own_orthanc.keep_up()


@contextlib.contextmanager
def working(worker: Worker, listener: socket.socket) -> Iterator[None]:
    worker.analyser.await_ready()
    log.info("Networks run on %s", worker.analyser.provider)
    worker.folder.health_url.write_text(f"http://127.0.0.1:{listener.getsockname()[1]}/retina/health")
    try:
        worker.start()
        serve_pages(Site(worker.ledger, worker.orthanc, worker.settings, worker.folder), listener)
        yield
    finally:
        worker.stop()


@contextlib.contextmanager
def serving(root: Path, settings: Settings, new_orthanc: bool = False) -> Iterator[Service]:
    """Yields once it takes work."""
    own_orthanc = OwnOrthanc(folder := DataFolder(root), settings)
    if not settings.proxy and (unsigned := [user.name for user in settings.user if not user.password]):
        raise CannotRun(
            f"user.password: missing for {unsigned[0]}; only `worker` leaves signing in to another Orthanc."
        )
    require_usable(settings.tls)
    require_free_ports(settings.server)
    viewer = viewer_folder()
    with folder.claimed(), contextlib.ExitStack() as stack:
        analyser = stack.enter_context(contextlib.closing(Analyser(settings, settings.jobs.timeout_seconds)))
        ledger = ledger_of(folder, settings)
        if ledger.read(instances.cursor) is None:  # Our Orthanc is analysed whole, whoever attaches later.
            ledger.write(instances.attach, 0)
        listener = socket.create_server(("127.0.0.1", 0))
        own_orthanc.configure(viewer, listener.getsockname()[1])
        own_orthanc.start()
        stack.callback(own_orthanc.stop)
        own_orthanc.await_ready()
        if settings.tls.http:
            serve_https(settings, own_orthanc.plain_port)
        worker = Worker(folder, settings, own_orthanc.client, ledger, analyser)
        worker.watcher.attach(is_ours=True, is_new=new_orthanc)
        with working(worker, listener):
            if days := settings.retention.days:
                pause_s = min(RETENTION_EVERY_S, days * 86400 / 4)
                worker.repeat("retention", lambda: expire_studies(worker.watcher, days), pause_s)
            yield Service(worker, own_orthanc)


@contextlib.contextmanager
def attaching(root: Path, settings: Settings, new_orthanc: bool) -> Iterator[Service]:
    """Yields once it takes work."""
    to, folder = attached(settings), DataFolder(root)
    require_orthanc(orthanc := client_of(settings))
    with folder.claimed(), contextlib.closing(Analyser(settings, settings.jobs.timeout_seconds)) as analyser:
        if not settings.database and has_pages(orthanc):
            raise CannotRun(f"A worker already serves {to.url}. To add another, give all the same PostgreSQL database.")
        listener = listen_for_script(to, is_shared=bool(settings.database))
        worker = Worker(folder, settings, orthanc, ledger_of(folder, settings), analyser)
        worker.watcher.attach(is_ours=False, is_new=new_orthanc)
        with working(worker, listener):
            yield Service(worker)
