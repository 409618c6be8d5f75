"""The watcher, against a real Orthanc whose answers are bent as plugins bend them."""

import httpx
import pytest

from dicom_io.files import encoded
from dicom_io.write.withdrawal import Cited, stub_of, withdrawal
from orthanc_plugin.analysis import analyze
from orthanc_plugin.config import Settings
from orthanc_plugin.errors import Outage
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.jobs.watching.watcher import Watcher
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.shown import views
from orthanc_plugin.ledger.tables import Role
from tests.support.instances import photograph
from tests.support.server import StockOrthanc


class Bent(httpx.HTTPTransport):
    """`bend` gets each request with Orthanc's answer, and may give another."""

    def __init__(self):
        super().__init__()
        self.asked, self.bend = [], lambda request, answer: None

    def handle_request(self, request):
        self.asked.append(request.url)
        (answer := super().handle_request(request)).read()
        return self.bend(request, answer) or answer


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    with StockOrthanc(tmp_path_factory.mktemp("orthanc")) as running:
        yield running


@pytest.fixture
def wire():
    return Bent()


@pytest.fixture
def watcher(orthanc, wire, tmp_path):
    for patient in orthanc.http.get("/patients").json():
        orthanc.http.delete(f"/patients/{patient}")
    client = Orthanc(orthanc.url)
    client.http = httpx.Client(base_url=orthanc.url, auth=orthanc.http.auth, transport=wire, trust_env=False)
    return Watcher(client, Ledger(tmp_path / "ledger.sqlite"), Settings())


def test_a_counter_that_lags_behind_the_change_log_is_no_restore(orthanc, wire, watcher):
    def lag(request, answer):
        """With no entry to give, the PostgreSQL index reports a counter, which concurrent stores leave too low."""
        if request.url.path == "/changes" and not (log := answer.json())["Changes"]:
            return httpx.Response(200, json=log | {"Last": log["Last"] - 2})
        return None

    watcher.attach(is_ours=False, is_new=False)
    orthanc.upload(photograph(), newest := photograph())
    watcher.follow_changes()
    wire.bend, wire.asked = lag, []
    for _ in range(3):
        watcher.follow_changes()
    assert {url.path for url in wire.asked} == {"/changes"}
    assert not watcher.in_doubt.is_set()
    orthanc.delete(newest)  # Its entries go with it, so now even the log's last one is below the cursor.
    watcher.reconcile()
    assert watcher.ledger.read(views.events) == {"received": 2, "deleted": 1, "erased": 1}


def test_the_first_attachment_lists_by_pages_and_misses_nothing(orthanc, wire, watcher, monkeypatch):
    monkeypatch.setattr("orthanc_plugin.jobs.orthanc.PAGE", 4)
    orthanc.upload(*(photograph() for _ in range(13)))
    listed = []

    def meanwhile(request, answer):
        if request.url.path == "/instances":
            listed.append([found["ID"] for found in answer.json()])
            if len(listed) == 2:
                orthanc.upload(photograph())
                for instance_id in listed[0]:
                    orthanc.http.delete(f"/instances/{instance_id}")

    wire.bend = meanwhile
    watcher.attach(is_ours=False, is_new=False)
    assert max(map(len, listed)) == 4
    watcher.follow_changes()
    watcher.reconcile()
    assert watcher.ledger.read(views.roles) == {Role.EARLIER: 9, Role.SOURCE: 1}


def test_a_403_on_our_routes_stops_nothing_and_is_not_asked_for_again_at_once(orthanc, wire, watcher):
    wire.bend = lambda request, _: httpx.Response(403) if request.url.path.startswith("/retina/") else None
    watcher.attach(is_ours=False, is_new=False)
    orthanc.upload(photograph())
    for _ in range(3):
        watcher.follow_deletions()
        watcher.follow_changes()
    assert watcher.ledger.read(views.roles) == {Role.SOURCE: 1}
    assert sum(url.path.startswith("/retina/") for url in wire.asked) == 1


def test_a_withdrawal_that_another_installation_sends_to_this_orthanc_stays(orthanc, watcher, models):
    report = analyze([photograph()], models, Settings().methods).objects["sr.dcm"]
    watcher.attach(is_ours=False, is_new=False)
    orthanc.upload(report, *withdrawal(stub_of(encoded(report)), [Cited.of(report)], "0.2.0"))
    watcher.follow_changes()
    assert len(orthanc.ids(report)) == 3


def test_a_wrong_orthanc_is_told_from_the_right_one_that_was_emptied(orthanc, watcher, tmp_path):
    with StockOrthanc(tmp_path / "right") as right:
        watching_right = Watcher(Orthanc(right.url, ("retina", "a password")), watcher.ledger, Settings())
        watching_right.attach(is_ours=False, is_new=False)
        right.upload(only := photograph())
        watching_right.follow_changes()
        for _ in range(2):  # Its change log is the longer, and it holds nothing from before the ledger's place in that.
            orthanc.upload(passing := photograph())
            orthanc.delete(passing)
        orthanc.upload(photograph())
        with pytest.raises(Outage, match="holds none of the images"):
            watcher.attach(is_ours=False, is_new=False)
        right.delete(only)
        right.upload(photograph())
        watching_right.attach(is_ours=False, is_new=False)
