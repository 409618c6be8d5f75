"""The retina band, from the inner limiting membrane (ILM) to Bruch's membrane."""

import numpy as np
from scipy.ndimage import median_filter

from pipelines.oct.b_scan import respace
from pipelines.regions import label
from pipelines.resampling import resize
from pipelines.runner import Models
from pipelines.types import Array, Mask, Spacing

MODEL = "oct_retina"
SPACING = Spacing(0.006, 0.024)
SMOOTHING_MM = 0.1
SMALLEST_PIECE = 0.25  # of the largest


def find_band(b_scan: Array, spacing: Spacing, models: Models) -> Mask:
    retina = models[MODEL](respace(b_scan, spacing, SPACING)[..., None])[..., 0]
    return band_of(resize(retina, *b_scan.shape), spacing)


def band_of(retina: Array, spacing: Spacing) -> Mask:
    """In each column, the one run of rows that agrees best with the map, so that fluid leaves no hole."""
    _, labels = label(retina > 0.5)
    areas = np.bincount(labels.ravel())
    # A detached vitreous face can pass for a piece of retina.
    retina = retina * ((areas >= SMALLEST_PIECE * areas[1:].max(initial=0))[labels] | (labels == 0))
    total = np.pad(np.cumsum(retina - 0.5, axis=0), ((1, 0), (0, 0)))
    rows = np.arange(len(total))[:, None]
    bruch = np.argmax(total - np.minimum.accumulate(total), axis=0)
    ilm = np.argmin(np.where(rows <= bruch, total, np.inf), axis=0)
    width = int(SMOOTHING_MM / spacing.column_mm) | 1
    ilm, bruch = (median_filter(surface, width, mode="nearest") for surface in (ilm, bruch))
    return np.asarray((rows[:-1] >= ilm) & (rows[:-1] < bruch))
