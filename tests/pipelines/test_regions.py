"""The short cuts give what the plain way gives."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings, strategies

from pipelines.imaging.percentiles import percentile
from pipelines.imaging.regions import Regions, at_least, centres, grow, label, shrink, touching
from pipelines.photograph.view import View


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(strategies.integers(0, 999), strategies.sampled_from([0, 0.0005, 0.01, 0.4]), strategies.floats(0, 30))
def test_growing_and_regions(seed, density, radius_px):
    mask = np.random.default_rng(seed).random((70, 90)) < density
    np.testing.assert_equal(grow(mask, radius_px), ~shrink(~mask, radius_px))
    whole = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)[3][1:]
    assert sorted(centres(mask).round(9).tolist()) == sorted(whole.round(9).tolist())
    (count, labels), seeds = label(mask), np.random.default_rng(seed + 1).random(mask.shape) < 0.2
    assert Regions(mask).count == count
    np.testing.assert_equal(touching(mask, seeds), mask & np.isin(labels, labels[seeds]))
    np.testing.assert_equal(at_least(3, mask), mask & (np.bincount(labels.ravel()) >= 3)[labels])


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(strategies.integers(0, 999), strategies.integers(20, 300), strategies.integers(20, 300))
def test_a_map_in_the_source(seed, rows, columns):
    image = np.random.default_rng(seed).random((50, 60), np.float32) ** 200
    view = View(image, image, image >= 0, (slice(3, rows + 3), slice(5, columns + 5)), (rows + 9, columns + 9))
    np.testing.assert_equal(view.in_source(image, lambda values: values > 0.2), view.to_source(image) > 0.2)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(strategies.lists(strategies.integers(-99, 99), min_size=1), strategies.floats(0, 100))
def test_percentile(values, percent):
    assert percentile(np.array(values), percent) == pytest.approx(np.percentile(values, percent), abs=1e-4)
