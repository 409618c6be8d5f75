import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from orthanc_plugin.errors import CannotRun
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.tables import Role, State, Table
from orthanc_plugin.results import Result, Status

SKIPPED = Result(status=Status.SKIPPED, reason="test")


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.sqlite")


def test_the_migrations_give_the_tables(ledger):
    with ledger.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


def test_a_newer_format_is_refused(ledger, tmp_path):
    with ledger.engine.begin() as connection:
        connection.exec_driver_sql("update alembic_version set version_num = '999'")
    with pytest.raises(CannotRun, match="newer release"):
        Ledger(tmp_path / "ledger.sqlite")


def test_each_b_scan_restarts_its_series_timer(ledger, monkeypatch):
    def at(seconds):
        monkeypatch.setattr("orthanc_plugin.ledger.ledger.time.time", lambda: seconds)

    at(0)
    ledger.notice("first", "1", "series", Role.B_SCAN)
    ledger.notice("photograph", "2", "series", Role.IMAGE)
    ledger.notice("ours", "3", "results", Role.RESULT)
    assert [ledger.sources(job) for job in ledger.open_jobs(10)] == [{"photograph": "2"}]
    at(8)
    ledger.notice("second", "4", "series", Role.B_SCAN)
    at(17)
    assert ledger.open_jobs(10) == []
    at(18)
    assert [ledger.sources(job) for job in ledger.open_jobs(10)] == [{"first": "1", "second": "4"}]
    assert ledger.open_jobs(10) == []


def test_finishing_twice_records_once(ledger):
    ledger.notice("image", "1", "series", Role.IMAGE)
    (job,) = ledger.open_jobs(0)
    ledger.finish(job, [SKIPPED])
    ledger.finish(job, [SKIPPED])
    assert ledger.results_of("image", "1") == [SKIPPED]


def test_a_job_whose_source_was_replaced_cannot_finish_and_keeps_shared_objects(ledger):
    ledger.notice("image", "1", "series", Role.IMAGE)
    (old,) = ledger.open_jobs(0)
    ledger.expect_uploads(old, ["1.1", "1.2"])
    ledger.notice("image", "2", "series", Role.IMAGE)
    (new,) = ledger.open_jobs(0)
    ledger.expect_uploads(new, ["1.2"])
    ledger.finish(old, [SKIPPED])
    assert (ledger.jobs_in(State.STALE), ledger.sources(old), ledger.results_of("image", "2")) == ([old], {}, [])
    assert ledger.uploads_only_of(old) == ["1.1"]
