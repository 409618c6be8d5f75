"""From the lesion network's maps to the masks that are drawn."""

from collections.abc import Iterator

import numpy as np

from pipelines.fundus.view import View
from pipelines.regions import grow
from pipelines.runner import Models
from pipelines.types import (
    COTTON_WOOL_SPOT,
    HARD_EXUDATE,
    MICROANEURYSM,
    PHOTOGRAPH_LESIONS,
    Array,
    Lesions,
    Mask,
    Structure,
)

MODEL = "fundus_lesions"
DISC_MARGIN_PX = 6
COARSEST_FOR_MICROANEURYSMS = 2.0  # view pixels to a source pixel: about 23 um
NOT_ASSESSED = ("drusen", "new vessels", "IRMA", "venous beading", "tears", "detachment")


def lesion_maps(view: View, disc: Mask, models: Models) -> dict[Structure, Array]:
    """A map of the view for each class that the image is fine enough to show."""
    output = models[MODEL].tiled(view.contrast, view.field)
    maps = {lesion: output[..., index] for index, lesion in enumerate(PHOTOGRAPH_LESIONS)}
    on_disc = grow(disc, DISC_MARGIN_PX)
    for bright in (HARD_EXUDATE, COTTON_WOOL_SPOT):
        maps[bright][on_disc] = 0
    if view.scale > COARSEST_FOR_MICROANEURYSMS:
        del maps[MICROANEURYSM]
    return maps


def not_assessed(lesions: dict[Structure, Lesions]) -> tuple[str, ...]:
    return NOT_ASSESSED if MICROANEURYSM in lesions else ("microaneurysms (too few pixels)", *NOT_ASSESSED)


def evidence_px(lesion_map: Array) -> float:
    """The area that the network is sure of: a few clear lesions outweigh many faint ones."""
    return float(np.sum(lesion_map[lesion_map > 0.5] ** 8))


def draw(view: View, maps: dict[Structure, Array], thresholds: dict[str, float]) -> Iterator[tuple[Structure, Lesions]]:
    """A class is drawn only where the image as a whole shows more of it than healthy eyes do."""
    for lesion, lesion_map in maps.items():
        evidence = evidence_px(lesion_map)
        score = evidence / (evidence + thresholds[f"{lesion.key}_evidence_px"])
        mask = (view.to_source(lesion_map) > thresholds[lesion.key]) & (score >= 0.5)
        yield lesion, Lesions(mask[None], score)
