"""Which of one picture's lesions the other picture has too."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from pipelines.followup.picture import Picture
from pipelines.regions import grow, label
from pipelines.types import BRIGHT_LESIONS, Array, Mask, Structure

SAME_PLACE_PX = 2
RING_PX = (1.5, 5)  # a lesion's surround lies between these distances from it
MARGIN_PX = 8
LEAST_SHARED = 0.5  # of a lesion's area
LEAST_KEPT_CONTRAST = 0.45
SLACK_PX = 1


class Region(NamedTuple):
    x: float
    y: float
    radius_px: float
    drawn_in_both: bool
    shows_in_both: bool


def regions_of(lesion: Structure, own: Picture, other: Picture, shared: Mask) -> Iterator[Region]:
    """Any contact with its own class counts, so lesions may merge, split and grow."""
    _, labels = label(own.lesions[lesion])
    is_bright = lesion in BRIGHT_LESIONS
    alike = [mask for kind, mask in other.lesions.items() if (kind in BRIGHT_LESIONS) == is_bright]
    for number, spans in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(max(span.start - MARGIN_PX, 0), span.stop + MARGIN_PX) for span in spans)
        region = labels[box] == number
        if shared[box][region].mean() < LEAST_SHARED:
            continue
        touches = (grow(region, SAME_PLACE_PX) & other.lesions[lesion][box]).any()
        # A network may call one dot a microaneurysm today and a haemorrhage tomorrow.
        renamed = any(grow(mask[box], SAME_PLACE_PX)[region].mean() > 0.5 for mask in alike if mask[box].any())
        drawn = bool(touches or renamed)
        shows = drawn or kept_contrast(region, own.contrast[box], other.contrast[box], is_bright) > LEAST_KEPT_CONTRAST
        (x, y), radius_px = cv2.minEnclosingCircle(np.argwhere(region)[:, ::-1].astype(np.float32))
        yield Region(x + box[1].start, y + box[0].start, radius_px + 0.5, drawn, shows)


def kept_contrast(region: Mask, own: Array, other: Array, is_bright: bool) -> float:
    """How much of a lesion's contrast with its surround the other picture has in the same place."""
    ring = grow(region, RING_PX[1]) & ~grow(region, RING_PX[0])

    def contrast(image: Array) -> float:
        return float(image[region].mean() - np.median(image[ring])) * (1 if is_bright else -1)

    steps = range(-SLACK_PX, SLACK_PX + 1)
    return max(contrast(np.roll(other, (down, across), (0, 1))) for down in steps for across in steps) / max(
        contrast(own), 1e-3
    )
