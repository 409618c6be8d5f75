"""Hyperreflective foci inside the retina band."""

import numpy as np

from pipelines.oct.b_scan import respace
from pipelines.regions import touching
from pipelines.resampling import resize
from pipelines.runner import Models
from pipelines.types import Array, Mask, Spacing

MODEL = "oct_foci"
SPACING = Spacing(0.0048, 0.0095)
CONTEXT_MM = 0.2  # above and below the band


def foci_map(b_scan: Array, band: Mask, spacing: Spacing, models: Models) -> Array:
    depths = np.flatnonzero(band.any(axis=1))
    context = round(CONTEXT_MM / spacing.row_mm)
    rows = slice(max(depths[0] - context, 0), depths[-1] + context)
    found = np.zeros(b_scan.shape, np.float32)
    output = models[MODEL](respace(b_scan[rows], spacing, SPACING)[..., None])[..., 0]
    found[rows] = resize(output, *found[rows].shape)
    return found * band


def draw(foci_map: Array, threshold: float) -> Mask:
    """A focus counts if its peak passes the threshold, and is then drawn whole, not in fragments."""
    return touching(foci_map > 0.5, foci_map > threshold)


def score(peak: float, threshold: float) -> float:
    """The strongest response, as odds against the threshold's, so that foci are drawn above 0.5."""
    return peak * (1 - threshold) / (peak * (1 - threshold) + threshold * (1 - peak))
