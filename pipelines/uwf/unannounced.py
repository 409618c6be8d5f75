"""Tells a wide field from an ordinary photograph by its pixels, since a header may say nothing of it, or be wrong."""

import math

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import depth_in, largest_filled
from pipelines.imaging.resampling import halved
from pipelines.inference.models import Models
from pipelines.model.scan import Scan, Ungradable
from pipelines.photograph import anatomy
from pipelines.photograph.view import FIELD_PX, view_of_photograph
from pipelines.uwf.place.field import DISC, THUMBNAIL, layout, thumbnail
from pipelines.uwf.place.landmarks import diameter_of, find_landmarks, peak_of

LEAST_SIDE_PX = 800
LEAST_COLOUR = 8  # This is the least difference between a pixel's channels, of 255, that is not a JPEG's noise.
SURE_PEAK = 0.95
# These are shares of the picture's width. A disc spans 0.14 of a usual photograph, 0.06 of a Clarus's field and
# 0.04 of an Optos's; the fovea lies 0.38, 0.17 and 0.11 from it.
MOST_GLIMPSED_DISC, MOST_DISC_ALONE, MOST_TO_FOVEA = 0.105, 0.072, 0.24
LEAST_ORDINARY_DISC = 0.085
LEAST_ORDINARY_VESSEL_PX = 4.5  # This is the radius of the wider ones, in the view of an ordinary photograph.
MOST_OFF_CENTRE = 0.28  # A disc near the rim is an ordinary photograph's, and looks small if it is cut.
SAME_DISC = (0.8, 1.25)  # A lesion that passes for a small disc has another size in the close-up.
# Two lasers give about as much green as red, and no blue. A flash gives blue wherever it gives so much green.
LEAST_GREEN_TO_RED, MOST_BLUE_TO_GREEN = 0.7, 0.12
LEAST_WHITE_BLUE_TO_GREEN = 0.4


def is_unannounced_wide_field(scan: Scan, models: Models) -> bool:
    rgb = without_margins(halved(scan.pixels[0], LEAST_SIDE_PX))
    return bool(rgb.size) and is_wide(rgb, models)


def is_wide(rgb: Array, models: Models) -> bool:
    """The disc and its distance from the fovea are much the same in every eye, so they give an image's scale."""
    coarse, width_px = halved(rgb, max(THUMBNAIL)), int(max(rgb.shape))
    heat = layout(thumbnail(coarse), models)[..., DISC]
    if heat.max() < SURE_PEAK:
        return is_from_two_lasers(coarse) and not reads_as_ordinary(rgb, models)
    glimpsed_px = diameter_of(peak_of(heat)[1]) * math.sqrt(np.divide(rgb.shape[:2], THUMBNAIL).prod())
    if glimpsed_px > MOST_GLIMPSED_DISC * width_px:
        return False
    found, _ = find_landmarks(rgb, np.ones(rgb.shape[:2], bool), heat, models)
    disc, disc_px = found.disc, found.disc_diameter_px
    if not (disc and disc_px and SAME_DISC[0] < disc_px / glimpsed_px < SAME_DISC[1]):
        return is_from_two_lasers(coarse) and not reads_as_ordinary(rgb, models)
    if math.hypot(disc.x - rgb.shape[1] / 2, disc.y - len(rgb) / 2) > MOST_OFF_CENTRE * width_px:
        return False
    if found.fovea:
        is_small = math.hypot(found.fovea.x - disc.x, found.fovea.y - disc.y) < MOST_TO_FOVEA * width_px
    else:
        is_small = disc_px < MOST_DISC_ALONE * width_px
    return is_small and not reads_as_ordinary(rgb, models, has_fovea=bool(found.fovea))


def reads_as_ordinary(rgb: Array, models: Models, has_fovea: bool = False) -> bool:
    """Says whether the network for ordinary photographs finds vessels of their size, or none at all.

    The wide field's own network can take a pale cup, or the small disc of a myopic eye, for a wide field's disc.
    """
    try:
        view = view_of_photograph(rgb)
    except Ungradable:
        return True
    found = anatomy.find_anatomy(view, models[anatomy.MODEL])
    if not found.vessels.any():
        return True
    radii_px = depth_in(found.vessels)[found.vessels]
    has_wide_vessels = bool(np.percentile(radii_px, 90) > LEAST_ORDINARY_VESSEL_PX)
    _, green, blue = middle_colour(rgb)
    # That network draws the vessels of a laser's image too wide, and a fovea gives a surer scale than they do.
    vessels_suffice = not has_fovea and blue > LEAST_WHITE_BLUE_TO_GREEN * green
    return has_wide_vessels and (vessels_suffice or diameter_of(found.disc) > LEAST_ORDINARY_DISC * FIELD_PX)


def without_margins(rgb: Array) -> Array:
    """The ground that an export adds has no colour, and a caption on it is apart from the picture."""
    step = max(rgb.shape) // max(THUMBNAIL) + 1
    picture = largest_filled(np.ptp(rgb[::step, ::step], axis=2) >= LEAST_COLOUR)
    left, top, width, height = (step * at for at in cv2.boundingRect(picture.astype(np.uint8)))
    return np.ascontiguousarray(rgb[top : top + height, left : left + width])


def middle_colour(rgb: Array) -> list[float]:
    rows, columns, _ = rgb.shape
    middle = rgb[rows // 4 : rows - rows // 4, columns // 4 : columns - columns // 4]
    return [float(value) for value in np.median(middle, axis=(0, 1))]


def is_from_two_lasers(rgb: Array) -> bool:
    red, green, blue = middle_colour(rgb)
    return green > LEAST_GREEN_TO_RED * red and blue < MOST_BLUE_TO_GREEN * green
