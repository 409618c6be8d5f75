"""A smooth map between two views of a curved retina: a quadratic, and gentle bumps on top of it."""

from typing import NamedTuple

import numpy as np

from pipelines.imaging.arrays import Array

BUMPS = np.linspace(-1, 1, 7)  # These are their places along each axis.
# Two terms multiply, one of each axis, to about the most pixels that they should move a point.
POWER_SIZES, BUMP_SIZE = (12, 6, 2), 0.7
ROUNDS = 12


def terms(along_px: Array, length_px: int) -> Array:
    t = 2 * along_px[:, None] / length_px - 1
    bumps = np.exp(-0.5 * ((t - BUMPS) / (BUMPS[1] - BUMPS[0])) ** 2)
    return np.hstack([t ** np.arange(3) * POWER_SIZES, BUMP_SIZE * bumps])


def design(places: Array, shape: tuple[int, ...]) -> Array:
    across, down = terms(places[:, 0], shape[1]), terms(places[:, 1], shape[0])
    return np.asarray(down[:, :, None] * across[:, None]).reshape(len(places), -1)


class Warp(NamedTuple):
    shape: tuple[int, ...]
    affine: Array  # It multiplies a row of x, y and 1.
    weights: Array  # Each pair of terms has one for x and one for y.

    @classmethod
    def fit(cls, sources: Array, targets: Array, shape: tuple[int, ...], error_px: float) -> "Warp":
        """Fits by ridge regression, in which a match counts the less the further it lies from the last round's fit."""
        flat = np.column_stack([sources, np.ones(len(sources))])
        affine = np.linalg.lstsq(flat, targets)[0]
        rows, rest, trust = design(sources, shape), targets - flat @ affine, np.ones((len(sources), 1))
        for tolerance_px in np.geomspace(8 * error_px, 1.5 * error_px, ROUNDS):
            ridge = tolerance_px**2 * np.eye(rows.shape[1])
            weights = np.linalg.solve(rows.T @ (trust * rows) + ridge, rows.T @ (trust * rest))
            trust = 1 / (1 + np.sum((rows @ weights - rest) ** 2, axis=1, keepdims=True) / tolerance_px**2) ** 2
        return cls(shape, affine, weights)

    def at(self, places: Array) -> Array:
        return np.asarray(places @ self.affine[:2] + self.affine[2] + design(places, self.shape) @ self.weights)

    def everywhere(self) -> Array:
        """Gives the warped x and y of every pixel, by row and column."""
        y, x = (np.arange(length) for length in self.shape)
        down, across = terms(y, len(y)), terms(x, len(x))
        places = np.empty((*self.shape, 2), np.float32)
        for axis, (by_x, by_y, offset) in enumerate(self.affine.T):
            bend = down @ self.weights[:, axis].reshape(down.shape[1], -1) @ across.T
            places[..., axis] = bend + (by_x * x + offset) + by_y * y[:, None]
        return places
