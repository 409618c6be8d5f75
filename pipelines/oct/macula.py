"""The thickness map of a raster, and the fovea and the disc in it."""

import math

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import circle, grow, largest_filled, touching
from pipelines.oct.b_scan import BScan
from pipelines.oct.grid import MAP_PIXEL_MM, ThicknessMap
from pipelines.oct.quality import shows_retina
from pipelines.oct.raster import Raster

SMOOTHING_MM = 0.1
RIM_MM = 0.9  # This is the distance from the fovea to the crest around it.
LEAST_RISE_UM = 40
MOST_OFF_CENTRE_MM = 1.0
LEAST_RIM_POINTS = 6  # There are 16, but a narrow raster shows only two sides of the pit.
CENTRE_MM, PARAFOVEA_MM = 0.5, 1.5
SWOLLEN_UM = 360  # This is more than the mean of a healthy parafovea, the thickest part of the retina.
LEAST_MOUND_UM = 15
SMALLEST_DISC_MM2 = 0.4
DISC_MARGIN_MM = 1.0
LEAST_DISC_DISTANCE_MM = 2.5  # In any eye, the fovea is farther from the disc's centre.


def thicknesses_um(b_scan: BScan) -> Array:
    """Gives the thickness of the stored band and of the inner retina, with NaN where a column shows no retina."""
    inner_mm = (b_scan.layers.outer_nuclear - b_scan.layers.ilm) * b_scan.spacing.row_mm
    return np.where(shows_retina(b_scan) & ~b_scan.disc, np.array([b_scan.thickness_mm, inner_mm]) * 1000, np.nan)


def thickness_map(
    raster: Raster, thickness_um: Array, inner_um: Array, disc: Mask, aimed_elsewhere: bool = False
) -> ThicknessMap:
    """The arguments are by B-scan and column, with NaN where nothing was read."""
    whole, nerve_head = raster.map_of(thickness_um), largest_filled(raster.map_of(disc.astype(float)) > 0.5)
    nerve_head &= nerve_head.sum() * MAP_PIXEL_MM**2 >= SMALLEST_DISC_MM2
    disc_mm = centre_mm(nerve_head) if nerve_head.any() else None
    # The inner layers part at the fovea even where oedema under them fills the pit.
    pit_mm = find_pit(raster.map_of(inner_um), grow(nerve_head, DISC_MARGIN_MM / MAP_PIXEL_MM))
    fovea_mm, clear = raster.places_mm.mean(axis=(0, 1)), False  # The scan's centre is where the patient looked.
    has_pit = False
    if pit_mm is not None:
        # A scar or a wrong surface can thin the inner retina too, so a pit needs other evidence.
        in_place = is_beside(disc_mm, pit_mm) or math.dist(fovea_mm, pit_mm) < MOST_OFF_CENTRE_MM
        dips = dips_at(whole, pit_mm)
        has_pit, clear = in_place or dips, in_place and dips
        fovea_mm = pit_mm if has_pit else fovea_mm
    if aimed_elsewhere:  # The cup of a disc that was missed looks like a pit.
        is_macula = clear and is_beside(disc_mm, fovea_mm)
    else:
        is_macula = has_pit or is_beside(disc_mm, fovea_mm) or is_shaped_like_a_macula(whole, fovea_mm)
    if not is_macula or (disc_mm is not None and math.dist(disc_mm, fovea_mm) < LEAST_DISC_DISTANCE_MM):
        return ThicknessMap(whole, raster.places_mm, None, False, disc_mm)
    unread = np.isnan(thickness_um[np.linalg.norm(raster.places_mm - fovea_mm, axis=-1) < 0.2]).any()
    return ThicknessMap(whole, raster.places_mm, fovea_mm, clear and not unread, disc_mm)


def is_beside(disc_mm: Array | None, place_mm: Array) -> bool:
    """Says whether the place lies as far from the disc as a fovea does."""
    return disc_mm is not None and 3.5 < math.dist(disc_mm, place_mm) < 5.5


def is_shaped_like_a_macula(thickness_um: Array, place_mm: Array) -> bool:
    """Says whether a retina with no clear pit dips at the place, is swollen there, or slopes away on every side.

    The periphery is thin, and slopes one way.
    """
    y, x = np.indices(thickness_um.shape) * MAP_PIXEL_MM - place_mm[::-1, None, None]
    distance_mm, known = np.hypot(x, y), np.isfinite(thickness_um)
    if not (middle := known & (distance_mm < PARAFOVEA_MM)).any():
        return False
    parts = (part for part in (middle, known & (distance_mm < CENTRE_MM)) if part.any())
    if any(thickness_um[part].mean() >= SWOLLEN_UM for part in parts) or dips_at(thickness_um, place_mm):
        return True
    outer = known & (distance_mm > PARAFOVEA_MM + 0.25)
    sides = [outer & side for side in (x > abs(y), -x > abs(y), y > abs(x), -y > abs(x))]
    crest_um = np.percentile(thickness_um[middle], 75)
    return all(side.any() and crest_um - thickness_um[side].mean() > LEAST_MOUND_UM for side in sides)


def dips_at(thickness_um: Array, place_mm: Array) -> bool:
    centre = (place_mm[::-1] / MAP_PIXEL_MM).tolist()
    floor, around = (thickness_um[circle(thickness_um.shape, centre, mm / MAP_PIXEL_MM)] for mm in (0.1, RIM_MM))
    return bool(np.nanmedian(around) - floor.mean() > LEAST_RISE_UM / 2)


def centre_mm(weights: Array) -> Array:
    moments = cv2.moments(weights.astype(np.float32))
    return np.array([moments[name] / moments["m00"] * MAP_PIXEL_MM for name in ("m10", "m01")])


def find_pit(inner_um: Array, excluded: Mask) -> Array | None:
    """Finds the place from which the inner retina rises most on every side."""
    known = np.isfinite(inner_um) & ~excluded
    total, weight = (
        cv2.GaussianBlur(plane, (0, 0), SMOOTHING_MM / MAP_PIXEL_MM)
        for plane in (np.where(known, inner_um, 0), 1.0 * known)
    )
    smooth = np.where(known, total / np.maximum(weight, 1e-6), np.nan)
    reach, (rows, columns) = round(RIM_MM / MAP_PIXEL_MM), smooth.shape
    padded, angles = np.pad(smooth, reach, constant_values=np.nan), np.arange(16) * np.pi / 8
    corners = np.rint(reach * (1 + np.array([np.sin(angles), np.cos(angles)]).T)).astype(int)
    rim = np.array([padded[top : top + rows, left : left + columns] for top, left in corners])
    shown = np.isfinite(rim)
    enclosed = (shown[:8] & shown[8:]).sum(axis=0) >= LEAST_RIM_POINTS / 2  # They must lie on opposite sides.
    rise = np.where(enclosed & known, np.fmin.reduce(rim) - smooth, 0)
    deepest = np.unravel_index(rise.argmax(), rise.shape)
    if not rise[deepest] > max(LEAST_RISE_UM, smooth[deepest]):  # At a fovea, most of the inner retina is missing.
        return None
    # The centre of the pit's floor, which may lie between two B-scans.
    around = np.where(circle(known.shape, np.array(deepest).tolist(), reach / 2) & known, smooth, np.inf)
    below = around.min() + rise[deepest] / 3 - smooth
    floor = touching(below > 0, around == around.min())
    # A floor that runs out of the map may be the flank of a pit that lies beyond it.
    edge = grow(np.pad(~known, 1, constant_values=True), 1.5)[1:-1, 1:-1]
    return None if (floor & edge).any() else centre_mm(np.where(floor, below, 0))
