"""Vessels and the optic disc."""

from typing import NamedTuple

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import Regions, at_least, circle, depth_in, grow, largest_filled
from pipelines.imaging.resampling import rescale, resize
from pipelines.inference.network import Network
from pipelines.model.structures import OPTIC_DISC, VESSELS, Structure
from pipelines.photograph.view import View

MODEL = "fundus_anatomy"
SCALE = 0.5  # This is relative to the view.
LEAST_WIDTH_PX = 640  # This makes a narrow field shrink less.
SMALLEST_DISC_PX = 6000  # An average disc has 25,000 pixels in the view.
LEAST_DISC_VESSEL_SHARE = 0.05
MOST_OVAL = 1.3  # The disc ends within this many times the radius of the largest circle in it.
NEAR_PX = 110  # This is about 1.2 mm.
SMALLEST_VESSEL_PX = 400  # In the view, noise gives specks, and a retina gives branches.


class Anatomy(NamedTuple):
    """The vessels and the disc, as images of the view."""

    vessel_map: Array
    vessels: Mask
    disc: Mask
    readable: float  # This is the share of the aperture that is lit and near a vessel.

    def vessels_in_source(self, view: View) -> Mask:
        return view.in_source(self.vessel_map * grow(self.vessels, 2), lambda values: values > 0.5)[None]

    def in_source(self, view: View) -> dict[Structure, Mask]:
        disc = view.in_source(self.disc, lambda values: values >= 0.5)
        return {VESSELS: self.vessels_in_source(view), OPTIC_DISC: disc[None]}


def reduced(image: Array, fineness: float = 1.0) -> Array:
    factor = max(SCALE / fineness, LEAST_WIDTH_PX / max(image.shape[:2]))
    image = image.astype(np.float32, copy=False)
    return image if factor == 1 else rescale(image, factor)


def find_anatomy(view: View, network: Network) -> Anatomy:
    fineness = view.fineness
    maps = network.tiled(reduced(view.network_input, fineness), reduced(view.field, fineness) > 0.5)
    vessel_map, disc_map = (resize(maps[..., index], *view.field.shape) for index in range(2))
    vessels = at_least(SMALLEST_VESSEL_PX * fineness**2, vessel_map > 0.5)
    readable = view.lit * float(grow(vessels, NEAR_PX * fineness)[view.field].mean())
    disc = true_disc(disc_map > 0.5, vessels, SMALLEST_DISC_PX * fineness**2)
    return Anatomy(vessel_map, vessels, rounded(disc, view.field), readable)


def true_disc(candidates: Mask, vessels: Mask, smallest_px: float = SMALLEST_DISC_PX) -> Mask:
    """Picks the candidate with most vessels in it. A plaque of exudate can look like a disc, and must not be erased."""
    regions = Regions(candidates)
    areas, veined = regions.areas(), np.bincount(regions.numbers, vessels.flat[regions.pixels])
    veined[(areas < smallest_px) | (veined < LEAST_DISC_VESSEL_SHARE * areas)] = 0
    return largest_filled(regions.only((veined > 0) & (veined == veined.max(initial=0))))


def rounded(disc: Mask, field: Mask) -> Mask:
    """Trims off the atrophy or exudate that hangs on a disc."""
    depth = depth_in(disc | ~field) * disc
    _, radius_px, _, (x, y) = cv2.minMaxLoc(depth)
    return disc & circle(disc.shape, (y, x), MOST_OVAL * radius_px)
