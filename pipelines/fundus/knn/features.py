"""The 83 features of a cluster, numbered as in Table 3 of Niemeijer et al."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from pipelines.fundus.knn.filters import Derivatives
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import depth_in

COUNT = 83
SHADE_SIGMA_PX = 48
SQUARE_PX = 50
BORDER_PX = 3
FILTER_SIGMAS_PX = (1, 2, 4, 8)
FARTHEST_PX = 300  # It also stands for no red lesion at all.


class Photograph(NamedTuple):
    """A photograph and the masks that its features need, all at the method's scale."""

    rgb: Array
    normalised: Array  # This is green, against its local background.
    field: Mask
    disc: Mask
    vessel_map: Array
    red_lesions: Mask


def shade_corrected(green: Array, field: Mask) -> Array:
    planes = green * field, field.astype(np.float32)
    shade, weight = (cv2.GaussianBlur(plane, (0, 0), SHADE_SIGMA_PX) for plane in planes)
    return np.asarray((green - shade / (weight + 1e-6)) * field)


def square_around(box: tuple[slice, slice]) -> tuple[slice, ...]:
    """Gives the square around a cluster, whose side is 50 px, or twice the cluster's extent where that is more."""
    halves = [max(SQUARE_PX // 2, side.stop - side.start) for side in box]
    middles = [(side.start + side.stop) // 2 for side in box]
    return tuple(slice(max(middle - half, 0), middle + half) for middle, half in zip(middles, halves, strict=True))


def mean_and_spread(image: Array, where: Mask) -> Array:
    values = image[where] if where.any() else np.zeros((1, *image.shape[2:]))
    return np.hstack([values.mean(axis=0), values.std(axis=0)])


def shape_of(cluster: Mask) -> list[float]:
    (outline,), _ = cv2.findContours(cluster.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    area, perimeter = float(cluster.sum()), float(len(outline))
    width, length = sorted(side + 1 for side in cv2.minAreaRect(outline)[1])
    return [area, perimeter, perimeter**2 / (4 * np.pi * area), length, width]


def cluster_features(photograph: Photograph, labels: Array) -> Array:
    """Gives a row of features for each numbered cluster."""
    green = photograph.rgb[..., 1].astype(np.float32)
    shaded = shade_corrected(green, photograph.field)
    luv = cv2.cvtColor(photograph.rgb.astype(np.float32) / 255, cv2.COLOR_RGB2Luv)
    bank = {sigma_px: Derivatives.of(shaded, sigma_px) for sigma_px in FILTER_SIGMAS_PX}
    filtered = np.dstack([plane for derivatives in bank.values() for plane in derivatives])
    gradient = np.hypot(bank[2].x, bank[2].y)
    to_red = np.minimum(depth_in(~photograph.red_lesions), FARTHEST_PX)

    def features(number: int, square: tuple[slice, ...]) -> Array:
        inside = labels[square] == number
        outside = photograph.field[square] & ~inside
        edge = inside & ~ndimage.binary_erosion(inside)
        border = ndimage.binary_dilation(inside, iterations=BORDER_PX) & ~inside
        return np.hstack(
            [
                shape_of(inside),  # 1-5
                gradient[square][edge].mean(),  # 6
                *(mean_and_spread(shaded[square], part) for part in (inside, outside)),  # 7-10
                *(mean_and_spread(luv[square], part) for part in (inside, outside)),  # 11-22
                green[square][border].mean() - green[square][inside].mean(),  # 23
                green[square][border].var() - green[square][inside].var(),  # 24
                *(mean_and_spread(photograph.normalised[square], part) for part in (inside, outside)),  # 25-28
                mean_and_spread(shaded[square], outside & (labels[square] == 0)),  # 29-30
                mean_and_spread(shaded[square], outside & (photograph.vessel_map[square] < 0.5)),  # 31-32
                mean_and_spread(filtered[square], inside),  # 33-80
                mean_and_spread(photograph.vessel_map[square], edge),  # 81-82
                to_red[square][inside].min(),  # 83
            ]
        )

    rows = [features(number, square_around(box)) for number, box in enumerate(ndimage.find_objects(labels), 1)]
    return np.array(rows, np.float32).reshape(-1, COUNT)
