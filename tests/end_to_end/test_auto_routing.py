"""The scripts with which a hospital's Orthanc passes on what it stores."""

import pytest

from orthanc_plugin.demo import synthetic
from orthanc_plugin.host.installing.auto_routing import doubts_about
from tests.support.attached import install, restart, snapshot, try_to_install
from tests.support.instances import photograph, tomography
from tests.support.peers import Pacs
from tests.support.server import StockOrthanc, Worker, run, until

LUA = """
-- We once used OnStableStudy.
function OnStoredInstance(id, tags, metadata, origin)
  SendToModality(id, "pacs")
  print("routed by Lua instance " .. id)
end
function OnStableSeries(id, tags, metadata)
  print("routed by Lua series " .. id)
end
"""
PYTHON = """
import orthanc

def on_change(change, level, resource):
    if change == orthanc.ChangeType.NEW_INSTANCE:
        orthanc.LogWarning(f"routed by Python instance {resource}")
    elif change == orthanc.ChangeType.STABLE_SERIES:
        orthanc.LogWarning(f"routed by Python series {resource}")

orthanc.RegisterOnChangeCallback(on_change)
orthanc.RegisterOnStoredInstanceCallback(lambda dicom, id: orthanc.LogWarning(f"routed by Python stored {id}"))
"""
WHOLE_STUDIES = 'function OnStableStudy(id) RestApiPost("/modalities/pacs/store", id) end'


def test_the_hospitals_images_are_routed_and_our_results_are_not(tmp_path):
    (lua := tmp_path / "route.lua").write_text(LUA + WHOLE_STUDIES)
    (python := tmp_path / "route.py").write_text(PYTHON)
    pacs = Pacs(tmp_path / "pacs")
    routing = {"LuaScripts": [str(lua)], "DicomModalities": {"pacs": ["PACS", "127.0.0.1", pacs.port]}, "StableAge": 1}
    orthanc = StockOrthanc(tmp_path / "orthanc", ["Python"], PythonScript=str(python), **routing)
    worker, before = Worker(tmp_path / "worker", f"{orthanc.section}[report]\npdf = true\n"), snapshot(orthanc)
    with orthanc, pacs:
        stopped = try_to_install(orthanc, tmp_path)
        assert (stopped.returncode, "it uses OnStableStudy" in stopped.stderr) == (2, True)
        assert (snapshot(orthanc), (tmp_path / "ours").exists()) == (before, False)
        lua.write_text(LUA)
        install(orthanc, tmp_path)
        restart(orthanc)
        with worker:
            (volume,) = orthanc.upload(source := tomography(synthetic.volume(2)))
            until(lambda: len(orthanc.objects(source)) == 4)
        # Events come in order, so those of the results have passed once this image's have.
        (later,) = orthanc.upload(photograph())
        expected = {
            f"{words} {stored['ParentSeries' if 'series' in words else 'ID']}"
            for words in ("Lua instance", "Lua series", "Python instance", "Python series", "Python stored")
            for stored in (volume, later)
        }

        def routed():
            return {line.partition("routed by ")[2] for line in orthanc.output().splitlines() if "routed by" in line}

        until(lambda: routed() >= expected and len(list(pacs.folder.glob("store/*"))) >= 2)
        assert routed() == expected
        assert len(list(pacs.folder.glob("store/*"))) == 2

        file = orthanc.configuration / "orthanc.json"
        installed = file.read_text()
        file.write_text(installed.replace("/* orthanc-retina */\n  ]", f', "{lua}"]'))
        restart(orthanc)
        assert "route.lua sees our results" in run("doctor", "--config", worker.folder / "retina.toml").stdout
        file.write_text(installed)

        lua.write_text(WHOLE_STUDIES)
        Worker(tmp_path / "worker", f'{orthanc.section}auto_routing = "allow"\n')
        assert "remove our script from LuaScripts" in install(orthanc, tmp_path)
        Worker(tmp_path / "worker", f'{orthanc.section}auto_routing = "checked"\n')
        assert "hide_results.lua' to LuaScripts" in install(orthanc, tmp_path)
        install(orthanc, tmp_path, "--undo")
        assert snapshot(orthanc) == before


@pytest.mark.parametrize(
    ("files", "doubt"),
    [
        ({"a.py": f"{PYTHON}# if change == STABLE_STUDY"}, None),
        ({"a.py": "import rules.pacs", "rules/pacs.py": "orthanc.ChangeType.STABLE_STUDY"}, "it uses STABLE_STUDY"),
        ({"a.py": "from b import c", "b.py": "import a; get('/changes')"}, "it uses /changes"),
        ({"a.py": "RegisterOnChangeCallback(lambda *a: post('/peers/p/store', a[2]))"}, "it may send on any change"),
        ({"a.py": "print 'old'"}, "it cannot be read here"),
        ({"a.lua": 'url = "a--b" dofile("more.lua")'}, "it uses dofile"),
        ({"a.lua": "SendToPeer(series['ParentStudy'], 'p')"}, "it sends, and uses ParentStudy"),
        ({"a.lua": "--[[\nfunction OnStablePatient() end\n]]"}, None),
    ],
)
def test_scripts_that_may_reach_a_whole_study_are_doubted(tmp_path, files, doubt):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    doubts = list(doubts_about(next(tmp_path.glob("a.py"), None), list(tmp_path.glob("*.lua"))))
    assert [doubt in found for found in doubts] == ([True] if doubt else [])
