"""The commands `serve` and `worker` run until they are interrupted."""

import contextlib
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from orthanc_plugin.cli.console import console
from orthanc_plugin.config import Settings
from orthanc_plugin.host.checks.sender_checks import senders_in_words
from orthanc_plugin.host.service import Service, attaching, serving
from orthanc_plugin.web.ohif import ROOT

EXIT_WITHIN_S = 10


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal all end it in good order."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        yield
    signal.alarm(EXIT_WITHIN_S)  # DBOS retries a write for as long as PostgreSQL is down, and Python would wait for it.


def announce(service: Service) -> None:
    settings, url = service.worker.settings, service.url
    console.print(
        f"Status: {url}/retina/\nViewer: {url}{ROOT}\n"
        f"DICOM:  {settings.server.aet} on port {settings.server.dicom_port}, from {senders_in_words(settings)}",
        soft_wrap=True,
    )


def stay_up(service: Service) -> NoReturn:
    console.print(f"Ctrl-C stops the {'server' if service.own_orthanc else 'worker'}.")
    while True:
        service.supervise(0.5)


def run_server(data_dir: Path, settings: Settings, new_orthanc: bool) -> None:
    with interruptible(), serving(data_dir, settings, new_orthanc) as service:
        announce(service)
        stay_up(service)


def run_worker(data_dir: Path, settings: Settings, new_orthanc: bool) -> None:
    with interruptible(), attaching(data_dir, settings, new_orthanc) as service:
        console.print(f"Worker {service.worker.id} is attached to {service.url}", soft_wrap=True)
        stay_up(service)
