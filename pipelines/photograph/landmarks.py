"""The fovea and the disc, in the source's pixels."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Mask
from pipelines.imaging.regions import grow
from pipelines.model.structures import Landmarks, Point
from pipelines.photograph.view import View

LEAST_CUT_DISC_PX = 150  # An average disc is 180 pixels across in the view.
LEAST_SHOWN = 0.55


def landmarks_of(view: View, disc: Mask, fovea: tuple[float, float] | None) -> Landmarks:
    def in_source(row: float, column: float) -> Point:
        y, x = (
            round(float(side.start + (at + 0.5) * (side.stop - side.start) / size - 0.5), 1)
            for at, side, size in zip((row, column), view.box, view.field.shape, strict=True)
        )
        return Point(x, y)

    centre = in_source(*fovea) if fovea else None
    if not disc.any():
        return Landmarks(centre, None, None)
    diameter_px = disc_diameter_px(disc, view.field)
    return Landmarks(
        centre, in_source(*np.argwhere(disc).mean(axis=0)), round(diameter_px / view.scale, 1) if diameter_px else None
    )


def disc_diameter_px(disc: Mask, field: Mask) -> float | None:
    """Gives the diameter of a circle of the disc's area. A cut disc gives its longest extent, unless it is a chord."""
    if not (grow(np.pad(disc, 1), 3) & ~np.pad(field, 1)).any():
        return float(2 * np.sqrt(disc.sum() / np.pi))
    extent = float(2 * cv2.minEnclosingCircle(np.argwhere(disc).astype(np.float32))[1])
    return extent if extent >= LEAST_CUT_DISC_PX and disc.sum() >= LEAST_SHOWN * np.pi * extent**2 / 4 else None
