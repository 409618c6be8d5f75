"""The readable retina of a wide-field image, without lids, lashes, the device's frame and captions."""

import numpy as np

from pipelines.regions import largest_filled
from pipelines.resampling import resize
from pipelines.runner import Models
from pipelines.types import RETAKE, Array, Mask, Ungradable

MODEL = "uwf_field"
THUMBNAIL = (192, 224)
LEAST_SHARE = 0.15  # of the image


def thumbnail(rgb: Array) -> Array:
    return resize(rgb[..., :2], *THUMBNAIL).astype(np.float32)


def normalise(red_green: Array) -> Array:
    """Each channel against the middle of the image, which is retina whatever the device's gains."""
    rows, columns = red_green.shape[:2]
    middle = np.median(red_green[rows // 4 : -rows // 4, columns // 4 : -columns // 4], axis=(0, 1))
    return np.asarray(1.5 * np.log((red_green + 10) / (middle + 10)), np.float32)


def find_field(rgb: Array, models: Models) -> Mask:
    retina = models[MODEL](normalise(thumbnail(rgb)))[..., 0]
    field = largest_filled(resize(retina, *rgb.shape[:2]) > 0.5)
    if field.mean() < LEAST_SHARE:
        raise Ungradable(f"Too little retina shows. Hold the lids open and check the exposure. {RETAKE}")
    return field
