"""python -m tests.soak [--instances 500] [--kills 25] [--seed 0]

Four senders give two servers the same mixed instances. Parts of the second are killed, and then the two are compared.
"""

import argparse
import contextlib
import io
import os
import random
import re
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import pydicom
from pydicom import uid

from dicom_io.read import encoded, parse
from orthanc_plugin.demo import synthetic
from orthanc_plugin.demo.samples import SAMPLES
from tests.support.instances import fresh, photograph, single_b_scans, tomography
from tests.support.peers import Pacs, storescu
from tests.support.server import Server, until

SENDERS = ("CAMERA1", "CAMERA2", "OCT1", "OCT2")
VICTIMS = ("analyser", "orthanc", "analyser and orthanc", "everything")
PATIENCE_S = 1800


@dataclass
class Figures:
    differences: list = field(default_factory=list)
    statuses: Counter = field(default_factory=Counter)
    kills: list = field(default_factory=list)
    memory_mb: list = field(default_factory=list)  # of the run without faults, by process, at each sample
    seconds: list = field(default_factory=list)


def workload(instances, rng):
    """Lists of instances that are sent together. Every kind occurs in a short run; the slow ones only in a long one."""
    (fundus,), (wide,) = SAMPLES["Synthetic fundus photograph"](), SAMPLES["Synthetic ultra-widefield image"]()
    b_scans = synthetic.volume(6)
    kinds = [
        lambda: [tomography(b_scans[: rng.randint(1, 4)], ImageLaterality=rng.choice("RL"))],
        lambda: rng.sample(own := single_b_scans(b_scans[: rng.randint(3, 6)]), len(own)),
        lambda: [photograph()],
        lambda: [photograph(PixelData=b"\0\0")],
        lambda: [photograph(SeriesDescription="FA")],
        lambda: [photograph(SOPClassUID=uid.CTImageStorage)],
    ]
    if instances >= 100:
        kinds += [lambda: [fresh(fundus)], lambda: [fresh(rng.choice([fundus, fundus, wide]))]]
    batches = []
    while (left := instances - sum(map(len, batches))) > 0:
        batches.append(kinds[len(batches) % len(kinds)]()[:left])
    rng.shuffle(batches)
    return batches


def send(server, sender, batches):
    """As a device does: again and again until it is acknowledged."""
    for batch in batches:
        for dataset in batch:
            until(lambda dataset=dataset: storescu(server.dicom_port, sender, [dataset]), PATIENCE_S)


def kill(server, victim):
    if victim == "everything":
        server.kill()
        server.launch().await_ready()
    else:
        children = until(lambda: len(own := server.children()) == 2 and own)
        for name in victim.split(" and "):
            os.kill(children[name], signal.SIGKILL)


def memory_of(server):
    pids = {"serve": server.process.pid} | server.children()
    return {
        name: int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
        for name, pid in pids.items()
    }


def finished(server):
    with contextlib.suppress(Exception):  # the ledger is recovering from a kill
        return server.query("select coalesce(sum(size), 0) from jobs where state = 'DONE'")[0][0]
    return 0


def is_quiet(server, instances):
    with contextlib.suppress(httpx.HTTPError):
        state = server.status()
        busy = state["unaccounted"] or state["queue"]["waiting"] or state["destinations"][0]["waiting"]
        withdrawing = server.query("select id from jobs where state in ('STALE', 'REMOVED')")
        return not (busy or withdrawing) and finished(server) >= instances
    return False


def run(folder, batches, victims, rng, figures):
    """What the server and the PACS hold at the end."""
    senders = "".join(f'[[sender]]\naet = "{own}"\nhost = "127.0.0.1"\n' for own in SENDERS)
    instances, started = sum(map(len, batches)), time.monotonic()
    folder.mkdir()
    with (
        Pacs(folder / "pacs") as pacs,
        Server(folder, senders + pacs.section()) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        # The senders keep a little ahead of the analyses, so that every kill falls on arrivals too.
        rounds, sent = len(victims) or 20, 0
        for number in range(rounds):
            share = batches[number::rounds]
            sending = [pool.submit(send, server, own, share[index::4]) for index, own in enumerate(SENDERS)]
            if victims:
                time.sleep(rng.uniform(0, 1.5))
                kill(server, victims[number])
                figures.kills.append(victims[number])
            for own in sending:
                own.result()
            until(lambda sent=sent: finished(server) >= sent, PATIENCE_S)
            sent += sum(map(len, share))
            if not victims:
                figures.memory_mb.append(memory_of(server))
        until(lambda: is_quiet(server, instances), PATIENCE_S)
        figures.seconds.append(round(time.monotonic() - started))
        return holdings(server, pacs, batches)


def holdings(server, pacs, batches):
    held = {}
    at_pacs = pacs.held()
    cited = (own for note in at_pacs if note.Modality == "KO" for own in note.ContentSequence)
    rejected = {
        own.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for own in cited if "ReferencedSOPSequence" in own
    }
    for batch in batches:
        series, study = batch[0].SeriesInstanceUID, batch[0].StudyInstanceUID
        stored = [
            pydicom.dcmread(io.BytesIO(server.http.get(f"/instances/{own}/file").content))
            for own in server.ids(batch[0])
        ]
        by_uid = {own.SOPInstanceUID: own for own in stored}
        held[series] = {
            "jobs": server.query(
                f"select status, reason, size from jobs where state = 'DONE' and series_uid = '{series}'"
            ),
            "outcomes": server.outcomes(batch[0]),
            "in Orthanc": sorted(own.SOPInstanceUID for own in stored),
            "sources unchanged": all(
                by_uid.get(own.SOPInstanceUID) == parse(io.BytesIO(encoded(own))) for own in batch
            ),
            "at the PACS": sorted(
                {own.SOPInstanceUID for own in at_pacs if own.StudyInstanceUID == study and own.SeriesNumber <= 9003}
                - rejected
            ),
        }
    return held


def compare(folder, instances, kills, seed):
    rng, figures = random.Random(seed), Figures()
    batches = workload(instances, rng)
    victims = rng.sample([VICTIMS[number % len(VICTIMS)] for number in range(kills)], kills)
    clean, faulty = (
        run(folder / name, batches, own, rng, figures) for name, own in (("clean", []), ("faulty", victims))
    )
    for batch in batches:
        expected, found = (own[batch[0].SeriesInstanceUID] for own in (clean, faulty))
        figures.differences += [(key, expected[key], found[key]) for key in expected if expected[key] != found[key]]
        ((status, _, size),) = expected["jobs"]
        results = {"analyzed": 3, "ungradable": 1}.get(status, 0)
        counts = size, len(found["in Orthanc"]), len(found["at the PACS"]), found["sources unchanged"]
        if counts != (whole := (len(batch), len(batch) + results, results, True)):
            figures.differences.append(("whole", whole, counts))
        figures.statuses[status] += size
    return figures


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    for name, default in (("instances", 500), ("kills", 25), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        figures = compare(Path(folder), **vars(parser.parse_args()))
    print(f"Instances: {dict(figures.statuses)}\nKills: {dict(Counter(figures.kills))}")
    print(f"Seconds without and with faults: {figures.seconds}\nDifferences: {len(figures.differences)}")
    for difference in figures.differences:
        print(*difference, sep="\n  ")
    for name in figures.memory_mb[0]:
        quarters = (figures.memory_mb[start : start + 5] for start in range(0, 20, 5))
        print(
            f"{name}, median MB by quarter:",
            *(round(statistics.median(own[name] for own in part)) for part in quarters),
        )
    return int(bool(figures.differences))


if __name__ == "__main__":
    sys.exit(main())
