"""The default method: a small U-Net over the whole band, which is told where the layers are."""

from collections.abc import Sequence

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.inference.models import Models
from pipelines.oct.b_scan import BScan

MODELS = ("oct_foci",)
CONTEXT_MM = 0.1  # The network sees so much above and below the band.
DEPTH_UNIT_MM = 0.2


def network_input(b_scan: BScan, rows: slice = slice(None)) -> Array:
    """Stacks the image with each pixel's depth below the ILM, below the outer plexiform layer, and above the RPE."""
    at, layers = np.arange(len(b_scan.image))[rows, None] + 0.5, b_scan.layers
    depths = (at - layers.ilm, 2.5), (at - layers.outer_nuclear, 0.5), (layers.rpe - at, 2.5)
    scaled = (np.clip(depth * b_scan.spacing.row_mm / DEPTH_UNIT_MM, -0.5, most) for depth, most in depths)
    return np.stack([b_scan.image[rows], *scaled], dtype=np.float32).transpose(1, 2, 0)


def rows_around_band(b_scan: BScan) -> slice:
    depths = np.flatnonzero(b_scan.band.any(axis=1))
    context = round(CONTEXT_MM / b_scan.spacing.row_mm)
    return slice(max(depths[0] - context, 0), depths[-1] + context)


def foci_maps(b_scans: Sequence[BScan], models: Models) -> list[Array]:
    crops = list(map(rows_around_band, b_scans))
    outputs = models[MODELS[0]].each(list(map(network_input, b_scans, crops)))
    maps = [np.zeros(b_scan.image.shape, np.float32) for b_scan in b_scans]
    for found, rows, output in zip(maps, crops, outputs, strict=True):
        found[rows] = output.mean(axis=2)  # This averages a strict and a liberal reader.
    return maps
