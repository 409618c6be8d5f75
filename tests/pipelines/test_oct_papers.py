import numpy as np
import pytest

from pipelines.lab.data.phantom import SPACING, Phantom, raster
from pipelines.model.scan import Kind, Scan
from pipelines.model.structures import HYPERREFLECTIVE_FOCUS
from pipelines.oct.b_scan import BScan, Layers
from pipelines.oct.detectors import foci, patches, trees
from pipelines.oct.pipeline import DETECTORS, analyze


def flat(image, rows=(100, 150, 200, 210, 220)):
    columns = image.shape[1]
    layers = Layers(*(np.full(columns, float(row)) for row in rows))
    return BScan(image.astype(np.float32), foci.SPACING, layers, *np.zeros((2, columns), bool))


def test_the_papers_b_scan_gives_its_63_and_6_patches():
    b_scan = flat(np.zeros((496, 768)))
    assert len(set(patches.training_patches(b_scan))) == 63
    assert {top + 64 for top, _ in patches.training_patches(b_scan)} == {168, 200, 232}
    assert patches.row_of_patches(b_scan, 128) == [(136, left) for left in range(0, 768, 128)]


def test_patches_follow_the_inner_segments_and_reach_the_right_edge():
    b_scan = flat(np.zeros((400, 300)))
    b_scan.layers.inner_segments[128:] = 390
    assert patches.row_of_patches(b_scan, 128) == [(136, 0), (272, 128), (272, 172)]


@pytest.mark.parametrize("height", [30, -60], ids=["pit", "dome"])
def test_the_papers_fovea_is_the_pit_or_the_dome(height):
    columns = np.arange(500)
    assert trees.fovea_column(100 + 0.1 * columns + height * np.exp(-(((columns - 270) / 50) ** 2))) == pytest.approx(
        270, abs=3
    )


def test_the_nine_features_of_a_blob_with_a_shadow():
    image = np.full((300, 200), 0.4)
    image[120:124, 50:53], image[120, 50], image[126:138, 50:53], image[126:138, 58:61] = 0.9, 0.8, 0.1, 0.6
    image[20:24, 50:53] = 1  # outside the band
    b_scan = flat(image)
    b_scan.layers.ilm[90:111] += 10 - np.abs(np.arange(-10, 11))
    (row,) = trees.features(b_scan, image, trees.candidates(b_scan, image))
    assert row == pytest.approx([0.9 - 0.1 / 12, 0.8, 0.9, 12, 49, 21.5, 88.5, 0.3, 0.5])


def test_the_hats_lift_a_faint_dot_over_the_threshold_but_not_a_broad_layer():
    image = np.full((300, 200), 0.3)
    image[200:220], image[160:190], image[120:123, 50:53] = 1, 0.6, 0.6
    labels = trees.candidates(flat(image), trees.enhanced(flat(image)))
    assert labels[121, 51]
    assert not labels[160:190].any()


def test_a_candidate_is_a_focus_above_30_percent():
    labels = np.repeat([0, 1, 2], 10)[None]
    assert trees.covered(labels, np.isin(np.arange(30), [0, 10, 11, 12, 20, 21, 22, 23])[None]).tolist() == [
        False,
        True,
    ]


def test_a_focus_survives_a_source_of_coarse_pixels():
    mask = np.zeros((100, 600), bool)
    mask[50, 301] = True
    assert np.argwhere(foci.in_source(mask, (100, 200))).tolist() == [[50, 100]]


@pytest.mark.parametrize("method", ["trees", "patches"])
def test_each_papers_method_finds_plain_foci(method, models):
    phantom = Phantom(foci=[(x, 0, 0.55) for x in np.arange(-2, -0.9, 0.2)])
    findings = analyze(Scan(Kind.OCT, phantom.b_scans(raster(1)), (SPACING,)), models, DETECTORS[method])
    mask, score = findings.outlines.lesions[HYPERREFLECTIVE_FOCUS]
    assert score > 0.5
    assert mask[..., 80:175].sum() > 0.8 * mask.sum() > 0
