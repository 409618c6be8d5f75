"""The Orthanc that `serve` runs as its child."""

import contextlib
import json
import logging
import os
import secrets
import socket
import subprocess
import time
from pathlib import Path

from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Attached, Server
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun, Outage
from orthanc_plugin.host.orthanc_setup import ENVIRONMENT, as_json, configuration, find_orthanc
from orthanc_plugin.host.script_setup import write_script
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.processes import child, stop

log = logging.getLogger(__name__)

START_S = 120
STOP_S = 20


class OwnOrthanc:
    process: subprocess.Popen[str]

    def __init__(self, folder: DataFolder, settings: Settings) -> None:
        self.folder, self.settings, self.program = folder, settings, find_orthanc(settings.server)
        # The name is random too, so that no proxy's user can bear it.
        self.account = f"worker-{secrets.token_hex(8)}", secrets.token_urlsafe()
        self.url = f"{'https' if settings.tls.http else 'http'}://127.0.0.1:{settings.server.http_port}"
        self.plain_port = unused_port() if settings.tls.http else settings.server.http_port
        self.client = Orthanc(f"http://127.0.0.1:{self.plain_port}", self.account)

    def configure(self, viewer: Path, page_port: int) -> None:
        (name, password), folder = self.account, self.folder
        target = Attached(url=self.client.url, page_port=page_port)
        write_script(folder.script, self.settings, target, viewer, own_account=name)
        text = as_json(configuration(self.settings, folder, self.account, self.plain_port))
        folder.orthanc_config.write_text(text, encoding="utf-8")
        folder.account.write_text(json.dumps({"url": self.client.url, "user": name, "password": password}))

    def start(self) -> None:
        with open(self.folder.orthanc_log, "a") as output:
            command = [self.program, str(self.folder.orthanc_config)]
            self.process = child(
                command, "TERM", env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def await_ready(self) -> None:
        deadline = time.monotonic() + START_S
        while self.process.poll() is None:
            with contextlib.suppress(Outage):
                self.client.get("/plugins")
                return
            if time.monotonic() > deadline:
                raise CannotRun(f"Orthanc does not answer at {self.client.url}. Its log is {self.folder.orthanc_log}.")
            time.sleep(0.1)
        lines = self.folder.orthanc_log.read_text(errors="replace").splitlines()[-20:]
        errors = (line.partition("] ")[2] for line in lines if line.startswith("E"))
        cause = next(errors, f"status {self.process.returncode}")
        raise CannotRun(f"Orthanc stopped ({cause}). Its log is {self.folder.orthanc_log}.")

    def keep_up(self) -> None:
        """Starts Orthanc again if it was killed. If it ended by itself, it would do so again, so that is an error."""
        if (status := self.process.poll()) is not None:
            if status >= 0:
                self.await_ready()
            log.warning("Orthanc died of signal %d; starting it again", -status)
            self.start()

    def stop(self) -> None:
        stop(self.process, STOP_S)


def unused_port() -> int:
    with socket.create_server(("", 0)) as probe:
        return int(probe.getsockname()[1])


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
