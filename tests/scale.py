"""python -m tests.scale [--outcomes 1000000] [--waiting 10000]

Times the pages and commands over a ledger that is filled with copies of one real outcome, and a long queue.
"""

import argparse
import contextlib
import datetime
import hashlib
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import insert, select

from orthanc_plugin.demo.samples import SAMPLES
from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.tables import Event, Instance, Job, Outcome, Review, Source
from tests.soak import memory_of
from tests.support.instances import fresh, photograph
from tests.support.server import Server, run, until

PAGES = (
    *("", "?q=no+such+name", "?show=failed", "?first=2020-01-01&last=2020-01-31", "health", "metrics"),
    *("worklist", "worklist?order=date", "worklist?unreviewed=on", "worklist?q=no+such+name", "rates"),
)
REVIEW = {"comment": "", "content": b"", "is_stored": True}


def fill(session, outcomes):
    """Four images a study, over ten years. Each has three results and three events, and most have a review."""
    job, outcome = (session.execute(select(table.__table__)).mappings().one() for table in (Job, Outcome))
    last = session.execute(select(Event.__table__).order_by(Event.number.desc())).first()
    number, previous, ada = last.number, last.hash, trail.actor_of(session, "ada")
    for start in range(0, outcomes, 20_000):
        rows = {table: [] for table in (Job, Outcome, Source, Instance, Review, Event)}
        for n in range(start, min(start + 20_000, outcomes)):
            own, study = hashlib.md5(str(n).encode()).hexdigest(), hashlib.md5(f"s{n // 4}".encode()).hexdigest()
            day = datetime.date(2016, 1, 1) + datetime.timedelta(days=3650 * (n // 4 * 4) // outcomes)
            urgency, patient = (0, 0, 0, 0, 0, 1, 2)[n % 7], f"p{n // 4 % (outcomes // 20 + 1)}"
            rows[Job].append(
                dict(job)
                | {"number": n + 2, "id": own, "batch": own, "report_uid": own, "study_id": study, "eye": "RL"[n % 2]}
                | {"study_date": f"{day:%Y%m%d}", "month": f"{day:%Y-%m}", "finished_at": 1e9 + n, "patient": patient}
                | {"words": f"{patient} some name acc{n // 4}", "urgency": urgency, "severity": urgency}
                | {"verdict": "accepted" if n < 0.999 * outcomes else None, "device": f"Camera {n % 5}"}
            )
            rows[Outcome].append({"job_id": own, "result": outcome["result"]})
            if rows[Job][-1]["verdict"]:
                rows[Review].append(
                    {"uid": own, "report_uid": own, "at": 0, "reviewer": "ada", "verdict": "accepted"} | REVIEW
                )
            rows[Source].append({"job_id": own, "instance_id": own})
            for suffix in ("", "a", "b", "c"):
                role = "RESULT" if suffix else "SOURCE"
                rows[Instance].append({"id": own + suffix, "role": role, "uid": own + suffix, "study_id": study})
            for action in ("received", "analysed", "reviewed"):
                event = {
                    "number": (number := number + 1),
                    "at": last.at,
                    "action": action,
                    "job_id": own,
                    "actor": ada,
                    "details": {"review": own, "verdict": "accepted"},
                }
                previous = trail.hash_of(argparse.Namespace(**event), previous)
                rows[Event].append(event | {"hash": previous})
        for table, values in rows.items():
            session.execute(insert(table.__table__), values)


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
    ledger = Ledger(server.data / "ledger.sqlite")
    ledger.write(fill, outcomes)
    ledger.engine.dispose()
    server.query("insert into workers values ('leader', '', '', '', '', null, 0, 9e99)")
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
    """Black photographs of low priority, and then one of normal priority."""
    with Server(folder, '[[rule]]\nseries_description = "backlog"\npriority = "low"') as server:
        server.upload(*(photograph(SeriesDescription="backlog") for _ in range(10)))
        server.settle()
        report = f"memory in MB with none waiting: { ({name: round(mb) for name, mb in memory_of(server).items()}) }"
        server.query("insert into workers values ('leader', '', '', '', '', null, 0, 9e99)")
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
