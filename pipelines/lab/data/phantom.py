"""A generated macula of known shape. No model has learned from it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.geometry import Line, Spacing
from pipelines.imaging.resampling import resize

# Thickness in mm and brightness, from the ILM to the choroid.
LAYERS = [(0.03, 185), (0.04, 100), (0.038, 130), (0.034, 65), (0.028, 115)]
LAYERS += [(0.065, 50), (0.008, 100), (0.016, 60), (0.014, 205), (0.014, 105), (0.032, 220), (0.06, 115), (0.16, 70)]
OUTER_NUCLEAR, CHOROID = 5, 11  # These are their places in that list.
SHAPE, SPACING = (496, 512), Spacing(0.0039, 0.0117)
B_SCAN_DISTANCE_MM = 0.24


def raster(b_scans: int, angle_deg: float = 0, upward: bool = False) -> tuple[Line, ...]:
    """Lays out lines centred on 0, 0. At 0 degrees, columns run to the patient's left, and B-scans downward."""
    x, y = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    step, across = np.array([x, y]) * SPACING.column_mm, np.array([-y, x]) * B_SCAN_DISTANCE_MM * (-1 if upward else 1)
    starts = (np.arange(b_scans) - (b_scans - 1) / 2)[:, None] * across - (SHAPE[1] - 1) / 2 * step
    return tuple(Line(tuple(start), tuple(step.tolist())) for start in starts.tolist())


class Phantom(NamedTuple):
    """Places are x and y in mm, as for a `Line`."""

    fovea: tuple[float, float] = (0, 0)
    pit: float = 0.85  # This share of the inner layers is missing there.
    swelling_mm: float = 0
    swelling: tuple[float, float] = (0, 0)
    foci: Sequence[tuple[float, float, float]] = ()  # The third number is the share of the retina above the focus.

    def surfaces_mm(self, x: Array, y: Array) -> Array:
        """The depth of each layer's top, and of the last one's bottom."""

        def bell(centre: tuple[float, float], spread_mm2: float) -> Array:
            return np.asarray(np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / spread_mm2))

        layers = np.array([np.full(x.shape, mm) for mm, _ in LAYERS])
        layers[:OUTER_NUCLEAR] *= 1 - self.pit * bell(self.fovea, 0.3)
        layers[OUTER_NUCLEAR] += self.swelling_mm * bell(self.swelling, 1.5)
        surfaces = np.cumsum([np.zeros(x.shape), *layers], axis=0)
        return np.asarray(surfaces - surfaces[CHOROID] + 1.07 - 0.012 * x**2 + 0.015 * x)

    def thickness_mm(self, x: Array, y: Array) -> Array:
        surfaces = self.surfaces_mm(x, y)
        return np.asarray(surfaces[CHOROID] - surfaces[0])

    def b_scans(self, lines: Sequence[Line]) -> Array:
        rng = np.random.default_rng(0)
        return np.array([self.b_scan(line, rng) for line in lines])

    def b_scan(self, line: Line, rng: np.random.Generator) -> Array:
        x, y = (line.start_mm + np.arange(SHAPE[1])[:, None] * line.step_mm).T
        surfaces = self.surfaces_mm(x, y) / SPACING.row_mm
        layer = (np.arange(SHAPE[0])[:, None] >= surfaces[:, None]).sum(axis=0)
        image = np.array([18, *(brightness for _, brightness in LAYERS), 24], np.float32)[layer]
        vessels = cv2.resize(rng.standard_normal((57, 58), np.float32), SHAPE[::-1], interpolation=cv2.INTER_CUBIC)
        image *= 1 + 0.25 * (layer > CHOROID) * (layer <= len(LAYERS)) * vessels
        for focus_x, focus_y, share in self.foci:
            if (distances := np.hypot(x - focus_x, y - focus_y)).min() < 0.02:
                column = int(distances.argmin())
                row = round(np.interp(share, (0, 1), surfaces[[0, CHOROID], column]))
                cv2.ellipse(image, (column, row), (1, 3), 0, 0, 360, 235, cv2.FILLED)
        speckle = resize(rng.gamma(60, 1 / 60, (SHAPE[0] * 2 // 3, SHAPE[1])).astype(np.float32), *SHAPE)
        return np.asarray(np.clip(cv2.GaussianBlur(image, (0, 0), 0.7, sigmaY=1.3) * speckle, 0, 255), np.uint8)
