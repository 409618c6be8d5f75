"""Gaussian derivatives, and those of their combinations that do not change when the image turns."""

from typing import NamedTuple

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask

INVARIANT_SIGMAS_PX = (1, 2, 4, 8, 16)
CHOSEN_INVARIANTS = 14  # Niemeijer et al.; training selects them


class Derivatives(NamedTuple):
    """Each order is multiplied by sigma, so that scales compare."""

    smooth: Array
    x: Array
    y: Array
    xy: Array
    xx: Array
    yy: Array

    @classmethod
    def of(cls, image: Array, sigma_px: float) -> "Derivatives":
        smooth = cv2.GaussianBlur(image, (0, 0), sigma_px)
        y, x = np.gradient(smooth * sigma_px)
        xy, xx = np.gradient(x * sigma_px)
        return cls(smooth, x, y, xy, xx, np.gradient(y * sigma_px, axis=0))


def invariants(green: Array, where: Mask) -> Array:
    """Gives each pixel's five irreducible invariants up to second order, at each scale.

    Roots bring those of higher degree back to units of brightness, or a few edges would rule every distance.
    """
    columns = []
    for sigma_px in INVARIANT_SIGMAS_PX:
        smooth, x, y, xy, xx, yy = (plane[where] for plane in Derivatives.of(green, sigma_px))
        along_gradient = x * x * xx + 2 * x * y * xy + y * y * yy
        columns += [smooth, np.hypot(x, y), xx + yy, np.cbrt(along_gradient), np.sqrt(xx**2 + 2 * xy**2 + yy**2)]
    return np.column_stack(columns)
