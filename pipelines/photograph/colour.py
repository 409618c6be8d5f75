"""Tells colour photographs from other images that are stored as RGB."""

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import shrink
from pipelines.imaging.resampling import thumbnail
from pipelines.model.scan import Unsupported

SIDE_PX = 96
LEAST_OWN_COLOUR = 0.075  # This is a share of the contrast. The least in a training image is 0.086.
LEAST_CONTRAST = 6  # This is out of 255.


def require_colour(rgb: Array) -> None:
    pixels = thumbnail(rgb, 256).reshape(-1, 3).astype(np.float32)
    lit = pixels[(pixels.max(axis=1) > 20) & (pixels.min(axis=1) < 245)]
    if not len(lit):
        return  # It is black or burnt out, which is a matter of quality.
    red, green, blue = np.median(lit, axis=0)
    if np.percentile(np.ptp(lit, axis=1), 75) < 4:
        raise Unsupported("The pixels are grey, as in infrared, red-free or angiography. Only colour is analysed.")
    # Red-free light is green above all, whereas a swap puts the retina's red, its brightest colour, in blue.
    if red < 0.15 * green and blue < 0.5 * green:
        raise Unsupported("The image has no red, as in red-free photography. Only full colour is analysed.")
    if red < 0.15 * green and blue <= green:
        raise Unsupported("The image has no red: it is red-free, or red and blue were swapped on export.")
    if blue > 1.5 * red:
        raise Unsupported("The image is blue: it shows no retina, or red and blue were swapped on export.")


def require_no_tint(rgb: Array) -> None:
    """Call this only for a gradable image, since glare washes a retina's colours out."""
    step = max(rgb.shape) // SIDE_PX + 1
    # Averaging removes a JPEG's errors of colour, but mixes the colours of a palette.
    if is_tinted(thumbnail(rgb, SIDE_PX)) or is_tinted(rgb[::step, ::step]):
        raise Unsupported("The image is a grey one, tinted or in false colour. Only true colour is analysed.")


def is_tinted(small: Array) -> bool:
    """Says whether brightness alone gives each pixel's colour. In a retina, vessels, disc and macula differ in hue."""
    lit = small[shrink(small.max(axis=2) > 20, 2) & (small.min(axis=2) < 245)].astype(float)
    if len(lit) < 1000 or (contrast := lit.mean(axis=1).std()) < LEAST_CONTRAST:
        return False  # That is a matter of quality.
    levels = lit.sum(axis=1).astype(int)
    usual = np.stack([np.bincount(levels, channel)[levels] / np.bincount(levels)[levels] for channel in lit.T], axis=1)
    return bool(np.sqrt(np.square(lit - usual).sum(axis=1).mean()) < LEAST_OWN_COLOUR * contrast)
