"""The disc and the fovea. The field's network finds the disc in the thumbnail, and then both in a close-up."""

import math

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import circle, label, largest_filled
from pipelines.imaging.resampling import rescale
from pipelines.inference.models import Models
from pipelines.model.structures import Landmarks, Point
from pipelines.uwf.place.field import DISC, FOVEA, THUMBNAIL, layout

DISC_PX = 24  # The disc is this wide in the close-up.
DISC_SHARES = (1 / 45, 1 / 4)  # These are shares of the image's width.
LEAST_PEAK = {"thumbnail": 0.05, "disc": 0.8, "fovea": 0.3, "outer fovea": 0.95}
TO_FOVEA = (1.5, 4.2)  # These are in disc diameters.
STEEPEST_DEG = 40


def peak_of(heat: Array) -> tuple[Array, Mask]:
    """Gives the x and y of the highest region, and that region down to half its height."""
    _, labels = label(heat >= heat.max() / 2)
    region = labels == labels.flat[heat.argmax()]
    return np.average(np.argwhere(region), 0, heat[region])[::-1], region


def diameter_of(region: Mask) -> float:
    return 2 * math.sqrt(np.count_nonzero(region) / math.pi)


def close_up(rgb: Array, centre: Array, diameter_px: float, models: Models) -> tuple[Array, Array]:
    """Gives the maps around a disc, and the affine matrix from them to the source."""
    low, high = (share * max(rgb.shape) for share in DISC_SHARES)
    small = rescale(rgb, DISC_PX / min(max(diameter_px, low), high))[..., :2]
    zoom = np.divide(rgb.shape[1::-1], small.shape[1::-1])
    corner = np.rint(centre / zoom - np.array(THUMBNAIL[::-1]) / 2)
    part = cv2.warpAffine(small.astype(np.float32), np.column_stack([np.eye(2), -corner]), THUMBNAIL[::-1])
    return layout(part, models), np.column_stack([np.diag(zoom), (corner + 0.5) * zoom - 0.5])


def fovea_beside(disc: Array, diameter_px: float, heat: Array, middle_x: float) -> Array | None:
    """The eye looks at the image's middle, as a rule. On the disc's other side, only a sure fovea is taken."""
    y, x = np.indices(heat.shape) - disc[::-1, None, None]
    if heat.max() < LEAST_PEAK["outer fovea"]:
        heat = heat * (x * (middle_x - disc[0]) > 0)
    distance = np.hypot(x, y) / diameter_px
    level = np.abs(y) < math.tan(math.radians(STEEPEST_DEG)) * np.abs(x)
    heat = heat * (level & (distance > TO_FOVEA[0]) & (distance < TO_FOVEA[1]))
    return peak_of(heat)[0] if heat.max() >= LEAST_PEAK["fovea"] else None


def find_landmarks(rgb: Array, field: Mask, heat: Array, models: Models) -> tuple[Landmarks, Mask]:
    """Gives the landmarks and the disc's outline, from the disc's map in the thumbnail. No disc means no fovea."""
    nothing = Landmarks(None, None, None), np.zeros(field.shape, bool)
    if heat.max() < LEAST_PEAK["thumbnail"]:
        return nothing
    centre, region = peak_of(heat)
    zoom = np.divide(field.shape[::-1], THUMBNAIL[::-1])
    centre, diameter_px = (centre + 0.5) * zoom - 0.5, diameter_of(region) * math.sqrt(zoom.prod())
    for _ in range(2):  # The first look gives the size at which to take the second.
        maps, to_source = close_up(rgb, centre, diameter_px, models)
        heat = maps[..., DISC] * circle(THUMBNAIL, np.divide(THUMBNAIL, 2).tolist(), 2 * DISC_PX)
        if heat.max() < LEAST_PEAK["disc"]:
            return nothing
        near, region = peak_of(heat)
        centre, diameter_px = to_source @ [*near, 1], diameter_of(region) * to_source[0, 0]
    disc = largest_filled(cv2.warpAffine(heat, to_source, field.shape[::-1]) > 0.5) & field
    if not disc.any():
        return nothing

    def in_field(point: Array | None) -> Point | None:
        if point is None:
            return None
        x, y = (round(float(at), 1) for at in to_source @ [*point, 1])
        return Point(x, y) if 0 <= y < field.shape[0] and 0 <= x < field.shape[1] and field[int(y), int(x)] else None

    middle_x = (field.shape[1] / 2 - to_source[0, 2]) / to_source[0, 0]
    fovea = in_field(fovea_beside(near, diameter_of(region), maps[..., FOVEA], middle_x))
    whole = diameter_of(disc) > 0.9 * diameter_px  # A cut disc would give a wrong scale.
    return Landmarks(fovea, in_field(near), round(diameter_of(disc), 1) if whole else None), disc
