"""The gate for proliferative retinopathy."""

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import circle
from pipelines.imaging.resampling import rescale
from pipelines.inference.models import Models
from pipelines.model.structures import REVIEW_FROM
from pipelines.photograph.view import View
from pipelines.uwf.findings import Proliferative
from pipelines.uwf.place.scale import PIXEL_MM

MODEL = "uwf_gate"
THRESHOLD = "pdr"
AGAINST_NPDR, AGAINST_ALL = range(2)  # These are the network's outputs. The first is Wang et al.'s.
SCALE = 0.4  # This is relative to the view.
# This is about 133 degrees, like the widest images that it learned from.
SIDE_PX = round(32 / PIXEL_MM * SCALE / 16) * 16


def middle_of(view: View) -> Array:
    small = rescale(view.network_input, SCALE)
    rows, columns = small.shape[:2]
    padded = np.pad(small, ((SIDE_PX // 2, SIDE_PX // 2), (SIDE_PX // 2, SIDE_PX // 2), (0, 0)))
    part = padded[rows // 2 : rows // 2 + SIDE_PX, columns // 2 : columns // 2 + SIDE_PX]
    return np.asarray(part * circle(part.shape[:2], (SIDE_PX / 2, SIDE_PX / 2), SIDE_PX / 2)[..., None])


def outputs(view: View, models: Models) -> Array:
    return np.asarray(models[MODEL](middle_of(view))[0, 0])


def verdict(scores: Array, task: int, models: Models) -> Proliferative:
    threshold = models.thresholds(MODEL).get(THRESHOLD, REVIEW_FROM)
    return Proliferative(score=round(float(scores[task]), 4), threshold=threshold)
