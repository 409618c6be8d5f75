"""The short cuts on sparse masks give what the whole image gives."""

import cv2
import numpy as np
from hypothesis import given, settings, strategies

from pipelines.regions import centres, grow, shrink


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(strategies.integers(0, 999), strategies.sampled_from([0, 0.0005, 0.01, 0.4]), strategies.floats(0, 30))
def test_growing_and_centres(seed, density, radius_px):
    mask = np.random.default_rng(seed).random((70, 90)) < density
    np.testing.assert_equal(grow(mask, radius_px), ~shrink(~mask, radius_px))
    whole = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)[3][1:]
    assert sorted(centres(mask).round(9).tolist()) == sorted(whole.round(9).tolist())
