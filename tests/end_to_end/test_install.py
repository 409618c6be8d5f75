"""Installed outside the checkout, with only the declared dependencies."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.instances import tomography
from tests.support.server import Server, results_in, run

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_analyze_and_serve(source, environment, tmp_path):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True)
        (requirement,) = tmp_path.glob("*.whl")
    subprocess.run([environment / "pip", "uninstall", "--quiet", "--yes", "orthanc-retina"], check=True, cwd=tmp_path)
    subprocess.run([environment / "pip", "install", "--quiet", "--no-compile", requirement], check=True, cwd=tmp_path)
    command = environment / "orthanc-retina"

    volume = tomography()
    volume.save_as(tmp_path / "volume.dcm", enforce_file_format=True)
    done = run("analyze", "volume.dcm", "--out", "out", command=command, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (analysed,) = results_in(tmp_path / "out").values()
    assert analysed["status"] == "analyzed"

    with Server(tmp_path, command=command) as server:
        server.send(volume)
        assert server.outcome(volume) == analysed | {"files": []}
        assert "orthanc-retina" in server.http.get("/retina/viewer/app-config.js").text

    done = run("train", "oct", "--data", ".", "--out", "models", command=command, cwd=tmp_path)
    assert (done.returncode, "[train]" in done.stderr) == (2, True)
