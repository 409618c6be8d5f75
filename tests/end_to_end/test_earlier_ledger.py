"""A ledger that release 0.1.0 made opens whole, and its results are as safe as newer ones."""

import subprocess
import sys

import pytest
from sqlalchemy import MetaData, select

from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.ledger import Ledger, engine_of
from orthanc_plugin.report.results import VERSION
from tests.support.hospital import (
    ACCOUNT,
    STAFF,
    at_rest,
    delete_study,
    reencoded,
    scan,
    shown,
    store,
)
from tests.support.instances import changed, fresh, photograph
from tests.support.peers import Pacs, postgresql
from tests.support.released import command_of
from tests.support.server import COMMAND, Server, until

MAKES_A_LEDGER = "import sys; from orthanc_plugin.ledger.ledger import Ledger; Ledger(sys.argv[1])"
RANKED_ANEW = {"urgency", "severity", "positive", "result"}  # Format 2 gives each result its triage.


def contents(engine):
    (found := MetaData()).reflect(engine)
    with engine.connect() as connection:
        return {name: connection.execute(select(table)).mappings().all() for name, table in found.tables.items()}


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """The server is stopped, and its ledger is still of format 1."""
    folder, command = tmp_path_factory.mktemp("site"), command_of("0.1.0", tmp_path_factory.mktemp("released"))
    with Pacs(folder / "pacs") as pacs:
        with Server(folder, STAFF + pacs.section(), command=command, account=ACCOUNT) as server:
            server.pacs, server.images = pacs, [scan() for _ in range(4)]
            server.send(*server.images, photograph(SeriesDescription="FA"), photograph(PixelData=b"\0\0"))
            forms = {"verdict": "rejected", "reason": "quality"}, {"verdict": "accepted"}
            for image, form in zip(server.images[:2], forms, strict=True):
                assert server.http.post(f"/retina/results/{server.row(image)['id']}/review", data=form).is_redirect
            until(lambda: len(pacs.held()) == 14 and server.settle()["instances"]["results"] == 14)
            until(lambda: not server.status()["destinations"][0]["waiting"])
        server.format_1 = contents(engine_of(server.data / "ledger.sqlite"))
        server.released, server.command[0] = command, COMMAND
        yield server


def assert_whole(ledger, format_1):
    now = contents(ledger.engine)
    for name in format_1.keys() - {"alembic_version"}:
        for row in format_1[name]:
            kept = {key: value for key, value in row.items() if key not in RANKED_ANEW}
            assert any(kept.items() <= dict(migrated).items() for migrated in now[name]), name
    assert sorted(row["verdict"] for row in now["last_verdicts"]) == ["accepted", "rejected"]
    assert ledger.read(trail.check, None)[2] == []


def test_it_opens_whole_on_postgresql(upgraded):
    """The release's own migration makes the tables there, and they get the rows that it wrote."""
    with postgresql() as url:
        subprocess.run([sys.executable, "-c", MAKES_A_LEDGER, url], cwd=upgraded.released.parent, check=True)
        (tables := MetaData()).reflect(engine := engine_of(url))
        with engine.begin() as connection:
            for table in tables.sorted_tables:
                if (rows := upgraded.format_1[table.name]) and table.name != "alembic_version":
                    connection.execute(table.insert(), list(map(dict, rows)))
        assert contents(engine)["alembic_version"] == [{"version_num": "1"}]
        assert_whole(ledger := Ledger(url), upgraded.format_1)
        for opened in (engine, ledger.engine):
            opened.dispose()


def test_it_opens_whole_on_sqlite_and_its_results_and_verdicts_last(upgraded):
    server, (rejected, accepted, moved, corrected) = upgraded, upgraded.images
    assert_whole(Ledger(server.data / "ledger.sqlite"), server.format_1)
    with server:
        assert store(server, reencoded(accepted, "--encode-baseline"), "PACS")
        assert store(server, changed(corrected, PixelData=scan().PixelData), "PACS")
        server.http.post(f"/retina/jobs/{server.row(rejected)['id']}/again")
        until(lambda: not server.query("select 1 from looks where look is null"))
        delete_study(server, moved)
        server.send(fresh(moved, PatientID="right"))
        at_rest(server)
        assert (server.outcome(rejected)["version"], server.row(rejected)["verdict"]) == (VERSION, "rejected")
        assert (server.outcome(accepted)["version"], server.row(accepted)["verdict"]) == ("0.1.0", "accepted")
        assert server.outcome(corrected)["version"] == VERSION
        verdicts = [[verdict for *_, verdict in shown(server.pacs.held(image))] for image in server.images]
        assert verdicts == [["rejected"], ["accepted"], [], [None]]
