"""Files as converters and archives really write them, through `analyze` and through a real Orthanc."""

import csv
import subprocess
import sys
from pathlib import Path

import pydicom
import pytest

from orthanc_plugin.demo import synthetic
from tests.support.instances import photograph, single_b_scans
from tests.support.released import command_of
from tests.support.server import results_in, run, until

CAUSES = {
    "converted_localizer": "infrared",
    "montage": "montage",
    "fundus_red_and_blue_swapped": "red and blue were swapped",
    "oct_upside_down": "upside down",
}


@pytest.fixture(scope="module")
def expected(data, tmp_path_factory):
    """Maps the folder of each case to what is expected of it."""
    folder = tmp_path_factory.mktemp("reported")
    subprocess.run([sys.executable, "-B", data.parent / "cases/reported.py", folder], check=True)
    with open(folder / "expected.csv") as file:
        return {folder / row["case"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def by_analyze(expected, tmp_path_factory):
    done = run("analyze", *expected, "--out", out := tmp_path_factory.mktemp("out"))
    assert done.returncode == 0, done.stderr
    verified = run("verify", out)
    assert verified.returncode == 0, verified.stdout
    results = results_in(out).values()
    return {case.name: [result for result in results if Path(result["files"][0]).parent == case] for case in expected}


@pytest.fixture(scope="module")
def by_server(expected, server):
    sent = {case.name: [pydicom.dcmread(path) for path in sorted(case.iterdir())] for case in expected}
    for datasets in sent.values():
        server.send(*datasets)
    server.settle()
    return {name: server.outcomes(datasets[0]) for name, datasets in sent.items()}


@pytest.fixture(params=["by_analyze", "by_server"])
def results(request):
    """Gives the results of each case."""
    return request.getfixturevalue(request.param)


def test_status_and_reason(expected, results):
    assert {name: [result["status"] for result in found] for name, found in results.items()} == {
        case.name: [row["status"]] * (2 if case.name == "oct_two_takes" else 1) for case, row in expected.items()
    }
    for name, cause in CAUSES.items():
        reason = results[name][0]["reason"]
        assert cause in reason
        assert not any(word in reason.lower() for word in ("red-free", "blink", "retake")), reason


def test_pipeline_eye_millimetres_and_counts(expected, results):
    for name, row in ((case.name, row) for case, row in expected.items() if row["status"] == "analyzed"):
        for result in results[name]:
            assert (result["pipeline"], result["laterality"]) == (row["pipeline"], row["laterality"]), name
            assert {str(found["area_mm2"] is not None) for found in result["lesions"].values()} == {row["millimetres"]}
            assert sum(counts_in(result).values()) > 0, name
            if row["same_as"]:
                (twin,) = results[row["same_as"]]
                assert (counts_in(result), result["macula"]) == (counts_in(twin), twin["macula"]), name


def counts_in(result):
    return {key: found["count"] for key, found in result["lesions"].items()}


def test_only_a_raster_with_true_positions_has_a_grid(results):
    with_grid = {name for name, found in results.items() if found[0]["macula"]}
    assert with_grid == {"oct_volume", "oct_triton_cube", "oct_one_take", "oct_two_takes"}


def test_what_an_earlier_release_made_of_such_files_still_verifies(expected, sample_photograph, tmp_path):
    """That release believed the placeholder, and read planes where there were none."""
    (release := tmp_path / "release").mkdir()
    photograph(sample_photograph.pixel_array, PlanarConfiguration=1).save_as(
        tmp_path / "planar.dcm", enforce_file_format=True
    )
    inputs = [case for case in expected if case.name == "oct_converted_zeiss_unplaced"]
    run("analyze", *inputs, tmp_path / "planar.dcm", "--out", tmp_path / "out", command=command_of("0.1.0", release))
    done = run("verify", tmp_path / "out")
    assert (done.returncode, done.stdout.count(": agrees")) == (0, 2), done.stdout


def test_a_take_keeps_its_result_when_a_second_arrives_and_is_then_completed(server):
    b_scans = single_b_scans(synthetic.volume(6))
    for index, b_scan in enumerate(b_scans):
        b_scan.AcquisitionNumber = 1 + index // 3
    uids = [b_scan.SOPInstanceUID for b_scan in b_scans]

    def takes():
        return sorted((result["source_uids"] for result in server.outcomes(b_scans[0])), key=lambda t: uids.index(t[0]))

    server.send(*b_scans[:3])
    first = server.row(b_scans[0])["id"]
    server.send(*b_scans[3:5])
    until(lambda: takes() == [uids[:3], uids[3:5]])
    server.send(b_scans[5])
    until(lambda: takes() == [uids[:3], uids[3:]] and len(server.objects(b_scans[0])) == 6)
    assert first in [row["id"] for row in server.rows(b_scans[0])]
