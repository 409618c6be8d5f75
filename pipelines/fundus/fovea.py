"""The fovea, from the layout of the whole photograph."""

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import label
from pipelines.imaging.resampling import rescale
from pipelines.inference.models import Models
from pipelines.photograph.view import View

MODEL = "fundus_fovea"
SCALE = 1 / 12  # This is relative to the view.
LEAST_PEAK = 0.4


def thumbnail(view: View) -> Array:
    return rescale(view.network_input, SCALE)


def find_fovea(view: View, models: Models) -> tuple[float, float] | None:
    """Gives the fovea's row and column in the view, or None where it is not in view."""
    spot = models[MODEL](thumbnail(view))[..., 0]
    if spot.max() < LEAST_PEAK:
        return None
    _, labels = label(spot > spot.max() / 2)
    peak = labels == labels.flat[spot.argmax()]
    row, column = (np.average(np.argwhere(peak), 0, spot[peak]) + 0.5) * view.field.shape / spot.shape - 0.5
    return (float(row), float(column)) if view.field[int(row), int(column)] else None
