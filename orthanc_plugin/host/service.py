"""Orthanc and the worker, as children that start and stop together."""

import contextlib
import fcntl
import json
import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

from orthanc_plugin.config import Server, Settings
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.host.orthanc_setup import ENVIRONMENT, configuration, find_orthanc
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.web.ohif import viewer_folder

log = logging.getLogger(__name__)

START_S = 120
STOP_S = 20


class Service:
    orthanc: subprocess.Popen[str]
    worker: subprocess.Popen[str]

    def __init__(self, folder: DataFolder, settings: Settings) -> None:
        self.folder, self.settings = folder, settings
        self.url = f"http://127.0.0.1:{settings.server.http_port}"

    def start_orthanc(self, program: str) -> None:
        with open(self.folder.orthanc_log, "a") as output:
            self.orthanc = child(
                [program, str(self.folder.orthanc_config)], env=ENVIRONMENT, stdout=output, stderr=output
            )

    def await_orthanc(self) -> None:
        client, deadline = Orthanc(self.url), time.monotonic() + START_S
        while time.monotonic() < deadline:
            self.require_orthanc()
            with contextlib.suppress(httpx.HTTPError):
                client.plugins()
                return
            time.sleep(0.1)
        raise CannotRun(f"Orthanc does not answer at {self.url}. Its log is {self.folder.orthanc_log}.")

    def require_orthanc(self) -> None:
        if self.orthanc.poll() is not None:
            lines = self.folder.orthanc_log.read_text(errors="replace").splitlines()[-20:]
            cause = next(
                (line.partition("] ")[2] for line in lines if line.startswith("E")), f"status {self.orthanc.returncode}"
            )
            raise CannotRun(f"Orthanc stopped ({cause}). Its log is {self.folder.orthanc_log}.")

    def start_worker(self) -> None:
        arguments = str(self.folder.root), self.url, self.settings.model_dump_json()
        # -P: a folder named `pipelines` in the working directory is not ours.
        self.worker = child(
            [sys.executable, "-P", "-m", "orthanc_plugin.jobs.worker", *arguments], stdout=subprocess.PIPE
        )

    def await_worker(self) -> None:
        assert self.worker.stdout
        if (answer := self.worker.stdout.readline().strip()) != "ready":
            raise CannotRun(answer or "The worker could not start; the lines above say why.")

    def supervise(self, seconds: float) -> None:
        """Waits, and then starts the worker again if it has died. An image can kill it, so that is no error."""
        time.sleep(seconds)
        self.require_orthanc()
        if self.worker.poll() is not None:
            log.warning("The worker stopped with status %s; starting it again", self.worker.returncode)
            stop(self.worker)
            self.start_worker()


def child(command: list[str], **options: Any) -> subprocess.Popen[str]:
    """It gets SIGTERM when we die, even by SIGKILL, and what it writes is private."""
    bound = ["setpriv", "--pdeathsig", "TERM", *command]
    return subprocess.Popen(bound, stdin=subprocess.DEVNULL, text=True, umask=0o077, **options)


def stop(process: subprocess.Popen[str]) -> None:
    with process:
        process.terminate()
        try:
            process.wait(STOP_S)
        except subprocess.TimeoutExpired:
            process.kill()


def require_free_ports(server: Server) -> None:
    if server.http_port == server.dicom_port:
        raise CannotRun(f"HTTP and DICOM cannot share port {server.http_port}.")
    for option, port in (("--http-port", server.http_port), ("--dicom-port", server.dicom_port)):
        try:
            socket.create_server(("", port)).close()
        except OSError as error:
            raise CannotRun(
                f"Port {port} cannot be used ({os.strerror(error.errno or 0).lower()}). Choose another with {option}, "
                "or stop what holds it, such as the system's own Orthanc service."
            ) from None


@contextlib.contextmanager
def running(root: Path, settings: Settings) -> Iterator[Service]:
    """Yields once both take work."""
    program = find_orthanc(settings.server)
    require_free_ports(settings.server)
    service = Service(folder := DataFolder(root), settings)
    folder.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(folder.lock, "w") as lock, contextlib.ExitStack() as stack:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotRun(f"Another server is using {folder.root}.") from None
        folder.orthanc_config.write_text(
            json.dumps(configuration(settings.server, folder, viewer_folder()), indent=2, ensure_ascii=False)
        )
        folder.wake_pipe.unlink(missing_ok=True)
        os.mkfifo(folder.wake_pipe, 0o600)
        service.start_orthanc(program)
        stack.callback(stop, service.orthanc)
        service.await_orthanc()
        service.start_worker()
        stack.callback(lambda: stop(service.worker))
        service.await_worker()
        yield service
