"""The size of a wide-field image's pixels, and the image at the networks' scale."""

import math

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.geometry import USUAL_AXIAL_LENGTH_MM, Curved, Scale, Stereographic
from pipelines.imaging.sphere import centre_pixel_mm
from pipelines.model.scan import Scan
from pipelines.photograph import view as fundus
from pipelines.photograph.view import View, view_of_field

FINENESS = 0.5
PIXEL_MM = fundus.PIXEL_MM / FINENESS  # This holds at the pole. Wang et al. have 2600 px for 200 degrees.
LONGEST_VIEW_PX = 3200  # This bounds the memory, whatever a header says.
USUAL_FIELD_DEG = 200.0
RED_GREEN = np.array([1, 1, 0], np.uint8)  # A two-laser device has no blue, or makes it up.
DISC_MM = 1.9  # An average disc is outlined this wide.
# Beyond these ratios of the disc's scale to the header's, the header is wrong: it outlives a crop or a reduction, and
# some devices state the smaller angle at the pupil. Fibrosis can enlarge a disc, but nothing shrinks one as much.
AGREEMENT = {"geometry": (0.5, 1.6), "field of view": (0.5, 1.45)}


def of_pixel(pixel_mm: float) -> Stereographic:
    angle_deg = math.degrees(pixel_mm / (USUAL_AXIAL_LENGTH_MM / 2))
    return Stereographic(USUAL_AXIAL_LENGTH_MM, angle_deg, angle_deg)


def pixel_of_field_mm(degrees: float, shape: tuple[int, ...]) -> float:
    """Wide-field devices state the angle at the eye's centre, across the image's longer side."""
    return USUAL_AXIAL_LENGTH_MM / 2 * 4 * math.tan(math.radians(degrees) / 4) / max(shape[:2])


def scale_of(scan: Scan, disc_diameter_px: float | None) -> Scale:
    shape, by_disc = scan.shape[1:], DISC_MM / disc_diameter_px if disc_diameter_px else None
    stated = [Scale(scan.geometry, "geometry")] if isinstance(scan.geometry, Curved) else []
    if scan.field_of_view_deg:
        stated.append(Scale(of_pixel(pixel_of_field_mm(scan.field_of_view_deg, shape)), "field of view"))
    for scale in stated:
        low, high = AGREEMENT[scale.source]
        if not by_disc or low <= by_disc / centre_pixel_mm(scale.projection, shape) <= high:
            return scale
    if by_disc:
        return Scale(of_pixel(by_disc), "disc")
    return Scale(of_pixel(pixel_of_field_mm(USUAL_FIELD_DEG, shape)), "assumed")


def view_at(rgb: Array, field: Mask, pixel_mm: float) -> View:
    scale = min(pixel_mm / PIXEL_MM, LONGEST_VIEW_PX / max(field.shape))
    return view_of_field(cv2.transform(rgb, np.diag(RED_GREEN).astype(np.float32)), field, scale, FINENESS)
