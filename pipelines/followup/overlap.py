"""Whether two pictures that lie over each other show one retina, and where."""

import cv2
import numpy as np

from pipelines.followup.picture import Picture
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import grow, shrink
from pipelines.imaging.resampling import rescale, resize
from pipelines.photograph.grading import BRIGHTEST_GREEN, DARKEST_GREEN

ON_VESSEL_PX = 2
LOCAL_SIGMA_PX = 24
LEAST_LOCAL_AGREEMENT = 0.5
FEW_VESSELS = 0.006  # This share of an area is about one twig that either network may miss.
BEYOND_VESSELS_PX = 60  # The warp is trusted this far outside the matched vessels.
LESION_MARGIN_PX = 6
MOST_SHADOW = 0.35  # This is in the logarithm of brightness, against the surround.


def spines_of(picture: Picture) -> Mask:
    """Finds the vessels' middle lines, since wide vessels would overlap by chance."""
    depth = cv2.distanceTransform(picture.vessels.astype(np.uint8), cv2.DIST_L2, 3)
    across, down = (depth >= cv2.dilate(depth, np.ones(shape, np.uint8)) for shape in ((1, 5), (5, 1)))
    return np.asarray((across | down) & picture.vessels & (depth + 1 > cv2.dilate(depth, np.ones((3, 3), np.uint8))))


def agreement(first: Picture, second: Picture) -> float:
    """Scores how well the vessels coincide: 0 by chance, and 1 where all that the poorer picture shows do."""
    common, kappas = first.field & second.field, [0.0]
    for one, other in ((first, second), (second, first)):
        spines, near = spines_of(one) & common, grow(other.vessels, ON_VESSEL_PX)
        if spines.any() and (chance := near[common].mean()) < 1:
            kappas.append(float((near[spines].mean() - chance) / (1 - chance)))
    return max(kappas)


def around(image: Array, sigma_px: float) -> Array:
    small = rescale(image.astype(np.float32), 1 / 8)
    return resize(cv2.GaussianBlur(small, (0, 0), sigma_px / 8), *image.shape)


def lined_up(first: Picture, second: Picture, clear: Mask) -> Mask:
    """Finds the area among vessels that coincide, the macula included, and away from those that only one shows."""
    matched, fitting = np.zeros_like(clear), np.ones_like(clear)
    for one, other in ((first, second), (second, first)):
        spines = spines_of(one) & clear
        found = spines & grow(other.vessels, ON_VESSEL_PX)
        # A twig that one network missed still darkens its pixels. Noise is as often light, and cancels.
        credit = np.where(found, 1, np.clip(other.detail / np.minimum(one.detail, -0.01), -1, 1)) * spines
        shown, of_all = (around(image, LOCAL_SIGMA_PX) + FEW_VESSELS for image in (credit, spines))
        fitting &= shown > LEAST_LOCAL_AGREEMENT * of_all
        matched |= found
    return fitting & grow(hull_of(matched & fitting), BEYOND_VESSELS_PX)


def hull_of(mask: Mask) -> Mask:
    hull = np.zeros(mask.shape, np.uint8)
    if mask.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))), 1)
    return hull > 0


def exposed(picture: Picture) -> Mask:
    green = cv2.blur(picture.rgb[..., 1], (15, 15))
    return np.asarray((green >= DARKEST_GREEN / 2) & (green <= BRIGHTEST_GREEN))


def lit_alike(first: Picture, second: Picture, clear: Mask) -> Mask:
    """A floater or a reflex can hide retina that has no vessels to miss."""
    ratio = np.log((first.rgb[..., 1] + np.float32(10)) / (second.rgb[..., 1] + np.float32(10))) * clear
    near, wide = (around(ratio, sigma_px) / (around(clear, sigma_px) + 1e-3) for sigma_px in (10, 100))
    return np.asarray(np.abs(near - wide) < MOST_SHADOW)


def shared_area(first: Picture, second: Picture) -> Mask:
    """A lesion may itself be black or burnt out, and cover vessels. It is judged by the retina around it."""
    common = first.field & second.field
    lesions = grow(first.any_lesion | second.any_lesion, LESION_MARGIN_PX)
    clear = common & ~lesions
    seen = exposed(first) & exposed(second) & lit_alike(first, second, clear) & lined_up(first, second, clear)
    hidden = grow(clear & ~seen, LESION_MARGIN_PX)
    mostly_hidden = 2 * around(hidden & clear, LOCAL_SIGMA_PX) > around(clear, LOCAL_SIGMA_PX) + 1e-6
    return shrink(common, 1) & ~hidden & ~(lesions & mostly_hidden)
