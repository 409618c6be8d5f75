"""The ways in which OCT scanners and their exports differ."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.lab.training.common.augment import around_one, pick
from pipelines.lab.training.common.counter_examples import noise


def any_tilt(rng: np.random.Generator, across: float, depth: float, slope: float) -> Array:
    """Draws a flip, a zoom of up to `across` and `depth`, and a shear. A-scans stay upright."""
    return np.array([[pick(rng, (-1, 1)) * around_one(rng, across), 0], [rng.normal(0, slope), around_one(rng, depth)]])


def as_other_scanner(b_scan: Array, rng: np.random.Generator, strength: float) -> Array:
    """Gives a B-scan other averaging, grey scale and speckle. `strength` is from 0 to 1."""
    if rng.random() < 0.4 * strength:
        b_scan = cv2.GaussianBlur(b_scan, (0, 0), rng.uniform(0.4, 0.6 + 0.8 * strength))
    b_scan = (
        np.sign(b_scan) * np.abs(b_scan) ** around_one(rng, 1 + 0.6 * strength) * around_one(rng, 1 + 0.3 * strength)
    )
    if rng.random() < 0.5:
        speckle = noise(rng, b_scan.shape, rng.uniform(0.3, 0.9))
        b_scan = b_scan + speckle * rng.uniform(0, 0.1 * strength) * (0.6 + np.abs(b_scan))
    return np.asarray(b_scan + rng.normal(0, 0.04 * strength), np.float32)
