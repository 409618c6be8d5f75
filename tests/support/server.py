"""The real command, as a user runs it."""

import contextlib
import io
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pydicom

from orthanc_plugin.demo.sender import send

COMMAND = Path(sys.executable).with_name("orthanc-retina")


def run(*arguments, command=COMMAND, **options):
    options["env"] = os.environ | {"COLUMNS": "200"} | options.get("env", {})
    return subprocess.run([command, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)


def results_in(out):
    return {path.parent: json.loads(path.read_text()) for path in sorted(out.glob("*/result.json"))}


def free_ports():
    with socket.create_server(("", 0)) as one, socket.create_server(("", 0)) as two:
        return one.getsockname()[1], two.getsockname()[1]


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


class Server:
    def __init__(self, folder, quiet_seconds=2, command=COMMAND):
        self.folder, self.command, self.data = folder, command, folder / "data"
        self.http_port, self.dicom_port = free_ports()
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.configure(quiet_seconds)

    def configure(self, quiet_seconds):
        (self.folder / "retina.toml").write_text(f"[jobs]\nquiet_seconds = {quiet_seconds}\n")

    def __enter__(self):
        ports = "--http-port", str(self.http_port), "--dicom-port", str(self.dicom_port)
        with open(self.folder / "output", "w") as output:
            self.process = subprocess.Popen(
                [self.command, "serve", "--data-dir", "data", "--config", "retina.toml", *ports],
                cwd=self.folder,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        until(lambda: "Ctrl-C" in self.output() or self.process.poll() is not None)
        assert self.process.poll() is None, self.output()
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.output())

    def output(self):
        return (self.folder / "output").read_text()

    def children(self):
        pids = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        return {
            "worker" if b"jobs.worker" in Path(f"/proc/{p}/cmdline").read_bytes() else "orthanc": int(p) for p in pids
        }

    def kill(self):
        children = self.children().values() if self.process.poll() is None else []
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        until(lambda: not any(map(is_alive, children)))

    def send(self, *datasets):
        send(datasets, self.dicom_port)

    def query(self, sql, database="ledger"):
        path = self.data / f"{database}.sqlite"
        with contextlib.closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()

    def outcomes(self, dataset):
        """The current ones of its series."""
        rows = self.query("select result from outcomes join jobs on id = job_id where state = 'DONE'")
        results = [json.loads(row[0]) for row in rows]
        return [result for result in results if result["series_uid"] == dataset.SeriesInstanceUID]

    def outcome(self, dataset):
        (result,) = until(lambda: self.outcomes(dataset))
        return result

    def ids(self, dataset, level="Instance"):
        query = {"Level": level, "Query": {"StudyInstanceUID": dataset.StudyInstanceUID}}
        return self.http.post("/tools/find", json=query).json()

    def objects(self, dataset):
        """Our objects in its study, by series description."""
        files = (self.http.get(f"/instances/{found}/file") for found in self.ids(dataset))
        held = [pydicom.dcmread(io.BytesIO(file.content)) for file in files if file.is_success]
        return sorted((d for d in held if d.Modality in ("SEG", "SR")), key=lambda d: d.SeriesNumber)
