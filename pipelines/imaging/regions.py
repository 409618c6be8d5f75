"""Operations on two-dimensional masks."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pipelines.imaging.arrays import Array, Mask


def as_bytes(mask: Mask) -> Array:
    """Shows a mask to OpenCV as bytes, without a copy."""
    return np.ascontiguousarray(mask, bool).view(np.uint8)


def around(mask: Mask, margin_px: int = 0) -> tuple[slice, slice]:
    """Gives the rows and columns that hold the whole mask. Lesions are sparse, so most work can be done there."""
    x, y, width, height = cv2.boundingRect(as_bytes(mask))
    return slice(max(y - margin_px, 0), y + height + margin_px), slice(max(x - margin_px, 0), x + width + margin_px)


def places_in(mask: Mask) -> Array:
    """Gives the x and y of each pixel in the mask."""
    return np.column_stack(np.divmod(np.flatnonzero(mask), mask.shape[1])[::-1])


def label(mask: Mask) -> tuple[int, Array]:
    """Gives the number of 8-connected regions, and an image of their numbers, from 1."""
    count, labels = cv2.connectedComponents(as_bytes(mask), connectivity=8)
    return count - 1, labels


class Regions:
    """The 8-connected regions of a sparse mask, in a time that goes by their pixels and not by the image's.

    OpenCV and SciPy visit every pixel, and take five and ten times as long on 12 megapixels with 300 lesions.
    So this finds the runs of pixels in each row, and has SciPy join those that touch.
    """

    def __init__(self, mask: Mask) -> None:
        self.shape, self.pixels = mask.shape, np.flatnonzero(mask)
        pitch = mask.shape[1] + 1  # The spare column keeps a run from going on into the next row.
        places = self.pixels + self.pixels // mask.shape[1]
        firsts = np.flatnonzero(np.diff(places, prepend=-2) > 1)
        lengths = np.diff(firsts, append=len(places))
        starts, stops = places[firsts], places[firsts] + lengths
        # Each run touches those from `low` to `high` in the row below.
        low, high = np.searchsorted(stops, starts + pitch), np.searchsorted(starts, stops + pitch, "right")
        offsets = np.append(0, np.cumsum(high - low))
        below = np.arange(offsets[-1]) + np.repeat(low - offsets[:-1], high - low)
        touches = csr_array((np.ones(len(below)), below, offsets), (len(low),) * 2)
        self.count, of_runs = connected_components(touches, directed=False)
        self.numbers = np.repeat(of_runs, lengths)  # Each pixel gets its region's number.

    def areas(self) -> Array:
        return np.bincount(self.numbers)

    def peaks(self, image: Array) -> Array:
        peaks = np.zeros(self.count, image.dtype)
        np.maximum.at(peaks, self.numbers, image.flat[self.pixels])
        return peaks

    def only(self, kept: Mask) -> Mask:
        mask = np.zeros(self.shape, bool)
        mask.ravel()[self.pixels[kept[self.numbers]]] = True
        return mask


def centres(mask: Mask) -> Array:
    """Gives the x and y of each region's centre."""
    regions = Regions(mask)
    sums = [np.bincount(regions.numbers, coordinate) for coordinate in np.divmod(regions.pixels, mask.shape[1])[::-1]]
    return np.asarray(np.column_stack(sums) / regions.areas()[:, None])


def at_least(area_px: float, mask: Mask) -> Mask:
    """Keeps the regions of at least that area."""
    regions = Regions(mask)
    return regions.only(regions.areas() >= area_px)


def circle(shape: tuple[int, ...], centre: Sequence[float], radius_px: float) -> Mask:
    """Draws a filled circle, whose centre is given as row and column."""
    x, y = round(centre[1]), round(centre[0])
    return cv2.circle(np.zeros(shape, np.uint8), (x, y), round(radius_px), 1, cv2.FILLED) > 0


def largest_filled(mask: Mask) -> Mask:
    """Keeps the largest region, and fills its holes."""
    outlines, _ = cv2.findContours(as_bytes(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros(mask.shape, np.uint8)
    if outlines:
        cv2.drawContours(filled, [max(outlines, key=cv2.contourArea)], 0, 1, cv2.FILLED)
    return filled > 0


def extended(image: Array, known: Mask) -> Array:
    """Gives each pixel outside `known` the value of the nearest one inside it."""
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    return np.asarray(image[tuple(nearest)])


def depth_in(mask: Mask) -> Array:
    """Gives each pixel's distance from the nearest one outside the mask."""
    return cv2.distanceTransform(as_bytes(mask), cv2.DIST_L2, 5)


def shrink(mask: Mask, radius_px: float) -> Mask:
    """Erodes by a disc. The image's border does not count as an edge."""
    return np.asarray(depth_in(mask) > radius_px)


def inset(mask: Mask, radius_px: float) -> Mask:
    """Erodes like `shrink`, but from the image's border too."""
    return shrink(np.pad(mask, 1), radius_px)[1:-1, 1:-1]


def grow(mask: Mask, radius_px: float) -> Mask:
    grown, box = np.zeros(mask.shape, bool), around(mask, int(1.05 * radius_px) + 2)
    grown[box] = ~shrink(~mask[box], radius_px)
    return grown


def touching(mask: Mask, seeds: Mask) -> Mask:
    """Keeps the regions of `mask` that hold a seed."""
    regions = Regions(mask)
    return regions.only(regions.peaks(seeds))
