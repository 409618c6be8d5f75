"""From any method's map of foci to a mask and a score."""

import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.geometry import Spacing
from pipelines.imaging.regions import centres, touching
from pipelines.imaging.resampling import resize

SPACING = Spacing(0.0048, 0.0095)  # Every method learned from scans of this spacing.
PEAK, OUTLINE = "peak", "outline"  # These name a method's two thresholds.


def draw(foci_map: Array, thresholds: dict[str, float]) -> Mask:
    """A focus counts if its peak passes, and is then drawn whole, not in fragments."""
    return touching(foci_map > thresholds[OUTLINE], foci_map > thresholds[PEAK])


def in_source(mask: Mask, shape: tuple[int, ...]) -> Mask:
    """A focus smaller than one of the source's pixels keeps one."""
    if not mask.any():
        return np.zeros(shape, bool)
    placed = resize(mask.astype(np.float32), *shape) >= 0.5
    if mask.shape != shape:
        placed[tuple(((centres(mask)[:, ::-1] + 0.5) * shape / mask.shape).astype(int).T)] = True
    return placed


def score(peak: float, thresholds: dict[str, float]) -> float:
    """Scores the strongest response, as odds against the threshold's, so that foci are drawn above 0.5."""
    threshold = thresholds[PEAK]
    return peak * (1 - threshold) / (peak * (1 - threshold) + threshold * (1 - peak))
