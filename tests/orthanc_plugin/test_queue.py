"""The queue, on a real DBOS."""

import contextlib

import pytest
from dbos import DBOS
from sqlalchemy.exc import DBAPIError

from orthanc_plugin.jobs.queue import QUEUE, Queue


@pytest.fixture
def queue(tmp_path):
    with contextlib.closing(Queue(tmp_path / "queue.sqlite", "worker")) as queue:
        queue.open()
        yield queue


def do_next(queue):
    with queue.next_job(30) as job_id:
        return job_id


def test_a_worker_goes_on_to_the_most_urgent_job_without_waiting_for_a_poll(queue):
    DBOS.register_queue(QUEUE, worker_concurrency=1, polling_interval_sec=3600)
    queue.refill({"first": 3}, ["worker"])
    with queue.next_job(30) as job_id:
        assert job_id == "first"
        queue.refill({"first": 3, "low": 4, "normal": 3, "resend": 1}, ["worker"])
    assert [do_next(queue) for _ in range(3)] == ["resend", "normal", "low"]


def test_a_deleted_file_is_rebuilt_even_if_no_job_is_new(queue):
    due = {"first": 1, "second": 1}
    queue.refill(due, ["worker"])
    with queue.next_job(30):
        queue.database.unlink()
        with pytest.raises((FileNotFoundError, DBAPIError)):  # A poll may have made an empty file meanwhile.
            queue.refill(due, ["worker"])
    queue.refill({"second": 1}, ["worker"])
    assert do_next(queue) == "second"
