"""From values along parallel B-scans to a map of the fundus."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline

from pipelines.imaging.arrays import Array
from pipelines.imaging.geometry import Line
from pipelines.oct.grid import MAP_PIXEL_MM

WIDEST_GAP_MM = 0.55  # A map bridges this much between B-scans, as where one is left out.
LARGEST_MM = 30


@dataclass(frozen=True)
class Raster:
    places_mm: Array  # B-scans, columns, x and y; from the centre of the map's top left pixel

    @classmethod
    def of(cls, lines: Sequence[Line], columns: int) -> "Raster | None":
        """Gives None unless the lines are parallel, side by side, and close enough to make a map."""
        if len(lines) < 3:
            return None
        starts, steps = np.array(lines).transpose(1, 0, 2)
        places = starts[:, None] + np.arange(columns)[:, None] * steps[:, None]
        raster = cls(places - places.min(axis=(0, 1)))
        parallel = np.ptp(raster.across_mm, axis=1).max() < 0.05
        gaps = np.diff(np.sort(raster.across_mm.mean(axis=1)))
        dense = gaps.min() > 0.001 and np.median(gaps) <= WIDEST_GAP_MM
        return raster if parallel and dense and raster.places_mm.max() < LARGEST_MM else None

    @property
    def axes(self) -> Array:
        """Unit vectors along the B-scans and across them."""
        x, y = along = self.places_mm[0, -1] - self.places_mm[0, 0]
        return np.asarray(np.array([along, (-y, x)]) / np.hypot(x, y))

    @property
    def across_mm(self) -> Array:
        return np.asarray(self.places_mm @ self.axes[1])

    def map_of(self, values: Array) -> Array:
        """Takes values from B-scans and columns to rows and columns of the fundus. In both, NaN means unknown."""
        along, across = self.places_mm @ self.axes[0], self.across_mm.mean(axis=1)
        us = np.arange(along.min(), along.max() + MAP_PIXEL_MM / 2, MAP_PIXEL_MM)
        order = np.argsort(across)
        aligned = [np.interp(us, np.sort(along[k]), values[k, np.argsort(along[k])], np.nan, np.nan) for k in order]
        vs = np.arange(across.min(), across.max() + MAP_PIXEL_MM / 2, MAP_PIXEL_MM)
        even = between_b_scans(np.array(aligned), across[order], vs)

        columns, rows = np.rint(self.places_mm.max(axis=(0, 1)) / MAP_PIXEL_MM).astype(int) + 1
        pixels_mm = np.moveaxis(np.mgrid[:rows, :columns][::-1], 0, -1) * MAP_PIXEL_MM
        u, v = np.moveaxis(np.rint((pixels_mm @ self.axes.T - (us[0], vs[0])) / MAP_PIXEL_MM).astype(int), -1, 0)
        return np.asarray(np.pad(even, 1, constant_values=np.nan)[v.clip(-1, len(vs)) + 1, u.clip(-1, len(us)) + 1])


def between_b_scans(values: Array, across_mm: Array, wanted_mm: Array) -> Array:
    """Interpolates by a cubic spline, since straight lines between sparse B-scans would fill the foveal pit."""
    filled, covered = np.zeros(values.shape), np.zeros((len(wanted_mm), values.shape[1]), bool)
    for column, profile in enumerate(values.T):
        if (known := np.isfinite(profile)).sum() > 1:
            at = across_mm[known]
            filled[:, column] = np.interp(across_mm, at, profile[known])
            gaps = np.diff(at)[np.searchsorted(at, wanted_mm).clip(1, len(at) - 1) - 1]
            covered[:, column] = (gaps <= WIDEST_GAP_MM) & (wanted_mm >= at[0]) & (wanted_mm < at[-1] + MAP_PIXEL_MM)
    return np.where(covered, make_interp_spline(across_mm, filled, min(3, len(values) - 1))(wanted_mm), np.nan)
