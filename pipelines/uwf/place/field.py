"""The gradable retina of a wide-field image: without lids, lashes, the device's frame, captions, shadow and glare."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import grow, largest_filled, shrink, touching
from pipelines.imaging.resampling import resize
from pipelines.inference.models import Models
from pipelines.model.scan import RETAKE, Ungradable
from pipelines.photograph.view import brightest

MODEL = "uwf_field"
THUMBNAIL = (192, 224)
FIELD, DISC, FOVEA = range(3)
LEAST_SHARE = 0.2
WHITE, UNDER_WHITE = 230, 130
AROUND_LETTERS = 0.006  # This is a share of the image's width.
DARKEST, BRIGHTEST = 14, 250  # These are levels out of 255.
LARGEST_LESION_PX = 9  # This is a radius in the thumbnail. A haemorrhage is black, and a plaque burnt out.


def thumbnail(rgb: Array) -> Array:
    return resize(rgb, *THUMBNAIL)[..., :2].astype(np.float32)


def normalise(red_green: Array) -> Array:
    """Compares each channel with the middle of the image, which is retina whatever the device's gains."""
    rows, columns = red_green.shape[:2]
    middle = np.median(red_green[rows // 4 : -rows // 4, columns // 4 : -columns // 4], axis=(0, 1))
    return np.asarray(1.5 * np.log((red_green + 10) / (middle + 10)), np.float32)


def layout(small: Array, models: Models) -> Array:
    """Gives maps of the field, the disc and the fovea."""
    return models[MODEL](normalise(small))


def find_field(rgb: Array, small: Array, retina: Array) -> Mask:
    """Outlines the field in the source, from the thumbnail and its map of the field."""
    outline = largest_filled(retina > 0.5)
    retina = np.maximum(retina * grow(outline, 2), shrink(outline, 1))
    unexposed = (small.max(axis=2) < DARKEST) | (small[..., 1] > BRIGHTEST)
    retina[touching(unexposed, shrink(unexposed, LARGEST_LESION_PX) | ~outline)] = 0
    field = resize(retina, *rgb.shape[:2]) > 0.5
    if share_of(field, rgb) <= LEAST_SHARE:
        raise Ungradable(
            f"Too little retina shows. Hold the lids open and check the exposure. {RETAKE}", ("small field",)
        )
    return np.asarray(field)


def share_of(field: Mask, rgb: Array) -> float:
    """Gives the field's share of the picture, without the black that an export adds around it."""
    step = max(field.shape) // 500 + 1
    _, _, width, height = cv2.boundingRect((brightest(rgb[::step, ::step]) >= DARKEST).astype(np.uint8))
    return float(np.count_nonzero(field) / max(width * height * step**2, field.size / 4))


def lettering(rgb: Array) -> Mask:
    """Finds white text on the retina, which the thumbnail is too small to show. Nothing in an eye has such an edge."""
    least = np.minimum(np.minimum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])
    edges = (least >= WHITE) & (cv2.erode(least, np.ones((5, 5), np.uint8)) < UNDER_WHITE)
    return grow(edges, AROUND_LETTERS * max(least.shape))
