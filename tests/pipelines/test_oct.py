import cv2
import numpy as np
import pytest
import skimage.data

from orthanc_plugin.demo import synthetic
from pipelines.oct.pipeline import analyze
from pipelines.oct.retina import band_of
from pipelines.resampling import resize
from pipelines.types import HYPERREFLECTIVE_FOCUS, RETINA, Kind, Scan, Spacing, Ungradable

SPACING = Spacing(*synthetic.OCT_SPACING_MM)
THICKNESS_MM = sum(mm for mm, _ in synthetic.LAYERS[:-2])  # away from the fovea, without the choroid


@pytest.mark.parametrize("shape", [(496, 512), (1024, 200)])
def test_the_band_has_its_true_thickness_at_any_sampling(shape, models):
    spacing = Spacing(SPACING.row_mm * 496 / shape[0], SPACING.column_mm * 512 / shape[1])
    findings = analyze(Scan(Kind.OCT, resize(synthetic.volume(1)[0], *shape)[None], (spacing,)), models)
    (band,) = findings.anatomy[RETINA]
    assert np.median(band.sum(axis=0)) * spacing.row_mm == pytest.approx(THICKNESS_MM, rel=0.06)


def test_foci_are_found_where_they_were_put_and_inside_the_band(models):
    findings = analyze(Scan(Kind.OCT, synthetic.volume(5)), models)
    foci = findings.lesions[HYPERREFLECTIVE_FOCUS].mask
    assert foci[..., 85:225].sum() > 0.9 * foci.sum() > 0
    assert not (foci & ~findings.anatomy[RETINA]).any()


def test_a_blink_is_left_out_and_named(models):
    frames = synthetic.volume(4)
    frames[2] = np.random.default_rng(0).gamma(4, 6, frames[2].shape)
    findings = analyze(Scan(Kind.OCT, frames), models)
    assert findings.warnings == ("B-scans left out, with no readable retina: 3.",)
    frames[1] = 0
    with pytest.raises(Ungradable, match="2 of 4"):
        analyze(Scan(Kind.OCT, frames), models)


@pytest.mark.parametrize(
    "pixels",
    [
        np.full((496, 512), 255, np.uint8),
        skimage.data.page(),
        skimage.data.retina()[..., 1],
        skimage.data.chelsea()[..., 1],
    ],
    ids=["white", "a page", "a fundus photograph", "a cat"],
)
def test_no_retina_is_ungradable(pixels, models):
    with pytest.raises(Ungradable):
        analyze(Scan(Kind.OCT, pixels[None]), models)


@pytest.mark.parametrize(("blur_px", "gain", "noise"), [(5, 1, 0), (0.1, 0.15, 14)], ids=["blurred", "weak"])
def test_a_retina_too_poor_to_show_foci_is_ungradable(blur_px, gain, noise, models):
    b_scan = gain * cv2.GaussianBlur(synthetic.volume(1)[0], (0, 0), blur_px)
    b_scan = np.random.default_rng(0).normal(b_scan + 20, noise).clip(0, 255).astype(np.uint8)
    with pytest.raises(Ungradable):
        analyze(Scan(Kind.OCT, b_scan[None]), models)


def test_a_b_scan_that_is_partly_blank_is_named(models):
    frames = synthetic.volume(2)
    frames[1, :, 330:] = 18
    assert analyze(Scan(Kind.OCT, frames), models).warnings == (
        "B-scans with retina over only part of their width: 2.",
    )


def test_a_band_spans_fluid_and_ignores_a_floater():
    retina = np.zeros((100, 40))
    retina[5:8] = retina[30:50] = retina[56:80] = 1
    retina[:, 30:] = 0
    band = band_of(retina, SPACING)
    assert np.flatnonzero(band[:, 10]).tolist() == list(range(30, 80))
    assert not band[:, 30:].any()
