"""python -m tests.scale [--outcomes 1000000] [--waiting 10000]

Times the pages and commands over a ledger that is filled with copies of one real outcome, and a long queue.
"""

import argparse
import contextlib
import datetime
import hashlib
import json
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

from orthanc_plugin.demo.samples import SAMPLES
from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.ledger import Ledger
from tests.soak import memory_of
from tests.support.instances import fresh, photograph
from tests.support.server import Server, run, until

STANDS_IN_AS_LEADER = "insert into workers values ('leader', '', '', '', '', null, 0, 9e99)"
PAGES = (
    *("", "?q=no+such+name", "?show=failed", "?first=2020-01-01&last=2020-01-31", "health", "metrics"),
    *("?show=flagged", "?show=undelivered", "withdrawals"),
    *("worklist", "worklist?order=date", "worklist?unreviewed=on", "worklist?q=no+such+name", "rates"),
)


def rows_of(n, outcomes, job):
    """Four images a study, over ten years. Each has three objects, sent to a PACS, and all but the newest a review."""
    job_id, study = (f"z{hashlib.md5(name.encode()).hexdigest()}" for name in (str(n), f"s{n // 4}"))
    day = str(datetime.date(2016, 1, 1) + datetime.timedelta(days=3650 * (n // 4 * 4) // outcomes))
    urgency, patient = (0, 0, 0, 0, 0, 1, 2)[n % 7], f"p{n // 4 % (outcomes // 20 + 1)}"
    verdict = "accepted" if n < 0.999 * outcomes else None
    names = {
        "number": n + 2,
        "id": job_id,
        "batch": job_id,
        "report_uid": job_id,
        "study_id": study,
        "patient": patient,
    }
    times = {"study_date": day.replace("-", ""), "month": day[:7], "finished_at": 1e9 + n}
    found = {"eye": "RL"[n % 2], "urgency": urgency, "severity": urgency, "verdict": verdict}
    yield "jobs", job | names | times | found | {"words": f"{patient} a name acc{n // 4}", "device": f"Camera {n % 5}"}
    yield "sources", {"job_id": job_id, "instance_id": job_id}
    for suffix in ("", "a", "b", "c"):
        held = {
            "id": job_id + suffix,
            "role": "RESULT" if suffix else "SOURCE",
            "uid": job_id + suffix,
            "study_id": study,
        }
        yield "instances", held | {"asked": 0, "backfill": 0, "forward": 1}
        if suffix:
            yield "uploads", {"uid": job_id + suffix, "job_id": job_id, "wanted": 1}
    sent = {"report_uid": job_id, "destination": "PACS", "purpose": "RESULT", "progress": "SENT", "items": "[]"}
    yield "deliveries", sent | {"left": 1, "needs_acceptance": 0, "is_enough": 1, "tries": 0, "due_at": 1e9 + n}
    if verdict:
        given = {"uid": job_id, "report_uid": job_id, "at": 0, "reviewer": "ada", "verdict": verdict}
        yield "reviews", given | {"comment": "", "content": b"", "is_stored": 1}
    for action in ("received", "analysed", "reviewed"):
        details = {"review": job_id, "verdict": verdict} if action == "reviewed" else {}
        yield "events", {"at": day, "action": action, "job_id": job_id, "details": details}


def fill(path, outcomes):
    """Writes the rows by SQLite alone, which is several times quicker."""
    ledger = Ledger(path)
    ada = ledger.write(trail.actor_of, "ada")
    ledger.engine.dispose()
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript("pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -3000000")
        database.row_factory = sqlite3.Row
        job = dict(database.execute("select * from jobs").fetchone())
        number, previous = database.execute("select max(number), hash from events").fetchone()
        for n in range(outcomes):
            for table, row in rows_of(n, outcomes, job):
                if table == "events":
                    row |= {"number": (number := number + 1), "actor": ada}
                    previous = trail.hash_of(argparse.Namespace(**row), previous)
                    row |= {"hash": previous, "details": json.dumps(row["details"])}
                database.execute(
                    f"insert into {table} ({','.join(row)}) values ({','.join('?' * len(row))})", [*row.values()]
                )
        database.execute(
            "insert into outcomes select id, result from jobs, (select * from outcomes limit 1) where number > 1"
        )
        database.execute(STANDS_IN_AS_LEADER)


@contextlib.contextmanager
def timed(name):
    started = time.perf_counter()
    yield
    print(f"{name}: {time.perf_counter() - started:.2f} s", file=sys.__stdout__, flush=True)


def many_outcomes(folder, outcomes):
    """Orthanc holds none of the copies, so the pages are served without the watcher, which would withdraw them."""
    with Server(folder) as server:
        server.send(source := fresh(SAMPLES["Synthetic fundus photograph"]()[0]))
        server.row(source)
    fill(server.data / "ledger.sqlite", outcomes)
    with contextlib.ExitStack() as stack:
        with timed("start"):
            stack.enter_context(server)
        for page in PAGES:
            with timed(f"/retina/{page}"):
                server.http.get(f"/retina/{page}").raise_for_status()
        for command in ("doctor", "verify", f"export --from 2020-01-01 --to 2020-01-31 --out {folder}/a.csv"):
            with timed(command.partition(" --out")[0]):
                assert run(*command.split(), "--data-dir", server.data).returncode == 0


def long_queue(folder, waiting):
    """Sends black photographs of low priority, and then one of normal priority."""
    with Server(folder, '[[rule]]\nseries_description = "backlog"\npriority = "low"') as server:
        server.upload(*(photograph(SeriesDescription="backlog") for _ in range(10)))
        server.settle()
        report = f"memory in MB with none waiting: { ({name: round(mb) for name, mb in memory_of(server).items()}) }"
        server.query(STANDS_IN_AS_LEADER)
        time.sleep(6)  # until it has stepped down
        one = photograph(SeriesDescription="backlog")
        for _ in range(waiting):
            server.upload(fresh(one))
        server.query("delete from workers where id = 'leader'")
        with timed("noticing them"):
            until(lambda: not server.status()["unaccounted"] > 3, 1800)
        with timed("the status page"):
            server.http.get("/retina/").raise_for_status()
        with timed("an image of normal priority, from arrival to outcome"):
            server.upload(urgent := photograph())
            until(lambda: server.outcomes(urgent))
        before = server.status()["queue"]["waiting"]
        time.sleep(10)
        print(
            f"{before} wait; jobs a second: {(before - server.status()['queue']['waiting']) / 10}", file=sys.__stdout__
        )
        print(report, f"now: { ({name: round(mb) for name, mb in memory_of(server).items()}) }", file=sys.__stdout__)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--outcomes", type=int, default=1_000_000)
    parser.add_argument("--waiting", type=int, default=10_000)
    wanted = parser.parse_args()
    for measure, count in ((many_outcomes, wanted.outcomes), (long_queue, wanted.waiting)):
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
            if count:
                measure(Path(folder), count)


if __name__ == "__main__":
    main()
