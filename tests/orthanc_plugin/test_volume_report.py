"""From a placed volume of known shape to its result, report and overlay."""

import io

import numpy as np
import pytest
from PIL import Image

from dicom_io.stored.read_back import Report
from orthanc_plugin.analysis import analyze
from orthanc_plugin.audit.stated import triage_due
from orthanc_plugin.config import Settings
from orthanc_plugin.demo.samples import placed_on
from pipelines.lab.data.phantom import Phantom, raster
from pipelines.lab.evaluation.oct.geometry import true_sectors_um
from pipelines.model.scan import Eye
from pipelines.model.structures import HYPERREFLECTIVE_FOCUS
from pipelines.oct.grid import NO_FOVEA
from tests.support.instances import tomography
from tests.support.objects import conformance_errors, items_named, texts, values_in

# Swollen toward the patient's left, which is temporal in this left eye, with foci there and below the fovea.
PHANTOM = Phantom(swelling_mm=0.15, swelling=(1.5, 0), foci=[(2, 0, 0.55), (2.4, 0, 0.55), (0, 0.96, 0.55)])
LINES = raster(19, 180, upward=True)


@pytest.fixture(scope="module")
def analysis(models):
    frames = PHANTOM.b_scans(LINES)
    frames[2] = 0
    return analyze(
        [tomography(frames, ImageLaterality="L", **placed_on(LINES))],
        models,
        Settings().methods,
        extras=["overlay.png"],
    )


def test_the_report_gives_each_covered_sector_with_its_code(analysis):
    report, truth = analysis.objects["sr.dcm"], true_sectors_um(PHANTOM, Eye.LEFT)
    values = values_in(report)
    for name in truth.keys() - {"outer_superior", "outer_inferior"}:
        stated = values["macular_thickness"][f"{name.replace('_', ' ').capitalize()} subfield thickness", "um"]
        assert (
            stated == analysis.result.findings.macula.sectors[name].thickness_um == pytest.approx(truth[name], rel=0.02)
        )
    (nasal,) = items_named(report, "Inner nasal subfield thickness")
    assert nasal.ConceptNameCodeSequence[0].CodeValue == "57111-7"
    foci = {name: value for (name, _), value in values["hyperreflective_focus"].items() if "subfield" in name and value}
    assert foci == {"Foci in the outer temporal subfield": 2, "Foci in the inner inferior subfield": 1}
    assert "outer superior; outer inferior" in texts(report, "Not assessed")[0]
    assert "not interchangeable with the device's own figure" in texts(report, "Thickness")[0]


def test_the_report_counts_by_b_scan_and_names_the_blink(analysis, tmp_path):
    report = analysis.objects["sr.dcm"]
    assert "2: 0; 3: left out; 4: 0" in texts(report, "Foci in each B-scan")[0]
    assert "10: 2;" in texts(report, "Foci in each B-scan")[0]
    assert texts(report, "Warning") == ["B-scans left out (blink or no retina): 3."]
    assert values_in(report)["hyperreflective_focus"]["Foci per B-scan", "{lesions}"] == 0.17
    analysis.save(tmp_path)
    assert conformance_errors(tmp_path / "sr.dcm") == []


def test_the_overlay_shows_foci_on_the_b_scan_and_on_the_map(analysis):
    page = np.array(Image.open(io.BytesIO(analysis.pictures["overlay.png"])))[:800]
    marked = (page == HYPERREFLECTIVE_FOCUS.colour).all(axis=2)
    assert marked[:, :300].any()  # this B-scan starts at the patient's left
    assert marked[350:370, 1024 + 550 :].any()  # and the map shows that side on its right
    assert not marked[:, 300 : 1024 + 340].any()


def test_a_macula_with_no_pit_warns(models):
    frames = Phantom(pit=0, swelling_mm=0.2).b_scans(raster(5))
    report = analyze([tomography(frames, **placed_on(raster(5)))], models, Settings().methods).objects["sr.dcm"]
    assert "The fovea is uncertain" in texts(report, "Warning")[0]
    assert "Fovea uncertain" in texts(report, "Summary")[0]
    assert [place.ConceptCodeSequence[0].CodeValue for place in items_named(report, "Place of the fovea")] == [
        "UNCERTAIN"
    ]


def result_of(frames, lines, models):
    return analyze([tomography(frames, **placed_on(lines))], models, Settings().methods, extras=["overlay.png"]).result


def test_a_peripheral_raster_has_no_grid_and_is_not_routine(models):
    source = tomography(Phantom((9, 0)).b_scans(raster(5)), **placed_on(raster(5)))
    analysis = analyze([source], models, Settings().methods, extras=["overlay.png"])
    assert analysis.result.findings.macula is None
    assert NO_FOVEA in analysis.result.findings.not_assessed
    assert analysis.result.triage.level == "unread"
    assert triage_due(Report(analysis.objects["sr.dcm"]), {}) == analysis.result.triage


def test_of_two_takes_in_one_instance_the_better_is_counted(models):
    frames = Phantom(foci=[(0.9, 0, 0.55), (-1, 0.24, 0.55)]).b_scans(raster(5))
    both = np.concatenate([frames, frames])
    both[7] = 0
    one, two = result_of(frames, raster(5), models), result_of(both, raster(5) * 2, models)
    assert one.findings.lesions["hyperreflective_focus"].count == 2
    assert (two.findings.lesions, two.findings.macula, two.findings.foci.per_b_scan) == (
        one.findings.lesions,
        one.findings.macula,
        one.findings.foci.per_b_scan,
    )
    assert "(repeated take): 6-10" in two.findings.warnings[0]


@pytest.mark.parametrize(
    ("spoil", "cause"), [(np.flipud, "upside down"), (np.rot90, "on their side"), (np.invert, "inverted")]
)
def test_a_b_scan_that_was_exported_wrongly_is_not_taken_for_a_blink(data, models, spoil, cause):
    b_scan = np.array(Image.open(data / "oct/raspnet_volume/images/10.png").convert("L"))
    assert cause in analyze([tomography(spoil(b_scan)[None].copy())], models, Settings().methods).result.reason
