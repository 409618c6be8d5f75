"""The fundus networks on the retina of an ultra-widefield image, at their own scale."""

import math

import numpy as np

from pipelines.fundus import anatomy, lesions
from pipelines.fundus.colour import require_colour
from pipelines.fundus.view import PIXEL_MM, View, view_of_field
from pipelines.runner import Models
from pipelines.types import DRUSEN, RETAKE, Findings, Mask, Scan, Stereographic, Ungradable
from pipelines.uwf import field

MODELS = (anatomy.MODEL, lesions.MODEL, field.MODEL)
USUAL_FIELD_DEG = 200.0
USUAL_AXIAL_LENGTH_MM = 24.0
# Lower than in a fundus photograph: peripheral vessels are few and fine.
LEAST_VESSEL_SHARE = 0.003
LEAST_READABLE, USUAL_READABLE = 0.1, 0.5
RED_GREEN = np.array([1, 1, 0], np.uint8)  # a two-laser device has no blue, or makes it up


def centre_pixel_mm(scan: Scan) -> float:
    """The size of a pixel at the posterior pole. It sets the networks' scale, and is never reported."""
    if isinstance(scan.geometry, Stereographic):
        return scan.geometry.axial_length_mm / 2 * math.radians(scan.geometry.x_angle_deg)
    width = 4 * math.tan(math.radians(scan.field_of_view_deg or USUAL_FIELD_DEG) / 4)  # if stereographic
    return USUAL_AXIAL_LENGTH_MM / 2 * width / max(scan.shape[1:])


def view_of(scan: Scan, retina: Mask) -> View:
    return view_of_field(scan.pixels[0] * RED_GREEN, retina, centre_pixel_mm(scan) / PIXEL_MM)


def readable_view(scan: Scan, models: Models) -> tuple[View, anatomy.Anatomy]:
    require_colour(scan.pixels[0])
    view = view_of(scan, field.find_field(scan.pixels[0], models))
    parts = anatomy.find_anatomy(view, models)
    if parts.vessels.sum() < LEAST_VESSEL_SHARE * view.field.sum() or parts.readable < LEAST_READABLE:
        raise Ungradable(f"No readable retina: too few vessels show. Check focus, exposure and pupil. {RETAKE}")
    return view, parts


def doubts(readable: float) -> tuple[str, ...]:
    if readable >= USUAL_READABLE:
        return ()
    return (f"Vessels show in only {readable:.0%} of the field; lesions elsewhere may be missed. Review it.",)


def analyze(scan: Scan, models: Models) -> Findings:
    view, parts = readable_view(scan, models)
    maps = lesions.lesion_maps(view, parts.disc, models)
    drawn = lesions.read(view, maps, models).lesions
    del drawn[DRUSEN]  # no wide-field image with drusen was there to learn from or to test on
    not_assessed = (*lesions.not_assessed(drawn), "drusen", "retina behind lids and lashes")
    return Findings(drawn, parts.in_source(view), not_assessed, doubts(parts.readable))
