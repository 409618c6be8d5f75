"""An Orthanc that the hospital already runs."""

import json

import httpx
import pytest

from orthanc_plugin.config.access import Server
from orthanc_plugin.demo import synthetic
from orthanc_plugin.host.checks.risks import RISKS
from orthanc_plugin.host.installing.configuration_files import adding, named_script, script_in_section
from orthanc_plugin.host.installing.install import removal
from tests.support.attached import install, restart, snapshot, try_to_install
from tests.support.instances import photograph, single_b_scans, tomography
from tests.support.peers import Pacs, postgresql
from tests.support.released import command_of
from tests.support.server import StockOrthanc, Worker, run, until

THEIR_SCRIPT = """
import orthanc
import their_module

seen = []
orthanc.RegisterOnChangeCallback(lambda change, level, resource: seen.append(resource) or 1 / (len(seen) - 1))
orthanc.RegisterIncomingHttpRequestFilter(lambda uri, **request: uri != "/forbidden")
orthanc.RegisterRestCallback("/seen", lambda output, *_, **__: output.AnswerBuffer(" ".join(seen), "text/plain"))
orthanc.ExtendOrthancExplorer("// their extension")
"""


def test_attach_backfill_install_and_undo(tmp_path):
    (tmp_path / "theirs.py").write_text(THEIR_SCRIPT)
    (tmp_path / "their_module.py").write_text("")
    orthanc = StockOrthanc(
        tmp_path / "orthanc", ["Python", "DicomWeb"], PythonScript=str(tmp_path / "theirs.py"), LimitFindResults=1
    )
    pacs, before = Pacs(tmp_path / "pacs"), snapshot(orthanc)
    worker = Worker(tmp_path / "worker", f"{orthanc.section}{pacs.section()}[jobs]\nquiet_seconds = 1\n")
    options = "--config", worker.folder / "retina.toml", "--data-dir", worker.folder / "data"
    old = [photograph(StudyDate=f"2020010{day}") for day in (2, 2, 3, 4)]  # a search finds one study of a day
    early, late = single_b_scans(synthetic.volume(2))
    with orthanc, pacs:
        orthanc.upload(*old, early)
        with worker:
            orthanc.upload(new := photograph(), late)
            until(lambda: pacs.held(new) and len(pacs.held(late)) == 3)
            assert len(pacs.held(late)[0].SourceImageSequence) == 2
            assert not any(map(orthanc.objects, old))
            assert (
                "2 instances of 2 studies"
                in run("backfill", *options, "--from", "2020-01-01", "--to", "2020-01-02").stdout
            )
            assert (
                "1 instances" in run("backfill", *options, "--from", "20200101", "--to", "20200103", "--forward").stdout
            )
            until(lambda: pacs.held(old[2]) and all(map(orthanc.objects, old[:3])))
            assert "Our script is not loaded" in run("doctor", *options).stdout

            assert "nothing was changed" in install(orthanc, tmp_path, "--dry-run")
            assert snapshot(orthanc) == before
            told = install(orthanc, tmp_path)
            assert "change PythonScript" in told
            assert "with our results hidden from it" in told
            assert "change PythonScript" not in install(orthanc, tmp_path)  # as after an upgrade
            restart(orthanc)
            (stored,) = orthanc.upload(newer := photograph())
            assert orthanc.row(newer)["status"] == "ungradable"
            assert orthanc.settle()["instances"]["earlier"] == 1
            assert (orthanc.row(old[0])["priority"], orthanc.row(old[0])["deliveries"]) == ("backfill", [])
            assert stored["ParentPatient"] in orthanc.http.get("/seen").text
            assert orthanc.http.get("/forbidden").status_code == 403
            assert "their extension" in (extension := orthanc.http.get("/plugins/explorer.js").text)
            assert "/retina/" in extension
            assert orthanc.http.get("/ohif/", follow_redirects=True).text == orthanc.http.get("/retina/viewer/").text
            assert httpx.get(f"{orthanc.url}/retina/", trust_env=False).status_code == 401
            assert orthanc.http.get("/retina/", headers={"Origin": "http://foreign.example"}).status_code == 403
            assert "OverwriteInstances: A corrected resend" in run("doctor", *options).stdout
            second = run("worker", "--config", worker.folder / "retina.toml", "--data-dir", tmp_path / "second")
            assert (second.returncode, "already serves" in second.stderr) == (2, True)
            orthanc.delete(newer)
            until(lambda: not orthanc.ids(newer))
        assert orthanc.http.get("/retina/health").status_code == 503
        install(orthanc, tmp_path, "--undo")
        assert snapshot(orthanc) == before
        assert not (tmp_path / "ours").exists()


def test_an_installation_of_the_first_release_goes_on_analysing_and_is_upgraded(tmp_path):
    (released := tmp_path / "released").mkdir()
    orthanc = StockOrthanc(tmp_path / "orthanc", ["Python", "DicomWeb"])
    worker, before = Worker(tmp_path / "worker", orthanc.section), snapshot(orthanc)
    with orthanc:
        assert try_to_install(orthanc, tmp_path, command=command_of("0.1.0", released)).returncode == 0
        restart(orthanc)
        with worker:
            orthanc.upload(source := photograph())
            until(lambda: orthanc.objects(source))
            assert "install` again" in orthanc.http.get("/retina/").text
            install(orthanc, tmp_path)
            restart(orthanc)
            assert orthanc.row(source)["status"] == "ungradable"
            assert orthanc.http.get("/ohif/").headers["location"] == "/retina/viewer/"
        install(orthanc, tmp_path, "--undo")
        assert (snapshot(orthanc), (tmp_path / "ours").exists()) == (before, False)


def test_install_says_what_the_orthancteam_image_needs(tmp_path):
    orthanc = StockOrthanc(tmp_path / "orthanc")
    Worker(tmp_path / "worker", orthanc.section)
    with orthanc:
        assert "set PYTHON_PLUGIN_ENABLED=true" in try_to_install(orthanc, tmp_path).stderr
        overridden = try_to_install(orthanc, tmp_path, env={"ORTHANC__LUA_SCRIPTS": '["/route.lua"]'})
        assert "ORTHANC__LUA_SCRIPTS names Orthanc's scripts" in overridden.stderr


def test_overwriting_is_a_switch_or_a_word():
    values = False, "Never", True, "Always", "IfChanged"
    assert [value for value in values if RISKS["OverwriteInstances"].arises_with(value)] == [False, "Never"]


def test_our_viewer_is_served_beside_an_ohif_of_the_hospital(tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "app-config.js").write_text("// the hospital's")
    orthanc = StockOrthanc(tmp_path / "orthanc", ["Python", "DicomWeb"], ServeFolders={"/ohif": str(theirs)})
    file = orthanc.configuration / "orthanc.json"
    file.write_text(file.read_text().replace('DicomWeb.so"', f'DicomWeb.so", "{Server().plugins}/libServeFolders.so"'))
    Worker(tmp_path / "worker", orthanc.section)
    with orthanc:
        install(orthanc, tmp_path)
        restart(orthanc)
        assert orthanc.http.get("/ohif/app-config.js").text == "// the hospital's"
        assert "orthanc-retina" in orthanc.http.get("/retina/viewer/app-config.js").text
        assert "app-config.js" in orthanc.http.get("/retina/viewer/viewer?StudyInstanceUIDs=1").text
        assert "app-config.js" in orthanc.http.get("/retina/viewer").text


@pytest.mark.parametrize("text", ['// {\r\n{ "Name" : "a // b {" /* "PythonScript": "x" */ }', "{ /* none */ }"])
def test_a_configuration_without_a_script_gets_one_and_loses_it_again(tmp_path, text):
    (file := tmp_path / "orthanc.json").write_bytes(text.encode())
    (script := tmp_path / "ours/retina_plugin.py").parent.mkdir()
    script.touch()
    script.with_suffix(".json").write_text(json.dumps({"existing_script": None}))
    adding(file, str(script)).make()
    assert named_script(file).script == str(script)
    for change in list(removal(file)):
        change.make()
    assert file.read_bytes() == text.encode()


def test_a_script_in_the_python_section_is_found(tmp_path):
    (tmp_path / "a.json").write_text('{"Other": {"Path": "no"}, "Python": {"Verbose": false, /* } */ "Path": "/a.py"}}')
    assert script_in_section(tmp_path) == "/a.py"


def test_three_workers_share_postgresql_and_one_dies_for_good(tmp_path):
    orthanc, pacs = StockOrthanc(tmp_path / "orthanc", ["Python"]), Pacs(tmp_path / "pacs")
    with postgresql() as url, orthanc, pacs:
        settings = f'database = "{url}"\n{orthanc.section}{pacs.section()}[jobs]\ntakeover_seconds = 10\n'
        workers = [Worker(tmp_path / name, settings) for name in ("worker", "second", "third")]
        install(orthanc, tmp_path)
        restart(orthanc)
        try:
            for worker in [worker.launch() for worker in workers]:
                worker.await_ready()
            by_id = {(worker.folder / "data/worker.id").read_text(): worker for worker in workers}
            leader = orthanc.status()["workers"][0]["id"]
            orthanc.upload(*(sources := [tomography(synthetic.volume(4)) for _ in range(9)]))
            (cut_short,) = until(
                lambda: [r for r in orthanc.rows() if (r["status"], r["worker"]) == ("running", leader)]
            )
            by_id[leader].kill()
            orthanc.upload(later := photograph())
            until(lambda: len(pacs.held()) == 28)
            state = orthanc.settle()
            rows = {row["id"]: row for row in orthanc.rows()}
            assert [len(orthanc.objects(source)) for source in (*sources, later)] == [3] * 9 + [1]
            assert (len(rows), state["instances"]["analyzed"]) == (10, 9)
            assert rows[cut_short["id"]]["status"] == "analyzed"
            assert {row["worker"] for row in rows.values()} >= by_id.keys() - {leader}
            assert [listed["id"] for listed in state["workers"] if not listed["alive"]] == [leader]
            assert "PostgreSQL opens, in format 3" in run("doctor", "--config", tmp_path / "second/retina.toml").stdout
        finally:
            for worker in workers:
                worker.__exit__()
