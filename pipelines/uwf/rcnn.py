"""Wang et al.'s lesions: Faster R-CNN on tiles, and the vessel rule between haemorrhage and microaneurysm."""

from typing import NamedTuple

import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import depth_in
from pipelines.inference.models import Models
from pipelines.inference.tiles import tiles_over
from pipelines.model.structures import HEMORRHAGE, MICROANEURYSM, OUTLINED_LESIONS, Structure
from pipelines.photograph.view import View
from pipelines.uwf.boxes import lesion_in
from pipelines.uwf.place import scale

MODEL = "uwf_rcnn"
TILE_PX, OVERLAP_PX = 512, 64
NEAR_IS_MICROANEURYSM = "near_is_microaneurysm"  # It is stored beside the thresholds as 1 or 0.
NEAR_PX = 20 * scale.pixel_of_field_mm(200, (2048, 2600)) / scale.PIXEL_MM  # Wang et al.
LARGEST_DOT_PX = 0.2 / scale.PIXEL_MM  # A larger red lesion is no microaneurysm, wherever it lies.
RED = (HEMORRHAGE, MICROANEURYSM)


class Detection(NamedTuple):
    lesion: Structure
    score: float
    part: tuple[slice, slice]  # These are rows and columns of the view.
    mask: Mask  # It covers that part alone.


def detect(view: View, models: Models) -> list[Detection]:
    found = []
    for tile in tiles_over(view.field, TILE_PX, overlap_px=OVERLAP_PX):
        (top, left), (rows, columns) = (span.start for span in tile.seen), view.field[tile.seen].shape
        padded = np.pad(view.network_input[tile.seen], ((0, TILE_PX - rows), (0, TILE_PX - columns), (0, 0)))
        for *corners, score, index in models[MODEL].boxes(padded):
            x0, y0, x1, y1 = np.add(np.rint(corners).astype(int), (left, top, left, top))
            part, lesion = (slice(y0, y1), slice(x0, x1)), OUTLINED_LESIONS[int(index)]
            if view.field[part].any():
                evidence = float(np.sqrt(score))  # The root lifts the faintest box above the level of an outline.
                found.append(Detection(lesion, evidence, part, lesion_in(view.rgb[part][..., 1], lesion)))
    return found


def by_vessel_rule(found: list[Detection], vessels: Mask, near: Structure) -> list[Detection]:
    """A red dot near a vessel is of the class `near`, and one further off is of the other."""
    distances_px = depth_in(~vessels)
    (far,) = set(RED) - {near}
    return [
        box._replace(lesion=near if distances_px[box.part][box.mask].min() <= NEAR_PX else far)
        if box.lesion in RED and np.count_nonzero(box.mask) <= np.pi * LARGEST_DOT_PX**2 / 4
        else box
        for box in found
    ]


def maps_of(found: list[Detection], field: Mask) -> dict[Structure, Array]:
    """Draws each lesion's mask at its score.

    Where boxes share a lesion, as on a seam, it is one region of one class.
    """
    maps = {lesion: np.zeros(field.shape, np.float32) for lesion in OUTLINED_LESIONS}
    for box in sorted(found, key=lambda box: -box.score):
        mask = box.mask & field[box.part]
        if not any(drawn[box.part][mask].any() for lesion, drawn in maps.items() if lesion is not box.lesion):
            part = maps[box.lesion][box.part]
            part[mask] = np.maximum(part[mask], box.score)
    return maps
