"""The ledger's transactions, on both databases."""

import time
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError

from dicom_io.stored.look import Likeness
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.ledger import clock as steady
from orthanc_plugin.ledger import deliveries, instances, intake, jobs, trail, uploads, workers
from orthanc_plugin.ledger.changes import deletions, erasure, resends, withdrawals
from orthanc_plugin.ledger.intake import Arrival, Label, Plan
from orthanc_plugin.ledger.jobs import Ending
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.shown import clinical, views
from orthanc_plugin.ledger.tables import Delivery, Progress, Purpose, Table, Worker
from orthanc_plugin.report.results import Result, Status
from tests.support.peers import postgresql

LABEL = Label("study", "1.1", "1.2", "20240101", "2024-01", "key", "", "P1", "Name", "", "", "", "CAM")
ANALYZED = Result(pipeline="oct", status=Status.ANALYZED)


@pytest.fixture(scope="module")
def url():
    with postgresql() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    return tmp_path / "ledger.sqlite" if request.param == "sqlite" else request.getfixturevalue("url")


@pytest.fixture
def ledger(database):
    yield (ledger := Ledger(database))
    if isinstance(database, str):
        ledger.write(lambda session: session.execute(text("drop schema public cascade; create schema public")))
    ledger.engine.dispose()


@pytest.fixture
def clock(monkeypatch):
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


def arrive(ledger, name, content="1", batch=None, quiet_seconds=0):
    plan = Plan(batch or name, None, None, 2, True, None)
    ledger.write(intake.notice, Arrival(name, content, content, f"uid of {name}", LABEL, plan, quiet_seconds))


def compare(ledger, likeness):
    for job in ledger.read(resends.due, 100):
        ledger.write(resends.conclude, ledger.read(resends.of_job, job), likeness)


def due(ledger):
    return {job: sorted(ledger.read(intake.sources_of, job)) for job in ledger.read(jobs.due, 100)}


def finish(ledger, report):
    (job,) = due(ledger)
    task = ledger.write(jobs.start, job, "me")
    ledger.write(jobs.expect_uploads, job, "me", [report])
    delivery = Delivery(
        report_uid=report,
        destination="PACS",
        purpose=Purpose.RESULT,
        progress=Progress.WAITING,
        items=[{"kind": "SR", "cited": ["class", report, "series"]}],
        stub=b"stub",
        due_at=0,
    )
    assert ledger.write(jobs.finish, job, "me", Ending(ANALYZED, report_uid=report, deliveries=[delivery]))
    return task


def deliver(ledger):
    sent = []
    while found := ledger.read(deliveries.next_due, "PACS"):
        delivery = found[0]
        ledger.write(deliveries.set_out, delivery.number)
        ledger.write(
            deliveries.conclude, delivery.number, None, [item | {"sent": True} for item in delivery.items], None
        )
        sent.append((delivery.purpose, delivery.report_uid))
    return sent


def withdraw(ledger):
    for job in ledger.read(withdrawals.stale):
        ledger.write(withdrawals.mark_removed, job.id)
    ledger.write(withdrawals.settle)


def test_the_migrations_give_the_tables(ledger):
    with ledger.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


def test_a_newer_format_is_refused(ledger, database):
    ledger.write(lambda session: session.execute(text("update alembic_version set version_num = '999'")))
    with pytest.raises(CannotRun, match="newer release"):
        Ledger(database)


def test_each_b_scan_restarts_its_volumes_timer(ledger, clock):
    arrive(ledger, "first", batch="volume", quiet_seconds=10)
    clock[0] += 8
    arrive(ledger, "second", batch="volume", quiet_seconds=10)
    clock[0] += 9
    assert due(ledger) == {}
    clock[0] += 1
    assert list(due(ledger).values()) == [["first", "second"]]


def test_only_the_worker_that_holds_a_job_finishes_it_and_only_once(ledger):
    arrive(ledger, "image")
    (job,) = due(ledger)
    ledger.write(jobs.start, job, "taken for dead")
    ledger.write(jobs.expect_uploads, job, "taken for dead", ["from a GPU"])
    ledger.write(jobs.start, job, "heir")
    assert ledger.write(jobs.expect_uploads, job, "heir", ["from a CPU"]) == ["from a GPU"]
    assert [ledger.read(uploads.is_stray, uid, "study") for uid in ("from a GPU", "from a CPU")] == [True, False]
    finished = [
        ledger.write(jobs.finish, job, worker, Ending(ANALYZED)) for worker in ("taken for dead", "heir", "heir")
    ]
    assert finished == [False, True, False]


def test_a_job_whose_source_was_replaced_cannot_finish(ledger):
    arrive(ledger, "image")
    (old,) = due(ledger)
    ledger.write(jobs.start, old, "me")
    arrive(ledger, "image", "2")
    assert not ledger.write(jobs.finish, old, "me", Ending(ANALYZED))
    assert [job.id for job in ledger.read(withdrawals.stale)] == [old]
    assert list(due(ledger).values()) == [["image"]]


def test_a_destination_hears_only_of_real_changes(ledger):
    arrive(ledger, "image")
    finish(ledger, "right eye")
    assert deliver(ledger) == [("result", "right eye")]
    for content, report, expected in (
        ("changed in what shapes no report", "right eye", []),
        ("corrected", "left eye", [("result", "left eye"), ("withdrawal", "right eye")]),
    ):
        arrive(ledger, "image", content)
        compare(ledger, Likeness.OTHER)
        withdraw(ledger)
        finish(ledger, report)
        withdraw(ledger)
        assert deliver(ledger) == expected
    arrive(ledger, "image", "corrected back")
    compare(ledger, Likeness.OTHER)
    assert finish(ledger, "right eye again").history.retracted == ["right eye"]


def test_nothing_leaves_until_the_latest_resend_has_been_compared(ledger):
    arrive(ledger, "image")
    job = finish(ledger, "report").job.id
    arrive(ledger, "image", "re-encoded")
    slow = ledger.read(resends.of_job, job)
    arrive(ledger, "image", "corrected")
    ledger.write(resends.conclude, slow, Likeness.SAME)
    assert (deliver(ledger), ledger.read(jobs.result_of, "image", "corrected")) == ([], None)
    for _ in range(jobs.MOST_TRIES):  # The files crash the analyser.
        ledger.write(resends.count_try, job)
    assert deliver(ledger) == [("result", "report")]


def test_a_deletion_is_kept_for_14_days_whatever_the_date(ledger, clock):
    arrive(ledger, "image")
    finish(ledger, "report")
    deliver(ledger)
    ledger.write(withdrawals.forget, "image")
    withdraw(ledger)
    kept = []
    for jump_days, elapsed_days in ((366, 0), (-366, 0), (13, 13), (2, 2)):
        clock[0] += jump_days * 86400
        ledger.write(steady.advance, elapsed_days * 86400 + 1)
        ledger.write(deletions.erase_old)
        kept.append(ledger.read(deletions.listing, "name", 0, 5)[0])
    assert (kept, deliver(ledger)) == ([1, 1, 1, 0], [])
    assert ledger.read(lambda session: session.scalars(select(Delivery)).all()) == []


def test_retention_catches_up_with_the_time_that_a_server_was_off(ledger, clock):
    arrive(ledger, "old")
    finish(ledger, "report")
    deliver(ledger)
    clock[0] += 40 * 86400
    assert ledger.read(erasure.expired, 30 * 86400) == []
    ledger.write(steady.advance, 7 * 86400)
    assert ledger.read(erasure.expired, 30 * 86400) == ["study"]


def test_what_never_left_is_dropped_and_not_withdrawn(ledger):
    arrive(ledger, "image")
    finish(ledger, "report")
    ledger.write(withdrawals.forget, "image")
    assert deliver(ledger) == []
    withdraw(ledger)
    assert ledger.read(lambda session: session.scalars(select(Delivery)).all()) == []


def test_a_late_answer_is_not_taken_for_another_delivery(ledger):
    arrive(ledger, "first")
    finish(ledger, "first report")
    slow, _ = ledger.read(deliveries.next_due, "PACS")
    ledger.write(withdrawals.forget, "first")
    withdraw(ledger)
    arrive(ledger, "second")
    finish(ledger, "second report")
    ledger.write(deliveries.conclude, slow.number, None, [{"kind": "SR", "sent": True}], None)
    assert deliver(ledger) == [("result", "second report")]


def test_a_delivery_outlasts_a_day_and_then_goes_within_five_minutes(ledger, clock):
    arrive(ledger, "image")
    finish(ledger, "report")
    waits = []
    while sum(waits) < 86400:
        delivery, _ = ledger.read(deliveries.next_due, "PACS")
        ledger.write(deliveries.unreachable, delivery.number, False, "down")
        assert ledger.read(deliveries.next_due, "PACS") is None
        waits.append(round(ledger.read(lambda session: session.scalar(select(Delivery.due_at))) - clock[0]))
        clock[0] += waits[-1] + 0.01
    assert (waits[:4], max(waits)) == ([1, 2, 4, 8], 300)
    assert deliver(ledger) == [("result", "report")]


@pytest.mark.parametrize("names", [["image"], ["image", "second", "third"]])
def test_earlier_analyses_stand_until_their_image_changes(ledger, clock, names):
    for name in names:
        arrive(ledger, name, batch="image")
    ledger.write(instances.ask_again, finish(ledger, "old model").job.id)
    for name in names:
        arrive(ledger, name, batch="image")
    assert finish(ledger, "new model").history.standing == ["old model"]
    assert ledger.read(withdrawals.stale) == []
    arrive(ledger, "image", "re-encoded")
    compare(ledger, Likeness.SAME)
    assert ledger.read(withdrawals.stale) == []
    arrive(ledger, "image", "corrected")
    compare(ledger, Likeness.OTHER)
    assert [job.report_uid for job in ledger.read(withdrawals.stale)] == ["old model", "new model"]


@pytest.mark.parametrize(
    ("forgery", "fault"),
    [
        ("update events set details = '{}' where number = 1", "Event 1 was changed"),
        ("delete from events where number = 1", "Events 1 to 1 are missing"),
        ("delete from events where number = 3", "cut short"),
        ("delete from events where number > 1", "has an outcome, but no event"),
        ("update actors set name = 'somebody else'", "The name of actor"),
    ],
)
def test_the_trail_is_append_only_and_shows_a_forgery(ledger, database, forgery, fault):
    arrive(ledger, "image")
    ledger.write(instances.ask_again, finish(ledger, "report").job.id, "ada")
    count, head, faults = ledger.read(trail.check, None)
    assert (count, faults) == (3, [])
    if "events" in forgery:
        with pytest.raises(DBAPIError, match="append-only"):
            ledger.write(lambda session: session.execute(text(forgery)))
    guards = ["append_only on events"] if isinstance(database, str) else ["no_update", "no_delete"]
    for statement in (*(f"drop trigger {guard}" for guard in guards), forgery):
        ledger.write(lambda session, sql=statement: session.execute(text(sql)))
    assert fault in " ".join(ledger.read(trail.check, head)[2])


def test_pages_of_outcomes_leave_none_out(ledger):
    for number in range(views.PAGE + 3):
        plan = Plan(str(number), None, None, 2, True, "no")
        ledger.write(
            intake.notice, Arrival(str(number), "", "", str(number), replace(LABEL, accession=str(number)), plan)
        )
    first = ledger.read(views.listing, views.Search())[: views.PAGE]
    rest = ledger.read(views.listing, views.Search(before=first[-1][0].number))
    assert [int(job.accession) for job, *_ in (*first, *rest)] == list(reversed(range(views.PAGE + 3)))
    assert (ledger.read(clinical.worklist, clinical.Worklist()), ledger.read(clinical.rates)) == ([], [])


def test_the_worker_that_has_lived_longest_leads(ledger):
    def beat(name):
        return ledger.write(workers.beat, Worker(id=name, host="", provider="", version="", settings=""), 600)

    assert [beat("b"), beat("a"), beat("b")] == [["b"], ["b", "a"], ["b", "a"]]
    ledger.write(workers.resign, "b")
    assert [beat("a"), beat("b")] == [["a"], ["a", "b"]]
    ledger.write(lambda session: session.execute(text("update workers set alive_until = alive_until + 3600")))
    beat("b")  # The clock was set back, and the dead are given no longer for that.
    latest = ledger.read(lambda session: session.scalar(text("select max(alive_until) from workers")))
    assert latest <= ledger.read(workers.now) + 600
