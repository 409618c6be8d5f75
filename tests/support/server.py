"""The real commands, as a user runs them."""

import contextlib
import io
import json
import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pydicom

from dicom_io.files import encoded
from orthanc_plugin.config.access import Server as ServerSettings
from orthanc_plugin.demo.sender import send
from orthanc_plugin.host.orthanc_setup import ENVIRONMENT, find_orthanc

COMMAND = Path(sys.executable).with_name("orthanc-retina")


def run(*arguments, command=COMMAND, **options):
    options["env"] = os.environ | {"COLUMNS": "200"} | options.get("env", {})
    return subprocess.run([command, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)


def of_each_path(folder, look):
    """All are looked at again if one goes meanwhile, as SQLite's journal does."""
    while True:
        with contextlib.suppress(FileNotFoundError):
            return {path: look(path) for path in folder.rglob("*")}


def results_in(out):
    return {path.parent: json.loads(path.read_text()) for path in sorted(out.glob("*/result.json"))}


def free_port(given=set()):  # noqa: B006
    """Picks a port that stays free: below those that the system hands out, and from this test process's share."""
    share = 20000 + 2000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 6)
    for port in random.SystemRandom().sample(range(share, share + 2000), 2000):
        with contextlib.suppress(OSError), socket.create_server(("", port)):
            if port not in given:
                given.add(port)
                return port
    raise AssertionError("no port is free")


def free_ports():
    return free_port(), free_port()


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return value


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


class Process:
    """A command that runs until it is killed, with all its children."""

    def __init__(self, folder, command, ready, env=None):
        self.folder, self.command, self.ready, self.env = folder, command, ready, env
        folder.mkdir(exist_ok=True)

    def launch(self):
        with open(self.folder / "output", "w") as output:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                cwd=self.folder,
                env=self.env,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        return self

    def await_ready(self):
        until(lambda: self.ready in self.output() or self.process.poll() is not None)
        assert self.process.poll() is None, self.output()
        return self

    def __enter__(self):
        return self.launch().await_ready()

    def __exit__(self, *_):
        self.kill()
        print(self.output()[-3000:])

    def output(self):
        return (self.folder / "output").read_text(errors="replace")

    def children(self):
        found = {}
        for listing in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                for pid in listing.read_text().split():
                    if command := Path(f"/proc/{pid}/cmdline").read_bytes():
                        found["analyser" if b"analyser_process" in command else "orthanc"] = int(pid)
        return found

    def kill(self):
        children = self.children().values() if self.process.poll() is None else []
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        until(lambda: not any(map(is_alive, children)))


class Archive:
    """What a test asks of an Orthanc, and of our pages in it."""

    def listen(self, account=None, scheme="http", verify=True):
        self.http_port, self.dicom_port = free_ports()
        self.url = f"{scheme}://127.0.0.1:{self.http_port}"
        self.http = httpx.Client(base_url=self.url, auth=account, verify=verify, trust_env=False, timeout=60)

    def send(self, *datasets):
        send(datasets, self.dicom_port)

    def upload(self, *datasets):
        return [self.http.post("/instances", content=file).raise_for_status().json() for file in map(encoded, datasets)]

    def ids(self, dataset, level="Instance"):
        query = {"Level": level, "Query": {"StudyInstanceUID": dataset.StudyInstanceUID}}
        return self.http.post("/tools/find", json=query).json()

    def objects(self, dataset):
        """Our objects in its study, by series number."""
        files = (self.http.get(f"/instances/{found}/file") for found in self.ids(dataset))
        held = [pydicom.dcmread(io.BytesIO(file.content)) for file in files if file.is_success]
        return sorted((d for d in held if d.Modality in ("SEG", "SR", "DOC")), key=lambda d: d.SeriesNumber)

    def delete(self, dataset):
        for found in self.http.post("/tools/lookup", content=dataset.SOPInstanceUID).json():
            self.http.delete(found["Path"]).raise_for_status()

    def status(self):
        return self.http.get("/retina/api/status").raise_for_status().json()

    def rows(self, dataset=None, **search):
        """Returns the outcomes as the status page lists them."""
        rows = self.http.get("/retina/api/outcomes", params=search).raise_for_status().json()["outcomes"]
        return [row for row in rows if dataset is None or row["series_uid"] == dataset.SeriesInstanceUID]

    def row(self, dataset):
        """Waits until an image has its outcome, and returns its row."""
        (row,) = until(lambda: [row for row in self.rows(dataset) if row["finished"]])
        return row

    def settle(self):
        """Waits until every instance is accounted for, and nothing is under way."""

        def is_settled():
            state = self.status()
            return not (state["unaccounted"] or state["queue"]["waiting"] or state["queue"]["requested"]) and state

        return until(is_settled)


class Server(Archive, Process):
    """A running `serve`. Top-level keys in `settings` come first, and `jobs` are that section's."""

    def __init__(
        self,
        folder,
        settings="",
        command=COMMAND,
        prefix=(),
        env=None,
        account=None,
        scheme="http",
        verify=True,
        **jobs,
    ):
        self.listen(account, scheme, verify)
        ports = "--http-port", self.http_port, "--dicom-port", self.dicom_port
        arguments = [*prefix, command, "serve", "--data-dir", "data", "--config", "retina.toml", *ports]
        super().__init__(folder, arguments, "Ctrl-C", os.environ | (env or {}))
        self.data = folder / "data"
        self.configure(settings, **jobs)

    def configure(self, settings="", **jobs):
        keys = "".join(f"{key} = {value}\n" for key, value in ({"quiet_seconds": 2} | jobs).items())
        (self.folder / "retina.toml").write_text(f"{settings}\n[jobs]\n{keys}")

    def query(self, sql):
        with contextlib.closing(
            sqlite3.connect(self.data / "ledger.sqlite", timeout=60, isolation_level=None)
        ) as ledger:
            return ledger.execute(sql).fetchall()

    def outcomes(self, dataset):
        """Returns the current results of an image's series, as in result.json."""
        rows = self.query(
            "select result from outcomes join jobs on id = job_id "
            f"where state = 'DONE' and series_uid = '{dataset.SeriesInstanceUID}'"
        )
        return [json.loads(row[0]) for row in rows]

    def outcome(self, dataset):
        (result,) = until(lambda: self.outcomes(dataset))
        return result


class Worker(Process):
    def __init__(self, folder, settings):
        super().__init__(folder, [COMMAND, "worker", "--data-dir", "data", "--config", "retina.toml"], "Ctrl-C")
        (folder / "retina.toml").write_text(settings)


class StockOrthanc(Archive, Process):
    """An Orthanc as a hospital runs it, with a folder of configuration, with comments."""

    def __init__(self, folder, plugins=(), **settings):
        self.listen(account := ("retina", "a password"))
        super().__init__(folder, [find_orthanc(ServerSettings()), "etc"], "Orthanc has started", ENVIRONMENT)
        settings |= {
            "HttpPort": self.http_port,
            "DicomPort": self.dicom_port,
            "AuthenticationEnabled": True,
            "RegisteredUsers": dict([account, ("nurse", "another")]),
            "Plugins": [str(ServerSettings().plugins / f"libOrthanc{name}.so") for name in plugins],
        }
        self.configuration = folder / "etc"
        self.configuration.mkdir()
        comment = '// {"PythonScript" : "/old.py"}\n'
        (self.configuration / "orthanc.json").write_text(comment + json.dumps(settings, indent=2))
        self.section = (
            f'[orthanc]\nurl = "{self.url}"\nuser = "retina"\npassword = "a password"\npage_port = {free_port()}\n'
        )
