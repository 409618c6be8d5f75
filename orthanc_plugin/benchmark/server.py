"""What our server adds to Orthanc: the cost to C-STORE, and the wait for a job to start."""

import contextlib
import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import uid
from pynetdicom import AE

from dicom_io.read.pictures import as_dicom
from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import LOCAL_SENDER, Server
from orthanc_plugin.errors import Outage
from orthanc_plugin.host.orthanc_setup import ENVIRONMENT, find_orthanc
from orthanc_plugin.host.own_orthanc import STOP_S, unused_port
from orthanc_plugin.host.service import serving
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger.shown import views
from orthanc_plugin.processes import child, stop
from pipelines.model.scan import Kind

IMAGES = 20
SHAPE = (1, 1000, 1000, 3)


class Cost(NamedTuple):
    store_s: float  # This and the next are medians.
    bare_store_s: float
    longest_wait_s: float


@contextlib.contextmanager
def bare_orthanc(folder: Path, server: Server) -> Iterator[int]:
    """Runs an Orthanc with no plugin, and gives its DICOM port."""
    ports = {"HttpPort": unused_port(), "DicomPort": unused_port()}
    only_us = {"DicomAlwaysAllowStore": False, "DicomCheckModalityHost": True}
    sender = {"DicomModalities": {"local": [LOCAL_SENDER.aet, str(LOCAL_SENDER.host), 104]}}
    (folder / "bare.json").write_text(json.dumps(ports | only_us | sender))
    process = child([find_orthanc(server), "bare.json"], "TERM", cwd=folder, env=ENVIRONMENT, stderr=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with contextlib.suppress(Outage):
                Orthanc(f"http://127.0.0.1:{ports['HttpPort']}").get("/system")
                break
            time.sleep(0.1)
        yield ports["DicomPort"]
    finally:
        stop(process, STOP_S)


def timed_store(port: int) -> float:
    """Returns the seconds that C-STORE takes for a black photograph, whose job is short."""
    dataset, sender = as_dicom(np.zeros(SHAPE, np.uint8), Kind.FUNDUS, uid.generate_uid()), AE(LOCAL_SENDER.aet)
    sender.add_requested_context(dataset.SOPClassUID, uid.ExplicitVRLittleEndian)
    association = sender.associate("127.0.0.1", port, ae_title=Server().aet)
    started = time.perf_counter()
    association.send_c_store(dataset)
    spent = time.perf_counter() - started
    association.release()
    return spent


def measure(folder: Path, settings: Settings) -> Cost:
    """The two Orthancs take turns, and each image is sent once the worker is idle."""
    server = Server(http_port=unused_port(), dicom_port=unused_port(), plugins=settings.server.plugins)
    trial = Settings(device=settings.device, models=settings.models, server=server)
    ours, bare, waits = [], [], []
    ungradable = views.Search(show=views.Show.UNGRADABLE)
    with bare_orthanc(folder, server) as bare_port, serving(folder / "data", trial) as service:
        for count in range(1, IMAGES + 1):
            bare.append(timed_store(bare_port))
            ours.append(timed_store(server.dicom_port))
            arrived = time.time()
            while len(rows := service.worker.ledger.read(views.listing, ungradable)) < count:
                service.supervise(0.3)
            waits.append((rows[0][0].started_at or 0) - arrived)
            time.sleep(0.5)
    return Cost(statistics.median(ours), statistics.median(bare), max(waits))
