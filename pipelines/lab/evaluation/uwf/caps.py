"""Spherical caps of known area, in generated wide-field images."""

import math
from collections.abc import Iterator

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.geometry import Curved, Stereographic
from pipelines.imaging.sphere import surface_through
from pipelines.model.findings import area_mm2

SHAPE, AXIAL_LENGTH_MM, PIXEL_DEG = (1500, 1800), 23.0, 0.152
CAPS_DEG = ((0, 5), (0, 40), (0, 80), (30, 4), (50, 4), (65, 4), (80, 4))  # Each has an eccentricity and radius.
MAP_POINTS = 13  # So many lie along a side.


def directions(x: Array, y: Array) -> Array:
    """Gives directions from the eye's centre, to places counted from the corner. It uses angles, unlike the product."""
    x, y = (x - SHAPE[1] / 2) * math.radians(PIXEL_DEG), (y - SHAPE[0] / 2) * math.radians(PIXEL_DEG)
    polar, azimuth = 2 * np.arctan(np.hypot(x, y) / 2), np.arctan2(y, x)
    return np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1)


def sparse_map() -> Array:
    """Gives the map as a 3D-coordinates instance holds it: column, row, and x, y, z from the cornea."""
    x, y = (axis.ravel() for axis in np.meshgrid(*(np.linspace(0, side, MAP_POINTS) for side in SHAPE[::-1])))
    return np.column_stack([x, y, (directions(x, y) + np.array([0, 0, 1])) * AXIAL_LENGTH_MM / 2]).astype(np.float32)


def geometries() -> dict[str, Curved]:
    places, points = np.hsplit(sparse_map().astype(float), [2])
    return {
        "stereographic": Stereographic(AXIAL_LENGTH_MM, PIXEL_DEG, PIXEL_DEG),
        "3D coordinates": surface_through(places, points, SHAPE, AXIAL_LENGTH_MM),
    }


def errors(geometry: Curved) -> Iterator[float]:
    """Gives the error in each cap's area, as a share of that area."""
    pixels = directions(*(np.indices(SHAPE)[::-1] + 0.5))
    for eccentricity, radius in np.radians(CAPS_DEG):
        cap = pixels @ (0.8 * math.sin(eccentricity), 0.6 * math.sin(eccentricity), math.cos(eccentricity))
        exact = 2 * math.pi * (AXIAL_LENGTH_MM / 2) ** 2 * (1 - math.cos(radius))
        yield abs((area_mm2((cap > math.cos(radius))[None], geometry) or 0) / exact - 1)
