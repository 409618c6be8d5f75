import pytest

from orthanc_plugin.analysis import analyze
from orthanc_plugin.config import Settings
from orthanc_plugin.demo.samples import wide_field
from pipelines.lab.data.datasets import read_index
from tests.support.instances import photograph
from tests.support.objects import conformance_errors, masks_in, texts, values_in

POSSIBLE = "Possible proliferative or laser-treated retinopathy: review"


def by(method, dataset, models):
    return analyze([dataset], models, Settings().with_method(method).methods)


def clarus(data, name):
    sample = next(s for s in read_index(data / "uwf/mexico_wide") if s.path.stem == name)
    return photograph(sample.photograph(), ManufacturerModelName="CLARUS 500", PixelSpacing=[0.03, 0.03])


@pytest.fixture(scope="module")
def proliferative(data):
    return clarus(data, "2033_OD_f_1")


def test_the_default_looks_for_lesions_whatever_the_gate_says(proliferative, models):
    analysis = by("network", proliferative, models)
    (summary,) = texts(analysis.objects["sr.dcm"], "Summary")
    assert POSSIBLE in summary
    assert analysis.result.findings.pdr.score > analysis.result.findings.pdr.threshold
    assert analysis.result.findings.lesions.keys() == {"hard_exudate", "cotton_wool_spot", "hemorrhage"}
    assert "icroaneurysm" not in summary
    assert {found.area_mm2 for found in analysis.result.findings.lesions.values()} == {None}


def test_the_papers_method_ends_at_the_gate_and_reports_no_zero(proliferative, models, tmp_path):
    analysis = by("rcnn", proliferative, models)
    analysis.save(tmp_path)
    assert (analysis.result.status, analysis.result.findings.lesions) == ("analyzed", {})
    assert {path.name: conformance_errors(path) for path in tmp_path.glob("*.dcm")} == {"anatomy.dcm": [], "sr.dcm": []}
    (summary,) = texts(analysis.objects["sr.dcm"], "Summary")
    assert summary.endswith(f"{POSSIBLE}. Lesions were not looked for.")


@pytest.mark.parametrize("method", ["network", "rcnn"])
def test_a_low_score_is_no_all_clear(method, data, models):
    analysis = by(method, clarus(data, "2035_OD_f_1"), models)
    (summary,) = texts(analysis.objects["sr.dcm"], "Summary")
    assert summary.startswith("Proliferative retinopathy not excluded.")
    assert "hemorrhage" in analysis.result.findings.lesions


def test_zones_and_the_gradable_area_are_in_the_report(models):
    (source,) = wide_field()
    analysis = by("network", source, models)
    stated, field = values_in(analysis.objects["sr.dcm"]), analysis.result.findings.wide_field
    blood = analysis.result.findings.lesions["hemorrhage"]
    in_pole = blood.zones["posterior_pole"]["inferior_temporal"]
    assert stated["hemorrhage"]["Posterior pole, inferior temporal", "{lesions}"] == in_pole > blood.count / 2
    assert masks_in(analysis.objects["anatomy.dcm"], [source])["retina"].sum() == field.gradable_area_px
    assert texts(analysis.objects["sr.dcm"], "Gradable area") == [f"{field.gradable_area_mm2:.0f} square mm"]


def test_geometry_that_the_disc_contradicts_gives_pixels_and_a_warning(models):
    (source,) = wide_field()
    source.XCoordinatesCenterPixelViewAngle = source.YCoordinatesCenterPixelViewAngle = (
        source.XCoordinatesCenterPixelViewAngle / 2
    )
    result = by("network", source, models).result
    assert (result.findings.wide_field.scale_from, result.findings.wide_field.gradable_area_mm2) == ("disc", None)
    assert result.findings.lesions["hemorrhage"].area_mm2 is None
    assert "does not fit the disc" in result.findings.warnings[0]
