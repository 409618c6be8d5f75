"""A pipeline from another package reaches every output, though none of them knows it."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest

from dicom_io.provenance import digest_of_content
from tests.support.instances import photograph
from tests.support.objects import items_named, masks_in, values_in
from tests.support.pdfs import text_of
from tests.support.server import Server, results_in, run


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    shutil.copy(Path(__file__).parents[1] / "support/toy_pipeline.py", folder)
    (metadata := folder / "toy-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[orthanc_retina.pipelines]\ntoy = toy_pipeline:TOY\n")
    return {"PYTHONPATH": os.pathsep.join(filter(None, (str(folder), os.environ.get("PYTHONPATH"))))}


@pytest.fixture
def source():
    pixels = np.full((96, 128, 3), (160, 80, 40), np.uint8)
    pixels[20:24, 30:34] = pixels[60:62, 70:73] = 255
    return photograph(pixels)


def test_its_class_and_its_quantity_are_in_the_files_and_are_verified(installed, source, tmp_path):
    source.save_as(tmp_path / "image.dcm", enforce_file_format=True)
    done = run("analyze", "image.dcm", "--out", "out", "--method", "specks", cwd=tmp_path, env=installed)
    assert done.returncode == 0, done.stdout + done.stderr
    ((folder, result),) = results_in(tmp_path / "out").items()
    assert (result["lesions"]["white_speck"]["count"], result["spread_px"]) == (2, 42)
    assert result["triage"] == {"level": "urgent", "reasons": ["Scattered specks"]}
    assert masks_in(pydicom.dcmread(folder / "seg.dcm"), [source])["white_speck"].sum() == 22
    report = pydicom.dcmread(folder / "sr.dcm")
    assert values_in(report)["white_speck"]["Spread of the specks", "{pixels}"] == 42
    words = text_of((folder / "report.pdf").read_bytes())
    assert all(part in words for part in ("White speck", "Spread of the specks: 42 pixels", "Urgent: Scattered"))

    run("export", "out", "--out", "all.csv", cwd=tmp_path, env=installed)
    with open(tmp_path / "all.csv", encoding="utf-8-sig", newline="") as file:
        exported = {(row["finding"], row["code"], row["value"], row["triage"]) for row in csv.DictReader(file)}
    assert ("White speck", "SPREAD", "42", "urgent") in exported

    assert run("verify", "out", cwd=tmp_path, env=installed).returncode == 0
    (number,) = (item for item in items_named(report, "Spread of the specks") if item.ValueType == "NUM")
    number.MeasuredValueSequence[0].NumericValue = number.MeasuredValueSequence[0].FloatingPointValue = 41
    next(items_named(report, "SHA-256 of this report")).TextValue = digest_of_content(report.ContentSequence)
    report.save_as(folder / "sr.dcm")
    done = run("verify", "out", cwd=tmp_path, env=installed)
    assert (done.returncode, "the report says 41, and the SEG gives 42" in done.stdout) == (1, True)


def test_they_are_on_the_pages_and_the_class_outlasts_its_package(installed, source, tmp_path):
    with Server(tmp_path, '[fundus]\nmethod = "specks"', env=installed) as server:
        server.upload(source)
        for path in (f"results/{server.row(source)['id']}", "worklist"):
            page = server.http.get(f"/retina/{path}").text
            assert all(part in page for part in ("White speck", "#ff00ff", "42 pixels", "Scattered specks"))
    with Server(tmp_path) as server:
        page = server.http.get("/retina/worklist").text
        assert all(part in page for part in ("White speck: 2", "Scattered specks"))
