"""The status page's queries and buttons, on both databases."""

import pytest
from sqlalchemy import delete, select

from orthanc_plugin.ledger import mending
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.shown import views, withdrawal_views
from orthanc_plugin.ledger.tables import Delivery, Progress, Purpose
from tests.support.peers import postgresql


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def shared_ledger(request, tmp_path_factory):
    if request.param == "sqlite":
        yield Ledger(tmp_path_factory.mktemp("ledger") / "ledger.sqlite")
    else:
        with postgresql() as url:
            yield (ledger := Ledger(url))
            ledger.engine.dispose()


@pytest.fixture
def ledger(shared_ledger):
    shared_ledger.write(lambda session: session.execute(delete(Delivery)))
    return shared_ledger


def owe(ledger, report, destination, progress, purpose=Purpose.RESULT, **more):
    fields = {"report_uid": report, "destination": destination, "progress": progress, "purpose": purpose}
    fields |= {"items": [], "stub": b"identity", "due_at": 0} | more
    ledger.write(lambda session: session.add(Delivery(**fields)))


def held(ledger):
    query = select(Delivery.report_uid, Delivery.destination, Delivery.progress).order_by(Delivery.number)
    return [tuple(row) for row in ledger.read(lambda session: session.execute(query).all())]


@pytest.mark.parametrize("show", views.Show)
def test_each_list_can_be_searched(ledger, show):
    search = views.Search(show=show, q="100% a_b", reason="It's skipped.", first="2020-01-01", before=5)
    assert (ledger.read(views.listing, search), ledger.read(views.reasons, search)) == ([], (0, []))


def test_retry_all_keeps_a_refused_withdrawal_that_can_no_longer_be_written(ledger):
    """The first release erased the patient's identity once a withdrawal was refused."""
    owe(ledger, "old", "PACS", Progress.REFUSED, Purpose.WITHDRAWAL, stub=None)
    owe(ledger, "new", "PACS", Progress.REFUSED, Purpose.WITHDRAWAL)
    owe(ledger, "new", "Other", Progress.REFUSED, Purpose.WITHDRAWAL)
    assert ledger.write(mending.retry, "ada", "PACS") == 1
    assert held(ledger) == [("old", "PACS", "refused"), ("new", "PACS", "waiting"), ("new", "Other", "refused")]
    assert ledger.read(views.destinations, ["PACS"])[0]["refused_withdrawals"] == 1


def test_a_result_that_is_owed_under_both_names_is_kept_once_by_a_renaming(ledger):
    owe(ledger, "sent", "Old", Progress.SENT, was_dispatched=True)
    owe(ledger, "sent", "New", Progress.WAITING)
    owe(ledger, "unsent", "Old", Progress.WAITING)
    owe(ledger, "unsent", "New", Progress.SENT, was_dispatched=True)
    ledger.write(mending.rename, "ada", "Old", "New", False)
    assert held(ledger) == [("sent", "New", "sent"), ("unsent", "New", "sent")]


def test_a_forgotten_destination_leaves_no_warning_and_no_identity(ledger):
    owe(ledger, "result", "Old", Progress.HELD)
    owe(ledger, "withdrawn", "Old", Progress.WAITING, Purpose.WITHDRAWAL)
    assert ledger.write(mending.forget, "ada", "Old") == 2
    assert ledger.read(views.destinations, []) == []
    ((withdrawal, _),) = ledger.read(withdrawal_views.listing, 0, 10)
    assert (withdrawal.progress, withdrawal.stub) == ("dismissed", None)


def test_an_old_withdrawal_that_is_owed_is_listed_before_those_that_are_sent(ledger):
    for report, progress in (("owed", Progress.REFUSED), ("older", Progress.SENT), ("newer", Progress.SENT)):
        owe(ledger, report, "PACS", progress, Purpose.WITHDRAWAL)
    assert [found.delivery.report_uid for found in ledger.read(withdrawal_views.listing, 0, 2)] == ["owed", "newer"]
