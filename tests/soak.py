"""python -m tests.soak [--instances 500] [--kills 25] [--seed 0]

Four senders give two servers the same mixed instances. The first is left in peace. The second has a hospital's life:
reviews, resends, echoes, deletions and corrections, while parts of it are killed, its clock jumps, and its ledger is
restored from a backup. Then retention deletes everything, and the PACS sends reviewed studies again.
"""

import argparse
import contextlib
import io
import itertools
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

import numpy as np
import pydicom
from pydicom import uid

from dicom_io.files import encoded, parse
from dicom_io.stored.read_back import Report
from orthanc_plugin.demo import synthetic
from orthanc_plugin.demo.samples import SAMPLES
from tests.support import hospital
from tests.support.hospital import ACCOUNT, AS_CAPTURE, STAFF, YEAR_S, Clock, hidden_among, is_at_rest, shown
from tests.support.instances import changed, fresh, photograph, single_b_scans, tomography
from tests.support.peers import Pacs
from tests.support.server import Server, until
from tests.support.stories import STORIES, Story, persist, send

SENDERS = ("CAMERA1", "CAMERA2", "OCT1", "OCT2")
VICTIMS = ("analyser", "orthanc", "analyser and orthanc", "everything")
CLOCK_OFFSETS_S = (YEAR_S, 0, -3600, 0)
RETENTION_DAYS = 30
SETTINGS = f"""retention.days = {RETENTION_DAYS}
[[rule]]
calling_aet = ["CAMERA*", "OCT*"]
sop_class = "{AS_CAPTURE["SOPClassUID"]}"
pipeline = "oct"
{STAFF}{"".join(map(hospital.sender_section, SENDERS))}"""


@dataclass
class Figures:
    differences: list = field(default_factory=list)
    statuses: Counter = field(default_factory=Counter)
    kills: list = field(default_factory=list)
    events: Counter = field(default_factory=Counter)
    at_the_pacs: Counter = field(default_factory=Counter)  # It counts the reports that are shown, by verdict.
    memory_mb: list = field(default_factory=list)  # of the run without faults, by process, at each sample
    seconds: list = field(default_factory=list)

    def expect(self, what, expected, found):
        if expected != found:
            self.differences.append((what, expected, found))


def workload(instances, rng):
    """Lists of instances that are sent together. Every kind occurs in a short run; the slow ones only in a long one."""
    (fundus,), (wide,) = SAMPLES["Synthetic fundus photograph"](), SAMPLES["Synthetic ultra-widefield image"]()
    b_scans = synthetic.volume(6)
    grey = np.full((64, 80, 3), 8, np.uint8)
    grey[32:] = 20  # It is too dark to grade, but not blank.
    kinds = [
        lambda: [tomography(b_scans[: rng.randint(1, 4)], ImageLaterality=rng.choice("RL"))],
        lambda: rng.sample(volume := single_b_scans(b_scans[: rng.randint(3, 6)]), len(volume)),
        lambda: [tomography(b_scans[:2], **AS_CAPTURE)],
        lambda: [photograph(grey)],
        lambda: [photograph(PixelData=b"\0\0")],
        lambda: [photograph(SeriesDescription="FA")],
        lambda: [photograph(SOPClassUID=uid.CTImageStorage)],
    ]
    if instances >= 100:
        kinds += [lambda: [fresh(fundus)], lambda: [fresh(rng.choice([fundus, fundus, wide]))]]

    def with_pixels_of_its_own(image):
        noise = bytes(rng.choices(range(16), k=min(32, len(image.PixelData))))
        return changed(image, PixelData=noise + image.PixelData[len(noise) :])

    batches = []
    while (left := instances - sum(map(len, batches))) > 0:
        batches.append(list(map(with_pixels_of_its_own, kinds[len(batches) % len(kinds)]()[:left])))
    rng.shuffle(batches)
    return batches


def kill(server, victim):
    if victim == "everything":
        hospital.restart(server)
    else:
        children = until(lambda: len(alive := server.children()) == 2 and alive)
        for name in victim.split(" and "):
            os.kill(children[name], signal.SIGKILL)


def memory_of(server):
    pids = {"serve": server.process.pid} | server.children()
    return {
        name: int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
        for name, pid in pids.items()
    }


def await_rest(server):
    persist(lambda: is_at_rest(server) and is_at_rest(server))


@contextlib.contextmanager
def site(folder, figures):
    folder.mkdir()
    clock, started = Clock(folder), time.monotonic()
    with (
        Pacs(folder / "pacs") as pacs,
        Server(folder, SETTINGS + pacs.section(), account=ACCOUNT, env=clock.env, quiet_seconds=1) as server,
        ThreadPoolExecutor(8) as pool,
    ):
        yield server, pacs, clock, pool
    figures.seconds.append(round(time.monotonic() - started))


def start_sending(pool, server, batches):
    shares = ([image for batch in batches[index::4] for image in batch] for index in range(4))
    return [pool.submit(send, server, sender, share) for sender, share in zip(SENDERS, shares, strict=True)]


def live_in_peace(folder, batches, figures):
    """What the server and the PACS then hold of each batch."""
    with site(folder, figures) as (server, pacs, _, pool):
        for number in range(20):
            for sending in start_sending(pool, server, batches[number::20]):
                sending.result()
            figures.memory_mb.append(memory_of(server))
            persist(lambda: server.status()["queue"]["waiting"] < 10)
        await_rest(server)
        at_pacs = pacs.held()
        return [holdings(server, at_pacs, batch) for batch in batches]


def live_in_a_hospital(folder, batches, in_peace, victims, rng, figures):
    with site(folder, figures) as (server, pacs, clock, pool):
        plots = itertools.cycle(STORIES)
        stories = []
        for batch, held in zip(batches, in_peace, strict=True):
            has_report = bool(held["at the PACS"])
            stories.append(Story(server, pacs, batch, list(next(plots)) if has_report else [], is_shown=has_report))
        # Images arrive in all rounds but the last three. Those that a restore makes the ledger forget wait for it.
        arrivals, backup = max(len(victims) - 3, 1), folder / "backup"
        backup_at = rng.randrange(1, len(victims) - 1)
        restore_at, known, forgotten = min(backup_at + 2, len(victims) - 1), [], []
        for number, victim in enumerate(victims):
            if number == restore_at:
                hospital.restart(server, lambda: hospital.restore_ledger(server, backup))
                await_rest(server)
                figures.events["restore"] += 1
            if number == backup_at:
                server.query(f"vacuum into '{backup}'")
            if not backup_at < number < restore_at:
                known = [story for index, story in enumerate(stories) if index % arrivals < number]
            going_on = [story for story in known if story.steps]
            if backup_at <= number < restore_at:
                forgotten += [story for story in going_on if story.steps[0] == "accept"]
            under_way = start_sending(pool, server, batches[number::arrivals] if number < arrivals else [])
            under_way += [pool.submit(story.go_on) for story in going_on]
            time.sleep(rng.uniform(0, 2))
            clock.set(CLOCK_OFFSETS_S[number % len(CLOCK_OFFSETS_S)])
            figures.events["clock jump"] += 1
            time.sleep(rng.uniform(0, 1))
            kill(server, victim)
            figures.kills.append(victim)
            for work in under_way:
                work.result()
            await_rest(server)
        figures.events.update(step for story in stories for step in story.taken)
        check_orthanc(server, pacs, stories, in_peace, figures)
        check_verdicts([story for story in stories if not any(story is other for other in forgotten)], figures)
        check_pacs(pacs, stories, figures)
        outlive_retention(server, clock, pool, stories, figures)
        figures.at_the_pacs = Counter(verdict for *_, verdict in check_pacs(pacs, stories, figures))


def outlive_retention(server, clock, pool, stories, figures):
    hospital.restart(server, lambda: hospital.let_days_pass(server, clock, 2 * YEAR_S / 86400))
    persist(lambda: not server.http.get("/instances").raise_for_status().json())
    reviewed = [story for story in stories if story.verdict == "rejected"]
    list(pool.map(Story.come_back, reviewed))
    await_rest(server)
    figures.events["resend after retention"] += len(reviewed)
    check_verdicts(reviewed, figures)


def in_study(datasets, study_uid):
    return [dataset for dataset in datasets if dataset.StudyInstanceUID == study_uid]


def holdings(server, at_pacs, batch):
    series, study = batch[0].SeriesInstanceUID, batch[0].StudyInstanceUID
    files = (server.http.get(f"/instances/{found}/file").content for found in server.ids(batch[0]))
    stored = {(dataset := pydicom.dcmread(io.BytesIO(file))).SOPInstanceUID: dataset for file in files}
    results = {found.SOPInstanceUID for found in in_study(at_pacs, study) if found.SeriesNumber <= 9003}
    return {
        "jobs": server.query(f"select status, size from jobs where state = 'DONE' and series_uid = '{series}'"),
        "in Orthanc": sorted(found for found, dataset in stored.items() if dataset.SeriesNumber != 9006),
        "sources unchanged": all(stored.get(image.SOPInstanceUID) == parse(encoded(image)) for image in batch),
        "at the PACS": sorted(results - hidden_among(at_pacs)),
    }


def check_orthanc(server, pacs, stories, in_peace, figures):
    """An image that nobody corrected has the very objects that it has in peace, and a deleted one leaves nothing."""
    at_pacs = pacs.held()
    for story, peaceful in zip(stories, in_peace, strict=True):
        expected, found = dict(peaceful), holdings(server, at_pacs, story.images)
        if not story.is_here:
            expected |= {"jobs": [], "in Orthanc": []}
        if not story.is_here or {"resend_lossless", "resend_lossy"} & set(story.taken):
            del expected["sources unchanged"]
        for key in expected if story.is_as_sent else ():
            figures.expect(f"{key}, after {story.taken}", expected[key], found[key])


def check_verdicts(stories, figures):
    for story in stories:
        if story.is_here and story.verdict:
            figures.expect(f"the verdict, after {story.taken}", [(story.verdict,)], story.job("verdict"))


def check_pacs(pacs, stories, figures):
    """It must show one whole result of each image that has a valid one, with its last verdict, and nothing else."""
    held = pacs.held()
    studies = {dataset.StudyInstanceUID for dataset in held}
    found = [(study, *report) for study in studies for report in shown(in_study(held, study))]
    for story in stories:
        of_its_study = [report for report in found if report[0] == story.images[0].StudyInstanceUID]
        figures.expect(f"the PACS, after {story.taken}", story.expected(), of_its_study)
    figures.expect("reports at the PACS", sum(story.is_shown for story in stories), len(found))
    hidden = hidden_among(held)
    visible = [dataset for dataset in held if dataset.SOPInstanceUID not in hidden]
    cited = {seg for dataset in visible if dataset.SeriesNumber == 9002 for seg in Report(dataset).evidence(True)}
    segmentations = {dataset.SOPInstanceUID for dataset in visible if dataset.Modality == "SEG"}
    figures.expect("SEGs that lack their report, or that a report lacks", set(), cited ^ segmentations)
    return found


def compare(folder, instances, kills, seed):
    rng, figures = random.Random(seed), Figures()
    batches = workload(instances, rng)
    victims = rng.sample([VICTIMS[number % len(VICTIMS)] for number in range(kills)], kills)
    in_peace = live_in_peace(folder / "peace", batches, figures)
    for batch, held in zip(batches, in_peace, strict=True):
        ((status, size),) = held["jobs"]
        results = {"analyzed": 3, "ungradable": 1}.get(status, 0)
        counts = size, len(held["in Orthanc"]), len(held["at the PACS"]), held["sources unchanged"]
        figures.expect("a whole set", (len(batch), len(batch) + results, results, True), counts)
        figures.statuses[status] += size
    live_in_a_hospital(folder / "hospital", batches, in_peace, victims, rng, figures)
    return figures


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    for name, default in (("instances", 500), ("kills", 25), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--folder", type=Path, help="an empty one, in which the two servers are left")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        figures = compare(options.pop("folder") or Path(scratch), **options)
    print(f"Instances: {dict(figures.statuses)}\nKills: {dict(Counter(figures.kills))}\nEvents: {dict(figures.events)}")
    print(f"Reports that the PACS shows, by verdict: {dict(figures.at_the_pacs)}")
    print(f"Seconds in peace and in the hospital: {figures.seconds}\nDifferences: {len(figures.differences)}")
    for difference in figures.differences:
        print(*difference, sep="\n  ")
    for name in figures.memory_mb[0]:
        quarters = (figures.memory_mb[start : start + 5] for start in range(0, 20, 5))
        medians = (round(statistics.median(sample[name] for sample in quarter)) for quarter in quarters)
        print(f"{name}, median MB by quarter:", *medians)
    return int(bool(figures.differences))


if __name__ == "__main__":
    sys.exit(main())
