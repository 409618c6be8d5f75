"""A B-scan as the networks see it: one range of brightness, and one spacing for each network."""

import cv2
import numpy as np

from pipelines.regions import grow, touching
from pipelines.resampling import resize
from pipelines.types import Array, Spacing

USUAL_DEPTH_MM, USUAL_WIDTH_MM = 2.0, 6.0


def usual_spacing(rows: int, columns: int) -> Spacing:
    """For the networks' scale where a file states none. It is never reported."""
    return Spacing(USUAL_DEPTH_MM / rows, USUAL_WIDTH_MM / columns)


def normalise(b_scan: Array) -> Array:
    """The vitreous near 0 and the brightest layer near 1, without the white wedges that registration leaves."""
    border = np.ones(b_scan.shape, bool)
    border[1:-1] = False
    wedges = grow(touching(b_scan >= 248, border), 3)
    if wedges.all():
        return np.zeros(b_scan.shape, np.float32)
    dark, bright = np.percentile(cv2.blur(b_scan, (5, 5))[~wedges], (20, 99.5))
    # The floor keeps the noise of a blink from being stretched into a signal.
    scaled = (b_scan.astype(np.float32) - dark) / max(bright - dark, 40)
    return np.where(wedges, 0, np.clip(scaled, -0.2, 2)).astype(np.float32)


def respace(image: Array, spacing: Spacing, wanted: Spacing) -> Array:
    rows = max(1, round(image.shape[0] * spacing.row_mm / wanted.row_mm))
    columns = max(1, round(image.shape[1] * spacing.column_mm / wanted.column_mm))
    return resize(image.astype(np.float32), rows, columns)
