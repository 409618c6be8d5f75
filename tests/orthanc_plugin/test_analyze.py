import re
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.fileset import FileSet

from orthanc_plugin.cli import analyze
from orthanc_plugin.config import Settings
from orthanc_plugin.demo import synthetic
from orthanc_plugin.inputs import find_inputs
from pipelines.model.scan import Kind, Unsupported
from tests.support.instances import changed, photograph, single_b_scans, spaced, tomography
from tests.support.objects import masks_in
from tests.support.server import results_in, run


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def by_file(out):
    return {Path(result["files"][0]).name: result for result in results_in(out).values()}


def test_a_folder_as_people_have_it(tmp_path):
    folder, volume = tmp_path / "Mes images [bold]é", tomography()
    save(volume, folder / "no extension")
    bare = pydicom.Dataset(volume)
    bare.save_as(folder / "bare", implicit_vr=True)
    (folder / "cut.dcm").write_bytes((folder / "no extension").read_bytes()[:200])
    (folder / "empty.dcm").touch()
    (folder / "notes.txt").write_text("call back")
    (folder / ".DS_Store").touch()
    Image.fromarray(volume.pixel_array[0]).save(folder / "export.png")
    for number, b_scan in enumerate(single_b_scans(volume.pixel_array)):
        save(b_scan, folder / f"series/{9 - number}.dcm")
    save(changed(pydicom.dcmread(folder / "series/8.dcm"), StationName="PACS"), tmp_path / "elsewhere/copy.dcm")
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    (folder / "dangling.dcm").symlink_to("gone")

    for _ in range(2):  # the second run must not read the first one's results
        done = run("analyze", folder, "--out", folder / "out")
        assert done.returncode == 1
        assert "3 analyzed, 0 ungradable, 2 skipped, 3 failed" in done.stdout
    assert "[bold]é" in done.stdout
    results = by_file(folder / "out")
    assert len(results_in(folder / "out")) == 8
    assert results["no extension"]["lesions"] == results["bare"]["lesions"] == results["9.dcm"]["lesions"] != {}
    assert [Path(name).name for name in results["9.dcm"]["files"]] == ["9.dcm", "copy.dcm", "8.dcm", "7.dcm"]
    assert "--as" in results["export.png"]["reason"]


def test_an_exported_disc_and_what_people_leave_beside_it(tmp_path):
    save(tomography(np.zeros((2, 64, 64), np.uint8)), tmp_path / "DICOM/IM000001")
    FileSet().write(tmp_path)
    Image.fromarray(synthetic.volume(1)[0]).save(tmp_path / "œil droit", "PNG")
    (tmp_path / "rest.zip").write_bytes(b"PK")
    earlier = tmp_path / "last week/scan-0123abcd"
    earlier.mkdir(parents=True)
    for name in ("result.json", "overlay.png"):
        (earlier / name).touch()
    inputs = {source.paths[0].name: source for source in find_inputs([tmp_path], Kind.OCT, tmp_path / "out")}
    assert set(inputs) == {"DICOMDIR", "IM000001", "œil droit", "rest.zip"}
    assert [inputs[name].read()[0].NumberOfFrames for name in ("IM000001", "œil droit")] == [2, 1]
    for name, cause in (("DICOMDIR", "only lists other files"), ("rest.zip", "Unpack")):
        with pytest.raises(Unsupported, match=cause):
            inputs[name].read()


def test_a_second_run_replaces_the_result_of_part_of_a_volume(tmp_path):
    for b_scan in reversed(single_b_scans(np.zeros((2, 64, 64), np.uint8))):
        save(b_scan, tmp_path / f"in/{b_scan.InstanceNumber}.dcm")
        analyze.run([tmp_path / "in"], tmp_path / "out", None, Settings(device="cpu"))
    assert [len(result["files"]) for result in results_in(tmp_path / "out").values()] == [2]


def test_a_file_cut_anywhere_gets_an_outcome(tmp_path):
    (b_scan,) = single_b_scans(np.zeros((1, 64, 64), np.uint8), SharedFunctionalGroupsSequence=spaced(0.03, 0.09))
    save(b_scan, tmp_path / "whole.dcm")
    first, *rest = map(Image.fromarray, synthetic.volume(3))
    first.save(tmp_path / "whole.tif", save_all=True, append_images=rest)
    (tmp_path / "in").mkdir()
    for suffix, lengths in ((".dcm", range(130, 1000, 3)), (".tif", range(1, 700_000, 50_000))):
        for length in lengths:
            (tmp_path / f"in/{length}{suffix}").write_bytes((tmp_path / f"whole{suffix}").read_bytes()[:length])
    done = run("analyze", tmp_path / "in", "--as", "oct", "--out", tmp_path / "out")
    results = results_in(tmp_path / "out").values()
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert sorted(name for result in results for name in result["files"]) == sorted(map(str, tmp_path.glob("in/*")))
    assert {result["status"] for result in results} <= {"failed", "skipped"}


def test_a_picture_gets_a_source_for_its_objects_to_cite(tmp_path):
    Image.fromarray(synthetic.volume(1)[0]).save(tmp_path / "scan.png")
    assert run("analyze", tmp_path / "scan.png", "--as", "oct", "--out", tmp_path / "out").returncode == 0
    ((folder, result),) = results_in(tmp_path / "out").items()
    found = result["lesions"]["hyperreflective_focus"]
    assert (result["format"], result["laterality"], found["area_mm2"]) == (1, None, None)
    masks = masks_in(pydicom.dcmread(folder / "seg.dcm"), [pydicom.dcmread(folder / "source.dcm")])
    assert masks["hyperreflective_focus"].sum() == found["area_px"] > 0
    assert Image.open(folder / "overlay.png").width == 1024


def test_the_method_is_chosen_by_option_or_file_and_recorded(sample_photograph, tmp_path):
    save(sample_photograph, tmp_path / "eye.dcm")
    (tmp_path / "knn.toml").write_text('[fundus]\nmethod = "knn"')
    ways = [("--method", "knn"), ("--config", "knn.toml"), ("--config", "knn.toml", "--method", "network")]
    for index, arguments in enumerate(ways):
        assert run("analyze", "eye.dcm", "--out", index, *arguments, cwd=tmp_path).returncode == 0
    by_option, by_file_alone, default = (by_file(tmp_path / name)["eye.dcm"] for name in "012")
    assert by_option == by_file_alone
    assert (by_option["method"], default["method"]) == ("knn", "network")
    assert by_option["series"]["sr.dcm"] != default["series"]["sr.dcm"]
    assert "fundus_knn_pixels" in by_option["models"].keys() - default["models"].keys()


def test_the_oct_method_is_chosen_by_option_or_file(tmp_path):
    save(tomography(), tmp_path / "volume.dcm")
    (tmp_path / "trees.toml").write_text('[oct]\nmethod = "trees"')
    for method, model, option in (("trees", "oct_trees", ()), ("patches", "oct_patch_unet", ("--method", "patches"))):
        run("analyze", "volume.dcm", "--out", method, "--config", "trees.toml", *option, cwd=tmp_path)
        result = by_file(tmp_path / method)["volume.dcm"]
        assert (result["status"], result["method"], list(result["models"])[-1]) == ("analyzed", method, model)


def test_a_second_run_leaves_nothing_of_the_first(tmp_path):
    volume = tomography()
    for dataset in (volume, changed(volume, PixelData=bytes(len(volume.PixelData)))):
        save(dataset, tmp_path / "volume.dcm")
        assert run("analyze", tmp_path / "volume.dcm", "--out", tmp_path / "out").returncode == 0
    ((folder, result),) = results_in(tmp_path / "out").items()
    assert result["status"] == "ungradable"
    assert {path.name for path in folder.iterdir()} == {"result.json", "sr.dcm", "report.pdf"}


def test_converted_b_scans_without_a_sop_class(data, tmp_path):
    run("analyze", *data.glob("dicom/bscan_*"), "--out", tmp_path)
    assert ["no SOP class" in result["reason"] for result in results_in(tmp_path).values()] == [True, True]


@pytest.mark.parametrize(
    "arguments", [("missing.dcm", "--out", "out"), ("empty", "--out", "out"), ("file", "--out", "file/out")]
)
def test_it_exits_2_when_it_cannot_run(tmp_path, arguments):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").touch()
    done = run("analyze", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr


def test_the_benchmark_gives_a_files_stages_and_refuses_one_that_is_not_analysed(tmp_path):
    tomography().save_as(tmp_path / "volume.dcm", enforce_file_format=True)
    done = run("benchmark", tmp_path / "volume.dcm", "--repeats", 1)
    shares = dict(re.findall(r"[:,] ([\w ]+) (\d+)%", done.stdout.splitlines()[-1]))
    assert shares.keys() == {"reading", "networks", "between networks", "measuring", "SEG", "SR", "picture", "saving"}
    assert sum(map(int, shares.values())) == pytest.approx(100, abs=4)
    photograph().save_as(tmp_path / "dark.dcm", enforce_file_format=True)
    done = run("benchmark", tmp_path / "dark.dcm")
    assert (done.returncode, "dark.dcm is ungradable" in done.stderr) == (2, True)
