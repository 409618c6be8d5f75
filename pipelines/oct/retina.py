"""The retina band, from the inner limiting membrane (ILM) to Bruch's membrane, and the surfaces inside it."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.geometry import Spacing
from pipelines.imaging.regions import around, label
from pipelines.imaging.resampling import resize
from pipelines.inference.models import Models
from pipelines.oct.b_scan import BScan, Layers, normalise, respace, wedges_of

MODEL = "oct_retina"
SPACING = Spacing(0.006, 0.024)
# The network's first four maps are of what lies between one of the first four `Layers` and Bruch's membrane.
BAND, INNER_SEGMENTS, NERVE_HEAD = 0, 2, 4
MARGIN_PX = 8  # Without it, the band would taper at the sides.
SMOOTHING_MM = 0.1
SMALLEST_PIECE = 0.25  # This is a share of the largest.
THINNEST_NERVE_HEAD_MM = 0.1
EDGE_MM = 0.008  # A surface this near the image's edge may lie beyond it.


def segment(pixels: Array, spacing: Spacing, models: Models) -> BScan:
    return segment_each([pixels], [spacing], models)[0]


def segment_each(frames: Sequence[Array], spacings: Sequence[Spacing], models: Models) -> list[BScan]:
    """The network takes them together, so that a GPU can run them as a batch."""
    wedges = list(map(wedges_of, frames))
    images = list(map(normalise, frames, wedges))
    outputs = models[MODEL].each(list(map(network_input, images, spacings)))
    return list(map(b_scan_of, images, spacings, wedges, outputs))


def network_input(image: Array, spacing: Spacing) -> Array:
    return np.pad(respace(image, spacing, SPACING), ((0, 0), (MARGIN_PX, MARGIN_PX)), "edge")[..., None]


def b_scan_of(image: Array, spacing: Spacing, wedges: Mask, output: Array) -> BScan:
    coarse = output[:, MARGIN_PX:-MARGIN_PX]
    maps = [resize(plane, *image.shape) for plane in np.ascontiguousarray(coarse.transpose(2, 0, 1))]
    disc = maps[NERVE_HEAD].sum(axis=0) * spacing.row_mm > THINNEST_NERVE_HEAD_MM
    layers = across_the_disc(layers_of(maps[:NERVE_HEAD], spacing), disc)
    return BScan(image, spacing, layers, disc, cut_off(layers, wedges, spacing) & ~disc)


def layers_of(maps: list[Array], spacing: Spacing) -> Layers:
    """Finds in each column the one run of rows that agrees best with each map, so that fluid leaves no hole."""
    # No run starts above the first row that a map votes for, or ends below the last.
    rows, _ = around(np.logical_or.reduce([plane > 0.5 for plane in maps]), 1)
    maps = [plane[rows] for plane in maps]
    (pieces, labels), retina = label(maps[BAND] > 0.5), maps[BAND]
    if pieces > 1:  # A detached vitreous face can pass for a piece of retina.
        areas = np.bincount(labels.ravel())
        retina = retina * ((areas >= SMALLEST_PIECE * areas[1:].max())[labels] | (labels == 0))
    # Columns first, since sums along rows of memory are several times quicker.
    votes = [cv2.transpose(plane) - 0.5 for plane in (retina, *maps[1:])]
    votes[INNER_SEGMENTS] = np.maximum(votes[INNER_SEGMENTS], -0.1)  # Otherwise deep fluid would outvote them.
    totals = np.zeros((len(votes), retina.shape[1], len(retina) + 1), retina.dtype)
    for vote, total in zip(votes, totals, strict=True):
        np.cumsum(vote, axis=1, out=total[:, 1:])
    bruch = np.argmax(totals[BAND] - np.minimum.accumulate(totals[BAND], axis=1), axis=1)
    np.copyto(totals, np.inf, where=np.arange(len(retina) + 1) > bruch[:, None])
    tops = np.argmin(totals, axis=2)
    surfaces = smoothed(np.array([*tops, bruch]) + rows.start, bruch > tops[BAND], spacing)
    return Layers(*np.minimum(np.maximum.accumulate(surfaces), surfaces[-1]))


def smoothed(surfaces: Array, shown: Mask, spacing: Spacing) -> Array:
    """Smooths the surfaces along the B-scan. Columns with no retina stay empty, and do not pull at their neighbours."""
    if not shown.any():
        return np.zeros(surfaces.shape)
    columns, width = np.arange(len(shown)), int(SMOOTHING_MM / spacing.column_mm) | 1
    bridged = [np.interp(columns, columns[shown], surface[shown]) for surface in surfaces]
    smooth = gaussian_filter1d(median_filter(bridged, (1, width), mode="nearest"), width / 4, mode="nearest")
    return np.asarray(np.where(median_filter(shown, width, mode="nearest"), smooth, smooth[-1]))


def across_the_disc(layers: Layers, disc: Mask) -> Layers:
    """Bruch's membrane ends at the disc, so the band ends at a straight line between its two ends."""
    if not (known := ~disc & (layers.bruch > layers.ilm)).any():
        return layers
    columns = np.arange(len(disc))
    bruch = np.where(disc, np.interp(columns, columns[known], layers.bruch[known]), layers.bruch)
    ilm = np.where(layers.bruch > layers.ilm, np.minimum(layers.ilm, bruch), bruch)
    return Layers(ilm, *(np.where(disc, bruch, surface) for surface in layers[1:]))


def cut_off(layers: Layers, wedges: Mask, spacing: Spacing) -> Mask:
    margin, columns = EDGE_MM / spacing.row_mm, np.arange(wedges.shape[1])
    outside = np.pad(wedges, ((1, 1), (0, 0)), constant_values=True)
    beyond = np.clip(np.rint([layers.ilm - margin, layers.bruch + margin + 1]), 0, len(outside) - 1).astype(int)
    return np.asarray(outside[beyond, columns].any(axis=0) & (layers.bruch > layers.ilm))
