"""Two visits made of one outlined photograph, with real lesions painted in and out between them."""

from typing import NamedTuple

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import grow, label, touching
from pipelines.lab.data.datasets import Sample
from pipelines.lab.evaluation.followup.retakes import gaze, inside_rim, moved, moved_mask, retaken_photograph

HALO_PX = 4  # A lesion fades out beyond its outline.
PAINTED_SHARE = 1 / 3
SHIFT = 0.06  # Each visit shifts by up to this share of the width.


class Take(NamedTuple):
    pixels: Array
    labels: Array  # the true lesions, numbered as in the data set
    places: Array  # the x and y in the source of each pixel
    known: Mask  # This part shows the source's retina.
    unshared: Mask  # The other visit lacks these lesions and their halos. The mask is of the source.


def some_of(groups: Mask, rng: np.random.Generator, share: float) -> Mask:
    count, numbers = label(groups)
    return np.asarray((rng.random(count + 1) < share)[numbers] & groups)


def visits_of(sample: Sample, rng: np.random.Generator, share: float = PAINTED_SHARE) -> tuple[Take, Take]:
    """Lesions whose halos touch come and go together. Either visit may be the painted one."""
    rgb, labels = sample.photograph(), sample.read("label")
    groups, field = grow(labels > 0, HALO_PX), inside_rim(rgb)
    healed = cv2.inpaint(rgb, groups.astype(np.uint8), 3, cv2.INPAINT_NS)
    out = some_of(groups, rng, share)

    offset = tuple(rng.integers(30, 120, 2) * rng.choice((-1, 1), 2))
    copies, copied_labels, tint = (
        np.roll(image, offset, (0, 1)) for image in (some_of(groups, rng, share), labels, (rgb + 1.0) / (healed + 1.0))
    )
    added = copies & ~touching(copies, grow(groups | ~field | (sample.read("disc") > 0), 2))
    painted = np.where(out[..., None], healed, np.where(added[..., None], np.minimum(rgb * tint, 255).round(), rgb))

    def take(pixels: Array, labels: Array, unshared: Mask) -> Take:
        places = gaze(rng, rgb.shape, SHIFT)
        known = moved_mask(field, places) & field
        return Take(retaken_photograph(pixels, places, rng), moved(labels, places) * known, places, known, unshared)

    first = take(rgb, labels, out)
    second = take(painted.astype(np.uint8), np.where(added, copied_labels, labels * ~out), added)
    return (first, second) if rng.random() < 0.5 else (second, first)
