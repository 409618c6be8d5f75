"""Whether the fovea and the disc that the networks give fit an eye. Lengths are in the view's pixels."""

from dataclasses import replace

import numpy as np

from pipelines.imaging.arrays import Mask
from pipelines.imaging.regions import circle
from pipelines.model.structures import Landmarks
from pipelines.photograph.landmarks import disc_diameter_px, landmarks_of
from pipelines.photograph.view import View

Place = tuple[float, float]  # This is a row and a column.

DISC_TO_FOVEA_PX = 475
# The edge of the field darkens as a macula does, so a fovea this near it must lie where the disc predicts one.
NEAR_EDGE_PX = 220
PREDICTED_PX, MOST_TILT_DEG = (380, 700), 30
# In IDRiD's training eyes the fovea is 2.0 to 3.2 disc diameters from the disc's centre.
LEAST_DIAMETERS, MOST_DIAMETERS = 1.4, 3.6
LEAST_DISC_PX = 125  # An average disc has 180. This limit serves where no fovea gives the scale.


def centre_of(mask: Mask) -> Place:
    row, column = np.argwhere(mask).mean(axis=0)
    return float(row), float(column)


def believed_fovea(view: View, disc: Mask, fovea: Place | None) -> Place | None:
    if not fovea:
        return None
    is_near_edge = np.sum(view.field & circle(disc.shape, fovea, NEAR_EDGE_PX)) < 0.99 * np.pi * NEAR_EDGE_PX**2
    if not disc.any():
        return None if is_near_edge else fovea
    down, across = np.abs(np.subtract(fovea, centre_of(disc)))
    distance_px, tilt_deg = np.hypot(down, across), np.degrees(np.arctan2(down, across))
    is_predicted = PREDICTED_PX[0] <= distance_px <= PREDICTED_PX[1] and tilt_deg <= MOST_TILT_DEG
    is_beside_disc = distance_px < LEAST_DIAMETERS * (disc_diameter_px(disc, view.field) or 0)
    return None if is_beside_disc or (is_near_edge and not is_predicted) else fovea


def expected_macula(view: View, disc: Mask) -> Place:
    """Without a fovea, the macula is expected level with the disc, towards the middle of the field."""
    middle = view.field.shape[0] / 2, view.field.shape[1] / 2
    if not disc.any():
        return middle
    row, column = centre_of(disc)
    return row, column + float(np.copysign(DISC_TO_FOVEA_PX, middle[1] - column))


def believed_landmarks(view: View, disc: Mask, fovea: Place | None) -> Landmarks:
    """A disc that is too small for its eye was outlined only in part. It keeps its place, but measures nothing."""
    landmarks = landmarks_of(view, disc, fovea)
    if not landmarks.disc_diameter_px:
        return landmarks
    least_px = np.hypot(*np.subtract(fovea, centre_of(disc))) / MOST_DIAMETERS if fovea else LEAST_DISC_PX
    is_whole = landmarks.disc_diameter_px * view.scale >= least_px
    return landmarks if is_whole else replace(landmarks, disc_diameter_px=None)
