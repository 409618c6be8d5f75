"""Which part of the retina a volume covers, where its result names no fovea."""

import math
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from pipelines.imaging.geometry import Line
from pipelines.inference.models import Models
from pipelines.model.scan import Scan
from pipelines.oct import retina
from pipelines.oct.pipeline import spacing_of
from pipelines.oct.raster import Raster

MIDDLE = 0.2, 0.8  # These are shares of a scan, along and across it. A macular scan may hold the disc at its edge.
SAMPLED_B_SCANS = 7  # In a scan of 6 mm, two or three of them cross a disc.
NARROWEST_DISC_MM = 0.5


class Place(StrEnum):
    MACULA = "the macula"
    DISC = "the optic disc"
    ELSEWHERE = "retina in which no fovea or optic disc was found"
    UNKNOWN = "an unknown part of the retina"  # Its B-scans make no map, so no fovea was looked for.


def place_without_fovea(scan: Scan, models: Models) -> Place:
    if is_of_the_disc(scan, models):
        return Place.DISC
    return Place.ELSEWHERE if scan.geometry and Raster.of(scan.lines, scan.shape[2]) else Place.UNKNOWN


def is_of_the_disc(scan: Scan, models: Models) -> bool:
    """The pixels alone decide, since a device may describe every volume alike."""
    frames, _, columns = scan.shape
    middle = slice(*(round(share * columns) for share in MIDDLE))

    def crosses_the_disc(index: int) -> bool:
        b_scan = retina.segment(scan.pixels[index], spacing_of(scan, index), models)
        return bool(b_scan.disc[middle].sum() * b_scan.spacing.column_mm >= NARROWEST_DISC_MM)

    sampled = set((np.linspace(*MIDDLE, SAMPLED_B_SCANS) * frames).astype(int).tolist())
    return any(map(crosses_the_disc, sampled))


def sweep_mm(lines: Sequence[Line]) -> float | None:
    """The distance from the first B-scan to the last, or None where their places are not stated."""
    return math.dist(lines[0].start_mm, lines[-1].start_mm) if len(lines) > 1 else None
