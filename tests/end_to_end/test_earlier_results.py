"""What users of release 0.1.0 have stored opens whole: a data folder, results, a configuration and models.

Keep this test through every change of a format or a model.
"""

import csv
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from orthanc_plugin.demo.samples import SAMPLES
from tests.support.instances import fresh, photograph
from tests.support.pdfs import text_of
from tests.support.peers import Pacs
from tests.support.released import command_of
from tests.support.server import COMMAND, Server, results_in, run, until

SETTINGS = """
models = "{models}"
[report]
thickened_from_um = 100
[[user]]
name = "ada"
password = "a"
role = "administrator"
"""


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    return command_of("0.1.0", tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def settings(earlier, tmp_path_factory):
    models = shutil.copytree(earlier.parent / "pipelines/models", tmp_path_factory.mktemp("site") / "models")
    return SETTINGS.format(models=models)


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory, data, earlier, settings):
    """The archive is down until after the upgrade, so every delivery is still owed."""

    def eye(path, patient_id):
        return photograph(np.array(Image.open(data / f"fundus/{path}.webp").convert("RGB")), PatientID=patient_id)

    images = {
        "sick": eye("idrid_grading/images/IDRiD_070_train", "sick"),
        "healthy": eye("hrf/images/01_h", "healthy"),
        "thick": fresh(SAMPLES["Synthetic OCT volume"]()[0], PatientID="thick"),
        "dark": photograph(PatientID="dark"),
    }
    pacs = Pacs(tmp_path_factory.mktemp("pacs"))
    server = Server(tmp_path_factory.mktemp("site"), settings + pacs.section(), earlier, account=("ada", "a"))
    with server:
        server.upload(*images.values())
        server.settle()
        form = {"verdict": "rejected", "reason": "missed_lesion", "comment": "New vessels"}
        server.http.post(f"/retina/results/{server.row(images['sick'])['id']}/review", data=form)
        until(lambda: any(stored.get("VerificationFlag") == "VERIFIED" for stored in server.objects(images["sick"])))
        assert server.outcome(images["sick"])["version"] == "0.1.0"
    server.command[0] = COMMAND
    with pacs, server:
        server.settle()
        server.pacs = pacs
        yield server, images


def test_the_worklist_and_the_pdf_give_their_levels(upgraded):
    server, images = upgraded
    page = server.http.get("/retina/worklist").text
    listed = zip(re.findall(r"ID <bdi>(\w+)", page), re.findall(r'<tr class="row-(\w+)', page), strict=True)
    assert list(listed) == [("sick", "refer"), ("thick", "refer"), ("dark", "unread"), ("healthy", "routine")]
    words = text_of(server.http.get(f"/retina/results/{server.row(images['sick'])['id']}/report.pdf").content)
    assert all(part in words for part in ("Refer: Moderate or worse", "Rejected (missed lesion) by ada", "New vessels"))


def test_they_verify_and_export(upgraded, tmp_path):
    server, images = upgraded
    for image in images["sick"], images["thick"]:
        done = run("verify", "--study", image.StudyInstanceUID, "--data-dir", server.data)
        assert (done.returncode, ": agrees" in done.stdout) == (0, True), done.stdout
    assert run("export", "--data-dir", server.data, "--out", tmp_path / "all.csv").returncode == 0
    with open(tmp_path / "all.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    levels = {"sick": "refer", "thick": "refer", "dark": "unread", "healthy": "routine"}
    assert {(row["patient_id"], row["triage"]) for row in rows if row["record"] == "outcome"} == set(levels.items())
    counted = {row["finding"] for row in rows if row["patient_id"] == "sick" and row["unit"] == "{lesions}"}
    assert {"Cotton wool spot", "Microaneurysm"} <= counted


def test_what_was_owed_is_delivered(upgraded):
    server, images = upgraded
    stored = {held.SOPInstanceUID for image in images.values() for held in server.objects(image)}
    assert len(stored) == 11
    until(lambda: {held.SOPInstanceUID for held in server.pacs.held()} == stored)


def test_a_results_folder_verifies_exports_and_is_rerun_with_its_models(earlier, settings, tmp_path):
    (tmp_path / "retina.toml").write_text(settings)
    (tmp_path / "in").mkdir()
    for name in ("Synthetic fundus photograph", "Synthetic ultra-widefield image"):
        SAMPLES[name]()[0].save_as(tmp_path / f"in/{name}.dcm", enforce_file_format=True)
    assert (
        run("analyze", "in", "--out", "out", "--config", "retina.toml", command=earlier, cwd=tmp_path).returncode == 0
    )
    done = run("verify", "out", "--rerun", "--config", "retina.toml", cwd=tmp_path)
    assert (done.returncode, done.stdout.count(": agrees")) == (0, 2), done.stdout

    tables = []
    for command in earlier, COMMAND:
        assert run("export", "out", "--out", "all.csv", command=command, cwd=tmp_path).returncode == 0
        with open(tmp_path / "all.csv", encoding="utf-8-sig", newline="") as file:
            tables.append(list(csv.DictReader(file)))
    then, now = tables
    assert [{column: row[column] for column in then[0]} for row in now if row["record"] != "flag"] == then
    (wide,) = (result["pdr"] for result in results_in(tmp_path / "out").values() if result["pdr"])
    verdict = "Possible" if wide["score"] > wide["threshold"] else "Not excluded"
    assert [row["answer"] for row in now if row["code"] == "PDR"] == [verdict]
