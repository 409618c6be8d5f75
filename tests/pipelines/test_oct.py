import dataclasses

import cv2
import numpy as np
import pytest
import skimage.data

from orthanc_plugin.demo import synthetic
from pipelines.imaging.geometry import Spacing
from pipelines.imaging.resampling import resize
from pipelines.lab.data.datasets import SPECTRALIS_SPACING, samples
from pipelines.lab.data.phantom import CHOROID, LAYERS, SPACING, Phantom, raster
from pipelines.model.scan import Kind, Scan, Ungradable
from pipelines.model.structures import HYPERREFLECTIVE_FOCUS, RETINA
from pipelines.oct.pipeline import analyze
from pipelines.oct.quality import doubts_about
from pipelines.oct.retina import layers_of, segment

THICKNESS_MM = sum(mm for mm, _ in LAYERS[:CHOROID])  # away from the fovea


@pytest.mark.parametrize("shape", [(496, 512), (1024, 200)])
def test_the_band_has_its_true_thickness_at_any_sampling(shape, models):
    spacing = Spacing(SPACING.row_mm * 496 / shape[0], SPACING.column_mm * 512 / shape[1])
    findings = analyze(Scan(Kind.OCT, resize(synthetic.volume(1)[0], *shape)[None], (spacing,)), models)
    (band,) = findings.outlines.anatomy[RETINA]
    assert np.median(band.sum(axis=0)) * spacing.row_mm == pytest.approx(THICKNESS_MM, rel=0.02)


def test_foci_are_found_where_they_were_put_and_inside_the_band(models):
    findings = analyze(Scan(Kind.OCT, synthetic.volume(5)), models)
    foci = findings.outlines.lesions[HYPERREFLECTIVE_FOCUS].mask
    assert foci[..., 85:225].sum() > 0.9 * foci.sum() > 0
    assert not (foci & ~findings.outlines.anatomy[RETINA]).any()


def test_a_blink_is_left_out_and_named(models):
    frames = synthetic.volume(4)
    frames[2] = np.random.default_rng(0).gamma(4, 6, frames[2].shape)
    findings = analyze(Scan(Kind.OCT, frames), models)
    assert findings.warnings == ["B-scans left out (blink or no retina): 3."]
    assert findings.quality.grade == "limited"
    assert findings.foci.by_b_scan[2] is None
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


@pytest.mark.parametrize("rows", [-215, 235], ids=["top", "bottom"])
def test_a_retina_that_leaves_the_image_is_left_out_and_named(rows, models):
    frames = synthetic.volume(4)
    frames[1] = np.pad(frames[1], ((300, 300), (0, 0)), "edge")[300 - rows :][:496]
    findings = analyze(Scan(Kind.OCT, frames), models)
    assert findings.warnings == ["B-scans left out (retina cut off): 2."]
    assert not findings.outlines.anatomy[RETINA][1].any()


def test_foci_are_counted_by_depth_even_high_in_a_swollen_retina(models):
    lines = raster(1)
    swollen = Phantom(pit=0, swelling_mm=0.35, foci=[(0, 0, 0.19), (-0.5, 0, 0.5), (0.5, 0, 0.6)])
    findings = analyze(Scan(Kind.OCT, swollen.b_scans(lines), (SPACING,)), models)
    foci = findings.foci
    assert (foci.inner_retina, foci.outer_retina) == (1, 2)


def test_tilt_wedges_and_an_icon_do_not_move_the_surfaces(data, models):
    plain = samples(data, "oct/kermany", "val", diagnosis="DME")[0].read()
    shift = (np.arange(plain.shape[1]) - plain.shape[1] / 2) * 0.2
    matrix = np.array([[1, 0, 0], [0.2, 1, shift[0]]])
    tilted = cv2.warpAffine(plain, matrix, plain.shape[::-1], borderValue=255)
    cv2.rectangle(tilted, (20, 20), (80, 80), 255)
    before, after = (segment(image, SPECTRALIS_SPACING, models).layers for image in (plain, tilted))
    assert np.abs(np.subtract(after, before) - shift)[[0, -1]].mean() < 2


def test_a_volume_of_the_disc_gets_no_grid_whatever_its_header_says(data, models):
    b_scan = samples(data, "oct/guo_layers", "val", region="disc")[0].read()
    findings = analyze(Scan(Kind.OCT, np.array([b_scan] * 5), (SPACING,) * 5, lines=raster(5)), models)
    assert (findings.macula, findings.not_assessed[-1]) == (None, "macular thickness (a scan of the optic disc)")


@pytest.mark.parametrize("columns", [slice(330, None), slice(235, 275)], ids=["one side", "the middle"])
def test_a_b_scan_that_is_partly_blank_is_named(columns, models):
    frames = synthetic.volume(2)
    frames[1, :, columns] = 18
    findings = analyze(Scan(Kind.OCT, frames), models)
    assert "B-scans with retina over only part of their width: 2." in findings.warnings
    assert findings.quality.grade == "limited"


def test_a_step_in_thickness_is_doubted(models):
    b_scan = segment(synthetic.volume(1)[0], SPACING, models)
    assert list(doubts_about(b_scan)) == []
    deeper = b_scan.layers._replace(bruch=b_scan.layers.bruch + 50 * (np.arange(512) > 300))
    assert list(doubts_about(dataclasses.replace(b_scan, layers=deeper))) == ["uncertain layers"]


def test_a_band_spans_fluid_and_ignores_a_floater():
    retina = np.zeros((100, 40))
    retina[5:8] = retina[30:50] = retina[56:80] = 1
    retina[:, 30:] = 0
    band = layers_of([retina] * 4, SPACING).band(100)
    assert np.flatnonzero(band[:, 10]).tolist() == list(range(30, 80))
    assert not band[:, 30:].any()
