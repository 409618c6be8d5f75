"""The ways in which a photograph goes wrong, each at a strength from 0 to 1."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.photograph.view import find_field


def across(rgb: Array) -> Array:
    """Gives a ramp from 0 at the left edge to 1 at the right."""
    return np.linspace(0, 1, rgb.shape[1], dtype=np.float32)[:, None]


def blur(rgb: Array, strength: float) -> Array:
    return cv2.GaussianBlur(rgb, (0, 0), (0.5 + 11.5 * strength) * rgb.shape[1] / 1280)


def darkness(rgb: Array, strength: float) -> Array:
    return rgb * np.float32(0.04**strength) + 1.2 * np.random.default_rng(0).standard_normal(rgb.shape, np.float32)


def glare(rgb: Array, strength: float) -> Array:
    return np.asarray(rgb + 280 * np.clip((strength - across(rgb)) / 0.25, 0, 1))


def haze(rgb: Array, strength: float) -> Array:
    kept = np.float32(0.06**strength)
    return np.asarray(kept * rgb + (1 - kept) * (0.7 * rgb[find_field(rgb)].mean(axis=0, dtype=np.float32) + 40))


def clipping(rgb: Array, strength: float) -> Array:
    return np.asarray(rgb * (across(rgb) > 0.8 * strength))


FAULTS = {fault.__name__: fault for fault in (blur, darkness, glare, haze, clipping)}


def spoiled(rgb: Array, fault: str, strength: float) -> Array:
    return np.asarray(np.clip(FAULTS[fault](rgb, strength), 0, 255) * find_field(rgb)[..., None], np.uint8)
