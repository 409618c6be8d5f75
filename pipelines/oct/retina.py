"""The retina band, from the inner limiting membrane (ILM) to Bruch's membrane, and the surfaces inside it."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from pipelines.network import STRIDE_PX, Network
from pipelines.oct.b_scan import BScan, Layers, normalise, respace, wedges_of
from pipelines.regions import around, label
from pipelines.resampling import resize
from pipelines.runner import Models
from pipelines.types import Array, Mask, Spacing

MODEL = "oct_retina"
SPACING = Spacing(0.006, 0.024)
# The network's first four maps are of what lies between one of the first four `Layers` and Bruch's membrane.
BAND, INNER_SEGMENTS, NERVE_HEAD = 0, 2, 4
MARGIN_PX = 8  # or the band would taper at the sides
BRIGHT = 0.5  # of the brightest layer
ABOVE_PX, BELOW_PX, CLEAR_PX = 64, 32, 24  # context around what is bright, and the least that the retina needs
LEAST_SPAN = 0.95  # of the width
SMOOTHING_MM = 0.1
SMALLEST_PIECE = 0.25  # of the largest
THINNEST_NERVE_HEAD_MM = 0.1
EDGE_MM = 0.008  # a surface this near the image's edge may lie beyond it


def segment(pixels: Array, spacing: Spacing, models: Models, cropped: bool = False) -> BScan:
    """`cropped` is quicker, and moves the surfaces by about 0.01 px."""
    wedges = wedges_of(pixels)
    image = normalise(pixels, wedges)
    wider = np.pad(respace(image, spacing, SPACING), ((0, 0), (MARGIN_PX, MARGIN_PX)), "edge")
    coarse = (cropped_maps if cropped else whole_maps)(wider, models[MODEL])
    maps = [resize(own[:, MARGIN_PX:-MARGIN_PX], *image.shape) for own in coarse]
    disc = maps[NERVE_HEAD].sum(axis=0) * spacing.row_mm > THINNEST_NERVE_HEAD_MM
    layers = across_the_disc(layers_of(maps[:NERVE_HEAD], spacing), disc)
    return BScan(image, spacing, layers, disc, cut_off(layers, wedges, spacing) & ~disc)


def bright_rows(image: Array) -> slice:
    """With context, and on the network's own grid, so that its maps there are nearly the whole B-scan's."""
    bright = np.flatnonzero(cv2.blur(image, (9, 9)).max(axis=1) > BRIGHT)
    if not len(bright):
        return slice(0, len(image))
    first, last = max(bright[0] - ABOVE_PX, 0), bright[-1] + BELOW_PX
    return slice(first - first % STRIDE_PX, min(last + -last % STRIDE_PX, len(image)))


def whole_maps(image: Array, network: Network) -> Array:
    return network(image[..., None]).transpose(2, 0, 1)


def cropped_maps(image: Array, network: Network) -> Array:
    """Vitreous and sclera are skipped, if the bright rows hold a whole retina: not a caption, or part of a dim one."""
    rows = bright_rows(image)
    found = whole_maps(image[rows], network)
    maps = np.zeros((len(found), *image.shape), np.float32)
    maps[:, rows] = found
    needed, _ = around(maps.max(axis=0) > 0.5, CLEAR_PX)
    inside = rows.start <= needed.start and min(needed.stop, len(image)) <= rows.stop
    spans = np.mean(found[BAND].max(axis=0) > 0.5) >= LEAST_SPAN
    return maps if inside and spans else whole_maps(image, network)


def layers_of(maps: list[Array], spacing: Spacing) -> Layers:
    """In each column, the one run of rows that agrees best with each map, so that fluid leaves no hole."""
    # No run starts above the first row that a map votes for, or ends below the last.
    rows, _ = around(np.logical_or.reduce([own > 0.5 for own in maps]), 1)
    maps = [own[rows] for own in maps]
    (pieces, labels), retina = label(maps[BAND] > 0.5), maps[BAND]
    if pieces > 1:  # a detached vitreous face can pass for one
        areas = np.bincount(labels.ravel())
        retina = retina * ((areas >= SMALLEST_PIECE * areas[1:].max())[labels] | (labels == 0))
    # Columns first, since sums along rows of memory are several times quicker.
    votes = [cv2.transpose(own) - 0.5 for own in (retina, *maps[1:])]
    votes[INNER_SEGMENTS] = np.maximum(votes[INNER_SEGMENTS], -0.1)  # or deep fluid under them would outvote them
    totals = np.zeros((len(votes), retina.shape[1], len(retina) + 1), retina.dtype)
    for own, total in zip(votes, totals, strict=True):
        np.cumsum(own, axis=1, out=total[:, 1:])
    bruch = np.argmax(totals[BAND] - np.minimum.accumulate(totals[BAND], axis=1), axis=1)
    np.copyto(totals, np.inf, where=np.arange(len(retina) + 1) > bruch[:, None])
    tops = np.argmin(totals, axis=2)
    surfaces = smoothed(np.array([*tops, bruch]) + rows.start, bruch > tops[BAND], spacing)
    return Layers(*np.minimum(np.maximum.accumulate(surfaces), surfaces[-1]))


def smoothed(surfaces: Array, shown: Mask, spacing: Spacing) -> Array:
    """Along the B-scan. Columns with no retina stay empty, and do not pull at their neighbours."""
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
