"""The other systems of a hospital: DCMTK's tools, PostgreSQL, and a certificate authority."""

import contextlib
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pydicom
import trustme
from pydicom import uid
from pynetdicom import AE, evt

from tests.support.server import Process, free_port, until

DCMTK = Path("/usr/bin")  # pynetdicom has commands of the same names


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def storescu(port, calling_aet, datasets, *options, called_aet="RETINA"):
    """Sends by C-STORE, and returns whether all were stored."""
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{number}.dcm" for number in range(len(datasets))]
        for dataset, file in zip(datasets, files, strict=True):
            dataset.save_as(file, enforce_file_format=True)
        titles = "-aet", calling_aet, "-aec", called_aet
        command = [DCMTK / "storescu", "-R", *titles, *options, "127.0.0.1", str(port), *files]
        return subprocess.run(command, capture_output=True).returncode == 0


class Pacs(Process):
    """An archive, played by DCMTK's `storescp`."""

    def __init__(self, folder, *options):
        self.port = free_port()
        super().__init__(folder, [DCMTK / "storescp", *options, "-aet", "PACS", "-od", "store", self.port], "")
        (folder / "store").mkdir()

    def await_ready(self):
        until(lambda: is_listening(self.port))
        return self

    def section(self, more='send = "all"'):
        return f'[[forward]]\naet = "PACS"\nhost = "127.0.0.1"\nport = {self.port}\n{more}\n'

    def held(self, dataset=None):
        found = []
        for path in self.folder.glob("store/*"):
            with contextlib.suppress(Exception):  # still being written
                received = pydicom.dcmread(path)
                if received.SeriesNumber and (dataset is None or received.StudyInstanceUID == dataset.StudyInstanceUID):
                    found.append(received)
        return sorted(found, key=lambda received: received.SeriesNumber)


class Choosy:
    """Takes only these classes, uncompressed, and answers as `verdicts` says for a modality."""

    def __init__(self, *classes):
        self.port, self.classes, self.held, self.verdicts = free_port(), classes, [], {}

    def __enter__(self):
        receiver = AE("CHOOSY")
        for sop_class in self.classes:
            receiver.add_supported_context(sop_class, uid.ImplicitVRLittleEndian)
        self.server = receiver.start_server(
            ("127.0.0.1", self.port), False, evt_handlers=[(evt.EVT_C_STORE, self.store)]
        )
        return self

    def __exit__(self, *_):
        self.server.shutdown()

    def store(self, event):
        if (verdict := self.verdicts.get(event.dataset.Modality, 0)) == "abort":
            event.assoc.abort()
            return 0xC000
        if not verdict:
            event.dataset.file_meta = event.file_meta
            self.held.append(event.dataset)
        return verdict

    def section(self, name):
        return f'[[forward]]\nname = "{name}"\naet = "CHOOSY"\nhost = "127.0.0.1"\nport = {self.port}\nsend = "all"\n'


class WebArchive(ThreadingHTTPServer):
    """A DICOMweb server that gives the status and the body which `answers` holds for a method."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = self.server.answers[self.command]
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        do_GET = do_POST = answer

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url, self.answers = f"http://127.0.0.1:{self.server_port}/dicom-web", {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@contextlib.contextmanager
def postgresql():
    """Runs Debian's PostgreSQL in a folder of its own, and gives its URL."""
    programs, port = max(Path("/usr/lib/postgresql").glob("*/bin")), free_port()
    owner = pwd.getpwnam("postgres") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())  # it refuses root
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, owner.pw_uid)
        as_owner = {"user": owner.pw_uid, "cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run(
            [programs / "initdb", "-N", "-E", "UTF8", "-U", "retina", "-A", "trust", "."], check=True, **as_owner
        )
        control = [programs / "pg_ctl", "-D", ".", "-w", "-l", "log"]
        subprocess.run([*control, "-o", f"-p {port} -k {folder} -F", "start"], check=True, **as_owner)
        try:
            yield f"postgresql://retina@127.0.0.1:{port}/postgres"
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **as_owner)


def certificates(folder, *names):
    """Writes ca.pem, and NAME.pem and NAME.key for 127.0.0.1."""
    folder.mkdir(exist_ok=True)
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in names:
        issued = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
