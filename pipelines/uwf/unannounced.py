"""Tells a wide field from an ordinary photograph by its pixels, since a header may say nothing of it, or be wrong."""

import math

import cv2
import numpy as np

from pipelines.fundus.view import brightest
from pipelines.resampling import halved
from pipelines.runner import Models
from pipelines.types import Array, Scan
from pipelines.uwf.field import DARKEST, DISC, THUMBNAIL, layout, thumbnail
from pipelines.uwf.landmarks import diameter_of, find_landmarks, peak_of

LEAST_SIDE_PX = 800
SURE_PEAK = 0.95
# These are shares of the lit part's width. A disc spans 0.14 of a usual photograph, 0.06 of a Clarus's field and
# 0.04 of an Optos's; the fovea lies 0.38, 0.17 and 0.11 from it.
MOST_GLIMPSED_DISC, MOST_DISC_ALONE, MOST_TO_FOVEA = 0.105, 0.072, 0.22
SAME_DISC = (0.8, 1.25)  # A lesion that passes for a small disc has another size in the close-up.
# Two lasers give about as much green as red, and no blue. A flash gives blue wherever it gives so much green.
LEAST_GREEN_TO_RED, MOST_BLUE_TO_GREEN = 0.7, 0.12


def is_unannounced_wide_field(scan: Scan, models: Models) -> bool:
    """The disc and its distance from the fovea are much the same in every eye, so they give an image's scale."""
    rgb = halved(scan.pixels[0], LEAST_SIDE_PX)
    coarse = halved(rgb, max(THUMBNAIL))
    heat, lit = layout(thumbnail(coarse), models)[..., DISC], brightest(coarse) >= DARKEST
    if not lit.any():
        return False
    width_px = max(cv2.boundingRect(lit.astype(np.uint8))[2:]) * len(rgb) / len(coarse)
    glimpsed_px = diameter_of(peak_of(heat)[1]) * math.sqrt(np.divide(rgb.shape[:2], THUMBNAIL).prod())
    is_sure = heat.max() >= SURE_PEAK
    if is_sure and glimpsed_px > MOST_GLIMPSED_DISC * width_px:
        return False
    found, _ = find_landmarks(rgb, np.ones(rgb.shape[:2], bool), heat, models)
    if not (is_sure and found.disc and found.disc_diameter_px):
        return is_from_two_lasers(coarse[lit])
    if not SAME_DISC[0] < found.disc_diameter_px / glimpsed_px < SAME_DISC[1]:
        return is_from_two_lasers(coarse[lit])
    if found.fovea:
        return math.hypot(found.fovea.x - found.disc.x, found.fovea.y - found.disc.y) < MOST_TO_FOVEA * width_px
    return found.disc_diameter_px < MOST_DISC_ALONE * width_px


def is_from_two_lasers(lit_pixels: Array) -> bool:
    red, green, blue = np.median(lit_pixels, axis=0)
    return bool(green > LEAST_GREEN_TO_RED * red and blue < MOST_BLUE_TO_GREEN * green)
