"""Real pixels in device-shaped headers: each case has its expected outcome, and its objects agree."""

import csv
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image

from tests.support.objects import conformance_errors, count_regions, masks_in, numbers_in, texts, values_in
from tests.support.server import results_in, run

CAUSES = {
    "fundus_lens_cap": "dark",
    "fundus_red_free": "red-free",
    "external_camera": "External Camera",
    "fundus_truncated": "pixel data",
    "oct_cornea": "Cornea",
    "oct_blink": "blink",
    "uwf_angiogram": "angiogram",
    "spectralis_ir_localizer": "infrared",
    "spectralis_blue_reflectance": "blue",
    "heyex_raw_data": "Raw Data",
}


@pytest.fixture(scope="module")
def outcomes(cases, tmp_path_factory):
    """Maps each case to what is expected, its result, and its folder."""
    with open(cases / "expected.csv") as file:
        expected = {row["case"]: row for row in csv.DictReader(file)}
    out = tmp_path_factory.mktemp("out")
    done = run("analyze", *(cases / name for name in expected), "--out", out)
    assert done.returncode == 1, done.stderr  # one case is damaged
    found = [(Path(result["files"][0]).parent.name, result, folder) for folder, result in results_in(out).items()]
    assert sorted(name for name, *_ in found) == sorted(expected)
    return {name: (expected[name], result, folder) for name, result, folder in found}


@pytest.fixture(scope="module")
def analysed(outcomes):
    return {name: outcome for name, outcome in outcomes.items() if outcome[0]["status"] == "analyzed"}


def test_status_and_reason(outcomes):
    assert {name: result["status"] for name, (_, result, _) in outcomes.items()} == {
        name: expected["status"] for name, (expected, *_) in outcomes.items()
    }
    for name, cause in CAUSES.items():
        _, result, folder = outcomes[name]
        assert cause in result["reason"], name
        assert result["lesions"] == {}, name
        assert {path.name for path in folder.glob("*.dcm")} == (
            {"sr.dcm"} if result["status"] == "ungradable" else set()
        )


def test_pipeline_eye_millimetres_and_counts(analysed):
    for name, (expected, result, _) in analysed.items():
        assert (result["pipeline"], result["laterality"]) == (expected["pipeline"], expected["laterality"]), name
        assert {str(found["area_mm2"] is not None) for found in result["lesions"].values()} == {
            expected["millimetres"]
        }, name
        assert sum(found["count"] for found in result["lesions"].values()) > 0, name
        if expected["same_as"]:
            twin = analysed[expected["same_as"]][1]["lesions"]
            assert result["lesions"].keys() == twin.keys(), name
            for key, found in twin.items():
                assert result["lesions"][key]["count"] == pytest.approx(found["count"], abs=2, rel=0.02), name


def test_seg_sr_and_json_agree(analysed):
    for name, (_, result, folder) in analysed.items():
        sources = [pydicom.dcmread(path, stop_before_pixels=True) for path in result["files"]]
        seg, sr = pydicom.dcmread(folder / "seg.dcm"), pydicom.dcmread(folder / "sr.dcm")
        masks, numbers = masks_in(seg, sources), numbers_in(sr)
        assert masks.keys() == numbers.keys() == result["lesions"].keys(), name
        for key, found in result["lesions"].items():
            assert count_regions(masks[key]) == numbers[key]["{lesions}"] == found["count"], name
            assert masks[key].sum() == numbers[key]["{pixels}"] == found["area_px"], name
            assert numbers[key].get("mm2") == found["area_mm2"], name
            if result["pipeline"] == "fundus":
                assert sum(found["quadrants"].values()) == found["count"], name
        for keyword in ("StudyInstanceUID", "PatientID", "PatientName"):
            assert seg[keyword].value == sr[keyword].value == sources[0][keyword].value, name
        assert texts(sr, "Algorithm Version") == [result["version"]], name


def test_every_object_passes_dciodvfy(outcomes):
    paths = [path for *_, folder in outcomes.values() for path in folder.glob("*.dcm")]
    assert len(paths) > 60
    assert {path: errors for path in paths if (errors := conformance_errors(path))} == {}


@pytest.mark.parametrize(
    ("case", "labels"), [("fundus_clean", "labels/IDRiD_55.png"), ("fundus_full_size_jpeg", "originals/*55*.png")]
)
def test_masks_lie_on_the_lesions_that_specialists_outlined(analysed, data, case, labels):
    _, result, folder = analysed[case]
    truth = np.array(Image.open(next((data / "fundus/idrid_seg").glob(labels)))) == 1
    sources = [pydicom.dcmread(result["files"][0], stop_before_pixels=True)]
    (drawn,) = masks_in(pydicom.dcmread(folder / "seg.dcm"), sources)["hard_exudate"]

    def dice(rows, columns):
        return 2 * (np.roll(drawn, (rows, columns), (0, 1)) & truth).sum() / (drawn.sum() + truth.sum())

    assert dice(0, 0) > 0.6
    assert dice(0, 0) > max(dice(3, 0), dice(-3, 0), dice(0, 3), dice(0, -3))


def test_the_nearest_exudate_can_be_recomputed(analysed):
    _, result, folder = analysed["fundus_clean"]
    source = pydicom.dcmread(result["files"][0], stop_before_pixels=True)
    (exudates,) = masks_in(pydicom.dcmread(folder / "seg.dcm"), [source])["hard_exudate"]
    fovea, diameter_px = result["landmarks"]["fovea"], result["landmarks"]["disc_diameter_px"]
    distance_px = np.linalg.norm(np.argwhere(exudates) - (fovea["y"], fovea["x"]), axis=1).min()
    expected = {"disc_diameters": distance_px / diameter_px, "mm": distance_px * source.PixelSpacing[0]}
    assert result["nearest_exudate"] == pytest.approx(expected, abs=0.006)
    stated = values_in(pydicom.dcmread(folder / "sr.dcm"))["hard_exudate"]
    assert stated["Nearest exudate to the fovea", "mm"] == result["nearest_exudate"]["mm"]
    assert result["retinopathy"]["score"] > 0.5


def test_only_a_placed_raster_gets_a_grid_and_its_thickness_can_be_recomputed(analysed):
    grids = {name: result["macula"] for name, (_, result, _) in analysed.items() if result["macula"]}
    assert grids.keys() == {"oct_volume", "oct_12_bit", "oct_instance_per_b_scan"}
    assert grids["oct_volume"] == grids["oct_instance_per_b_scan"]
    _, result, folder = analysed["oct_volume"]
    band = masks_in(pydicom.dcmread(folder / "anatomy.dcm"), [pydicom.dcmread(result["files"][0])])["retina"]
    fovea, (b_scans, columns) = result["macula"]["fovea"], np.indices(band.shape[::2])
    central = np.hypot((b_scans + 1 - fovea["b_scan"]) * 0.24, (columns - fovea["column"]) * 0.0117) < 0.5
    expected_um = band.sum(axis=1)[central].mean() * 3.9
    assert result["macula"]["central_subfield_thickness_um"] == pytest.approx(expected_um, rel=0.03)
    assert sum(result["foci"]["by_b_scan"]) == result["lesions"]["hyperreflective_focus"]["count"]


def test_the_eye_is_questioned_where_the_disc_disagrees(analysed):
    """Both cases show the same left eye, and only one header says so."""
    assert "Check the eye" in analysed["fundus_clean"][1]["warnings"][0]
    assert analysed["fundus_vl_photographic"][1]["warnings"] == []
