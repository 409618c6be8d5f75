"""How much of each photograph, and of its lesions, the other photograph shows too."""

from typing import NamedTuple

import cv2
import numpy as np

from pipelines.followup.matching import LEAST_SHARED
from pipelines.followup.picture import Picture
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import Regions
from pipelines.model.structures import Structure

ZOOM_GAPS_PX = 5  # This is wider than the gaps that the greatest zoom leaves between pixels.


class Shares(NamedTuple):
    """The shares of one class's count and area that lie in the shared area."""

    of_count: float = 1
    of_area: float = 1


class Coverage(NamedTuple):
    field: float  # This share of the photograph's field lies in the other's.
    lesions: dict[Structure, Shares]


def coverage_of(picture: Picture, common: Mask, shared: Mask) -> Coverage:
    lesions = {lesion: shares_of(mask, shared) for lesion, mask in picture.lesions.items()}
    return Coverage(float(common[picture.field].mean()), lesions)


def shares_of(mask: Mask, shared: Mask) -> Shares:
    if not mask.any():
        return Shares()
    regions = Regions(mask)
    inside = np.bincount(regions.numbers, shared.flat[regions.pixels]) / regions.areas()
    return Shares(float(np.mean(inside >= LEAST_SHARED)), float(shared[mask].mean()))


def in_earlier(mask: Mask, places: Array, shape: tuple[int, ...]) -> Mask:
    """Takes a mask of the later picture to the earlier one, as that was before the warp."""
    x, y = places[mask].round().astype(int).T
    earlier = np.zeros(shape, np.uint8)
    earlier[y.clip(0, shape[0] - 1), x.clip(0, shape[1] - 1)] = 1
    return cv2.morphologyEx(earlier, cv2.MORPH_CLOSE, np.ones((ZOOM_GAPS_PX,) * 2, np.uint8)) > 0
