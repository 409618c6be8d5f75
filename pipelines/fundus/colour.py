"""Tells colour photographs from other images that are stored as RGB."""

import numpy as np

from pipelines.resampling import rescale
from pipelines.types import Array, Unsupported


def require_colour(rgb: Array) -> None:
    pixels = rescale(rgb, 256 / max(rgb.shape)).reshape(-1, 3).astype(np.float32)
    lit = pixels[(pixels.max(axis=1) > 20) & (pixels.min(axis=1) < 245)]
    if not len(lit):
        return  # black or burnt out, which is a matter of quality
    red, green, blue = np.median(lit, axis=0)
    if np.percentile(np.ptp(lit, axis=1), 75) < 4:
        raise Unsupported("The pixels are grey, as in infrared, red-free or angiography. Only colour is analysed.")
    if red < 0.15 * green:
        raise Unsupported("The image has no red, as in red-free photography. Only full colour is analysed.")
    if blue > 1.5 * red:
        raise Unsupported("The image is blue: it shows no retina, or red and blue were swapped on export.")
