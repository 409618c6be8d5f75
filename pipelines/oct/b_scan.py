"""A B-scan as the methods see it: one range of brightness, its layers, and a spacing of their choice."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.geometry import Spacing
from pipelines.imaging.percentiles import percentile
from pipelines.imaging.regions import grow, touching
from pipelines.imaging.resampling import resize

USUAL_DEPTH_MM, USUAL_WIDTH_MM = 2.0, 6.0


class Layers(NamedTuple):
    """The first row below each surface, for each column. Where no retina shows, they all coincide."""

    ilm: Array
    outer_nuclear: Array  # The outer retina starts here.
    inner_segments: Array  # This is their ellipsoid zone.
    rpe: Array
    bruch: Array

    def band(self, rows: int) -> Mask:
        depth = np.arange(rows, dtype=np.int32)[:, None]
        above, below = np.floor(self.ilm - 0.5).astype(np.int32), np.ceil(self.bruch - 0.5).astype(np.int32)
        return np.asarray((depth > above) & (depth < below))


@dataclass(frozen=True)
class BScan:
    image: Array  # It is normalised.
    spacing: Spacing
    layers: Layers
    disc: Mask  # These columns lie in the optic disc.
    cut_off: Mask  # In these columns the retina leaves the image.

    @cached_property
    def band(self) -> Mask:
        return self.layers.band(len(self.image)) & ~self.cut_off

    @cached_property
    def thickness_mm(self) -> Array:
        """The thickness of the band in each column."""
        return np.asarray(self.band.sum(axis=0) * self.spacing.row_mm)

    def at(self, spacing: Spacing) -> "BScan":
        image = respace(self.image, self.spacing, spacing)
        (rows, columns), (old_rows, old_columns) = image.shape, self.image.shape
        nearest = ((np.arange(columns) + 0.5) * old_columns / columns).astype(int)
        layers = Layers(*(surface[nearest] * rows / old_rows for surface in self.layers))
        return BScan(image, spacing, layers, self.disc[nearest], self.cut_off[nearest])


def usual_spacing(rows: int, columns: int) -> Spacing:
    """Assumes a spacing for the networks' scale, where a file states none. It is never reported."""
    return Spacing(USUAL_DEPTH_MM / rows, USUAL_WIDTH_MM / columns)


def wedges_of(pixels: Array) -> Mask:
    """Finds the white that registration leaves at the top and bottom."""
    border = np.ones(pixels.shape, bool)
    border[1:-1] = False
    white = pixels >= 248
    return grow(touching(white, border), 3) if (white & border).any() else np.zeros(pixels.shape, bool)


def normalise(pixels: Array, wedges: Mask) -> Array:
    """Scales a B-scan so that the vitreous is near 0 and the brightest layer near 1."""
    if wedges.all():
        return np.zeros(pixels.shape, np.float32)
    levels = cv2.blur(pixels, (5, 5))[~wedges].astype(np.float32)
    dark, bright = percentile(levels, 20), percentile(levels, 99.5)
    # The floor keeps the noise of a blink from being stretched into a signal.
    scaled = (pixels.astype(np.float32) - dark) / max(bright - dark, 40)
    scaled[wedges] = 0
    return np.asarray(np.clip(scaled, -0.2, 2, out=scaled))


def respace(image: Array, spacing: Spacing, wanted: Spacing) -> Array:
    rows = max(1, round(image.shape[0] * spacing.row_mm / wanted.row_mm))
    columns = max(1, round(image.shape[1] * spacing.column_mm / wanted.column_mm))
    return resize(image.astype(np.float32, copy=False), rows, columns)
