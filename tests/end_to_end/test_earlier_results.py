"""What release 0.1.0 stored gets its level, and still verifies and exports."""

import csv
import re

import numpy as np
import pytest
from PIL import Image

from orthanc_plugin.demo.samples import SAMPLES
from tests.support.instances import fresh, photograph
from tests.support.pdfs import text_of
from tests.support.released import command_of
from tests.support.server import COMMAND, Server, run, until

SETTINGS = """
[report]
thickened_from_um = 100
[[user]]
name = "ada"
password = "a"
role = "administrator"
"""


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory, data):
    def eye(path, patient_id):
        return photograph(np.array(Image.open(data / f"fundus/{path}.webp").convert("RGB")), PatientID=patient_id)

    images = {
        "sick": eye("idrid_grading/images/IDRiD_070_train", "sick"),
        "healthy": eye("hrf/images/01_h", "healthy"),
        "thick": fresh(SAMPLES["Synthetic OCT volume"]()[0], PatientID="thick"),
        "dark": photograph(PatientID="dark"),
    }
    earlier = command_of("0.1.0", tmp_path_factory.mktemp("release"))
    server = Server(tmp_path_factory.mktemp("site"), SETTINGS, earlier, account=("ada", "a"))
    with server:
        server.upload(*images.values())
        server.settle()
        form = {"verdict": "rejected", "reason": "missed_lesion", "comment": "New vessels"}
        server.http.post(f"/retina/results/{server.row(images['sick'])['id']}/review", data=form)
        until(lambda: any(stored.get("VerificationFlag") == "VERIFIED" for stored in server.objects(images["sick"])))
        assert server.outcome(images["sick"])["version"] == "0.1.0"
    server.command[0] = COMMAND
    with server:
        server.settle()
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
