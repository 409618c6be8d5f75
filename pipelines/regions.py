"""Operations on two-dimensional masks."""

from collections.abc import Sequence

import cv2
import numpy as np

from pipelines.types import Array, Mask


def label(mask: Mask) -> tuple[int, Array]:
    """The number of 8-connected regions, and an image of their numbers, from 1."""
    count, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=8)
    return count - 1, labels


def centres(mask: Mask) -> Array:
    """The x and y of each region."""
    return np.asarray(cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)[3][1:])


def circle(shape: tuple[int, ...], centre: Sequence[float], radius_px: float) -> Mask:
    """Around a row and column."""
    x, y = round(centre[1]), round(centre[0])
    return cv2.circle(np.zeros(shape, np.uint8), (x, y), round(radius_px), 1, cv2.FILLED) > 0


def largest_filled(mask: Mask) -> Mask:
    """The largest region, without its holes."""
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros(mask.shape, np.uint8)
    if outlines:
        cv2.drawContours(filled, [max(outlines, key=cv2.contourArea)], 0, 1, cv2.FILLED)
    return filled > 0


def shrink(mask: Mask, radius_px: float) -> Mask:
    """Erode by a disc. The image's own border is no edge."""
    return np.asarray(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5) > radius_px)


def grow(mask: Mask, radius_px: float) -> Mask:
    return ~shrink(~mask, radius_px)


def touching(mask: Mask, seeds: Mask) -> Mask:
    """The regions of `mask` that hold a seed."""
    count, labels = label(mask)
    kept = np.zeros(count + 1, bool)
    kept[labels[seeds & mask]] = True
    return np.asarray(kept[labels])
