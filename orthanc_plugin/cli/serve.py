"""`serve`."""

import contextlib
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from orthanc_plugin.cli.console import console
from orthanc_plugin.config import Settings
from orthanc_plugin.host.orthanc_setup import AE_TITLE, SENDER_AE_TITLE
from orthanc_plugin.host.service import Service, running


@contextlib.contextmanager
def serving(data_dir: Path, settings: Settings) -> Iterator[Service]:
    """Ctrl-C, SIGTERM and a closed terminal all end it in good order."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), running(data_dir, settings) as service:
        console.print(
            f"Viewer: {service.url}/ohif/\n"
            f"DICOM:  {AE_TITLE} at 127.0.0.1:{settings.server.dicom_port}, from {SENDER_AE_TITLE} on this host",
            soft_wrap=True,
        )
        yield service


def stay_up(service: Service) -> NoReturn:
    console.print("Ctrl-C stops the server.")
    while True:
        service.supervise(0.5)


def run(data_dir: Path, settings: Settings) -> None:
    with serving(data_dir, settings) as service:
        stay_up(service)
