"""Whatever breaks, each image ends in one outcome."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from orthanc_plugin.demo import synthetic
from pipelines.inference.manifest import SHIPPED, Manifest
from tests import soak
from tests.support.instances import changed, photograph, single_b_scans, tomography
from tests.support.objects import texts
from tests.support.peers import Pacs, storescu
from tests.support.server import Server, until


def test_a_short_soak(tmp_path):
    figures = soak.compare(tmp_path, instances=36, kills=4, seed=0)
    assert figures.differences == []
    assert sorted(figures.kills) == sorted(soak.VICTIMS)
    assert figures.statuses.keys() == {"analyzed", "ungradable", "skipped", "failed"}


@pytest.mark.parametrize(("fault", "cause"), [(signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "did not end within 4 s")])
def test_an_image_that_crashes_or_hangs_the_analyser_is_parked_while_the_rest_go_on(tmp_path, fault, cause):
    with Server(tmp_path, timeout_seconds=4) as server:
        server.send(deadly := tomography(synthetic.volume(60)), good := photograph())
        (job,) = until(lambda: server.rows(deadly))

        def strike_until_parked():
            analyser = server.children().get("analyser")
            with contextlib.suppress(OSError):
                if analyser and any(path.stat().st_size for path in server.data.glob(f"spool/{job['id']}.partial/*")):
                    os.kill(analyser, fault)
            return server.rows(deadly)[0]["finished"]

        until(strike_until_parked)
        parked = server.row(deadly)
        assert (parked["status"], parked["reason"].partition(".")[0]) == ("failed", "Parked after 3 tries")
        assert cause in parked["reason"]
        assert server.row(good)["status"] == "ungradable"
        assert server.row(good)["finished"] <= parked["finished"]
        assert server.objects(deadly) == []


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"no database" * 10_000)])
def test_a_queue_that_is_lost_while_it_runs_is_rebuilt(server, damage):
    server.send(before := tomography())
    damage(server.data / "queue.sqlite")
    server.send(after := photograph())
    assert [server.row(one)["status"] for one in (before, after)] == ["analyzed", "ungradable"]


def test_a_change_log_that_is_cleared_while_it_runs_is_noticed_at_once(server):
    server.settle()
    os.kill(server.process.pid, signal.SIGSTOP)
    server.send(source := photograph())
    server.http.delete("/changes")
    os.kill(server.process.pid, signal.SIGCONT)
    assert server.row(source)["status"] == "ungradable"


def test_a_file_that_orthanc_has_lost_fails_alone(server):
    server.settle()
    os.kill(server.process.pid, signal.SIGSTOP)
    lost, _ = server.upload(photograph(), good := photograph())
    next(server.data.rglob(server.http.get(lost["Path"]).json()["FileUuid"])).unlink()
    os.kill(server.children()["orthanc"], signal.SIGKILL)  # which empties its cache
    os.kill(server.process.pid, signal.SIGCONT)
    until(lambda: server.outcomes(good))
    server.settle()
    (row,) = [row for row in server.rows() if row["orthanc_study"] == lost["ParentStudy"]]
    assert row["status"] == "failed"
    assert "Orthanc" in row["reason"]


def test_a_lost_ledger_is_rebuilt_from_orthanc_and_a_new_model_stands_beside_the_old(tmp_path):
    with Server(tmp_path) as server:
        server.send(source := tomography())
        first = server.outcome(source)
    for path in server.data.glob("*.sqlite*"):
        path.unlink()
    with server:
        assert server.outcome(source) == first
        old = server.objects(source)
        assert len(old) == 3

    shutil.copytree(SHIPPED, newer := tmp_path / "newer")
    manifest = Manifest.load(newer)
    manifest.models["oct_foci"].thresholds["peak"] = 0.6
    manifest.save(newer)
    server.configure('models = "newer"')
    with server:
        assert server.outcome(source) == first  # an upgrade analyses nothing by itself
        server.http.post(f"/retina/jobs/{server.row(source)['id']}/again")
        until(lambda: len(server.objects(source)) == 6)
        new = [one for one in server.objects(source) if one not in old]
        assert [one.SeriesDescription for one in new] == [f"{one.SeriesDescription}, analysis 2" for one in old]
        assert "peak 0.6" in " ".join(texts(new[1], "Algorithm Parameters"))
        assert [len(server.rows(source, show=show)) for show in ("current", "superseded")] == [1, 1]
        server.send(changed(source, ImageLaterality="L"))
        until(lambda: [one.SeriesDescription[:8] for one in server.objects(source)] == ["Left eye"] * 3)


def test_an_empty_or_an_older_orthanc_has_nothing_withdrawn(tmp_path):
    with Pacs(tmp_path / "pacs") as pacs:
        server = Server(tmp_path, pacs.section())
        archive, backup = server.data / "orthanc", tmp_path / "backup"
        with server:
            server.send(kept := photograph())
            until(pacs.held)
            server.settle()
            shutil.copytree(archive, backup)
            server.send(photograph())
            until(lambda: len(pacs.held()) == 2)
        shutil.rmtree(archive)
        assert server.launch().process.wait(60) == 2
        assert "holds none of the images" in server.output()
        shutil.rmtree(archive)
        backup.rename(archive)
        with server:
            until(lambda: [row["series_uid"] for row in server.rows()] == [kept.SeriesInstanceUID])
        shutil.rmtree(archive)
        server.command.append("--new-orthanc")
        with server:
            server.send(new := photograph())
            until(lambda: pacs.held(new))
            assert len(server.rows()) == 1
        assert [one.SeriesNumber for one in pacs.held()] == [9002] * 3


def test_a_volume_with_a_lost_file_holds_up_nothing(server):
    *first, late = single_b_scans(synthetic.volume(3))
    stored = server.upload(*first)
    server.row(late)
    for one in stored:
        next(server.data.rglob(server.http.get(one["Path"]).json()["FileUuid"])).unlink()
    os.kill(server.children()["orthanc"], signal.SIGKILL)  # which empties its cache
    until(lambda: storescu(server.dicom_port, "STORESCU", [late]))
    server.send(good := photograph())
    assert server.row(good)["status"] == "ungradable"
    until(lambda: [row["status"] for row in server.rows(late)] == ["failed", "analyzed"])  # The first two keep theirs.


def test_on_a_full_disk_images_are_refused_or_wait_and_none_fails(tmp_path):
    mount = "unshare", "--mount", "sh", "-c", 'mkdir -p data && mount -t tmpfs -o size=40m none data && exec "$@"', "sh"
    if subprocess.run([*mount, "true"], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("a small disk needs root")
    with Server(tmp_path, prefix=mount) as server:
        os.kill(analyser := server.children()["analyser"], signal.SIGSTOP)
        server.send(*(held := [tomography(), tomography()]))
        data = Path(f"/proc/{server.process.pid}/root{server.data}")
        until(lambda: list(data.glob("spool/*.partial/*")) and len(server.rows()) == 2)
        with pytest.raises(OSError, match="No space"):
            (data / "ballast").write_bytes(bytes(50_000_000))
        refused = tomography(synthetic.volume(20))
        assert not storescu(server.dicom_port, "STORESCU", [refused])
        os.kill(analyser, signal.SIGCONT)
        until(lambda: "No space left" in server.output())
        assert "MB are free" in server.http.get("/retina/health").json()["problems"][0]
        (data / "ballast").unlink()
        server.send(refused)
        for source in (*held, refused):
            assert (server.row(source)["status"], len(server.objects(source))) == ("analyzed", 3)
