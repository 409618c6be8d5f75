"""Which of one picture's lesions the other picture has too."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from pipelines.followup.picture import Picture
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import grow, label
from pipelines.model.structures import BRIGHT_LESIONS, Structure

Box = tuple[slice, ...]

LEAST_SHARED = 0.5  # This is a share of a lesion's area.
SAME_PLACE_PX = 2
RING_PX = (2.5, 6)  # A lesion's surround lies between these distances from it.
MARGIN_PX, NOISE_MARGIN_PX = 8, 40
SPECK_PX = 6
KEPT = 0.6  # A lesion that is still there keeps this share of its contrast.
BESIDE_PX, KEPT_BESIDE = 3, 0.8  # Swelling moves a lesion against the vessels.
ABSENT_FROM, PRESENT_FROM = 2.5, 1.5  # These are multiples of the noise.
MOST_NOISE = 0.02  # This is in log brightness. Without a limit, a large lesion would be its own noise.


class Other(Enum):
    """What the other picture has in a lesion's place."""

    DRAWS = auto()
    SHOWS = auto()  # It shows in its pixels, though the network did not draw it.
    LACKS = auto()
    UNCLEAR = auto()


class Region(NamedTuple):
    other: Other
    x: float
    y: float
    radius_px: float


def regions_of(lesion: Structure, picture: Picture, other: Picture, shared: Mask) -> Iterator[Region]:
    _, labels = label(picture.lesions[lesion])
    for number, spans in enumerate(ndimage.find_objects(labels), 1):
        box = widened(spans, MARGIN_PX)
        region = labels[box] == number
        if shared[box][region].mean() >= LEAST_SHARED:
            is_redrawn = is_drawn(lesion, region, box, other)
            seen = Other.DRAWS if is_redrawn else by_pixels(lesion, region, box, picture, other)
            (x, y), radius_px = cv2.minEnclosingCircle(cv2.findNonZero(region.astype(np.uint8)))
            yield Region(seen, x + box[1].start, y + box[0].start, radius_px + 0.5)


def widened(box: Box, margin_px: int) -> Box:
    return tuple(slice(max(span.start - margin_px, 0), span.stop + margin_px) for span in box)


def is_drawn(lesion: Structure, region: Mask, box: Box, other: Picture) -> bool:
    """Any contact with its own class counts, so lesions may merge, split and grow."""
    if (grow(region, SAME_PLACE_PX) & other.lesions[lesion][box]).any():
        return True
    # A network may call one dot a microaneurysm today and a haemorrhage tomorrow.
    alike = (mask for kind, mask in other.lesions.items() if (kind in BRIGHT_LESIONS) == (lesion in BRIGHT_LESIONS))
    return any(grow(mask[box], SAME_PLACE_PX)[region].mean() > 0.5 for mask in alike if mask[box].any())


def by_pixels(lesion: Structure, region: Mask, box: Box, picture: Picture, other: Picture) -> Other:
    """Compares a lesion's contrast in the two pictures, against how much that measure differs between them nearby."""
    core = grow(region, 1) if region.sum() < SPECK_PX else region
    ring = grow(region, RING_PX[1]) & ~grow(region, RING_PX[0]) & picture.field[box] & other.field[box]
    plain = ring & ~picture.any_lesion[box] & ~other.any_lesion[box]
    ring = plain if plain.sum() >= SPECK_PX else ring
    if not ring.any():
        return Other.UNCLEAR
    weights = ((core / core.sum() - ring / ring.sum()) * (1 if lesion in BRIGHT_LESIONS else -1)).astype(np.float32)
    here, there = (float(np.sum(weights * either.shade[box])) for either in (picture, other))
    nearby = widened(box, NOISE_MARGIN_PX - MARGIN_PX)
    noise = noise_in(picture.shade[nearby] - other.shade[nearby], weights)
    if there < KEPT * here:
        is_absent = here - there > ABSENT_FROM * noise and most_beside(other.shade[box], weights) < KEPT_BESIDE * here
        return Other.LACKS if is_absent else Other.UNCLEAR
    return Other.SHOWS if there > PRESENT_FROM * noise else Other.UNCLEAR


def most_beside(shade: Array, weights: Array) -> float:
    """Finds the highest contrast within a few pixels of the place."""
    return float(cv2.matchTemplate(np.pad(shade, BESIDE_PX, "edge"), weights, cv2.TM_CCORR).max())


def noise_in(difference: Array, weights: Array) -> float:
    """Estimates the noise as a standard deviation, by way of the median."""
    return min(1.48 * float(np.median(np.abs(cv2.matchTemplate(difference, weights, cv2.TM_CCORR)))), MOST_NOISE)
