"""Random patches, and the ways in which other devices differ."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.resampling import rescale, resize

T = TypeVar("T")


def pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def around_one(rng: np.random.Generator, factor: float) -> float:
    """Draws a number between 1 / `factor` and `factor`, as often below one as above."""
    return float(factor ** rng.uniform(-1, 1))


def points_in(mask: Mask, most: int = 2000) -> list[tuple[int, int]]:
    """Picks evenly spread pixels of a mask, as row and column."""
    points = np.argwhere(mask)
    return [(row, column) for row, column in points[:: len(points) // most + 1].tolist()]


def cut(image: Array, centre: Sequence[float], shape: tuple[int, int], transform: Array) -> Array:
    """Cuts out the patch around `centre`. `transform` takes steps in the patch to steps in the image, x first."""
    middle = np.array([shape[1] // 2, shape[0] // 2])
    matrix = np.column_stack([transform, np.array(centre[::-1]) - transform @ middle])
    # Only the part in reach is converted: whole images are kept in small types.
    reach = np.ceil(np.abs(transform) @ middle).astype(int) + 2
    left, top = np.maximum(np.array(centre[::-1], int) - reach, 0)
    part = image[top : top + 2 * reach[1], left : left + 2 * reach[0]].astype(np.float32)
    if not part.size:
        return np.zeros((*shape, *image.shape[2:]), np.float32)
    matrix[:, 2] -= left, top
    patch = cv2.warpAffine(part, matrix, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return patch.reshape(*shape, *image.shape[2:])


def rotation(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def any_turn(rng: np.random.Generator) -> Array:
    """Draws a turn, flip and zoom. Two in five move whole pixels, and so keep the finest detail."""
    if rng.random() < 0.4:
        angle, zoom = int(rng.integers(4)) * np.pi / 2, 1.0
    else:
        angle, zoom = rng.uniform(0, 2 * np.pi), 0.9 * around_one(rng, 1.45)
    return np.asarray(zoom * rotation(angle) * [pick(rng, (-1, 1)), 1])


def as_other_camera(contrast: Array, rng: np.random.Generator) -> Array:
    """Gives a patch other gains, fewer pixels, more noise, or no blue channel, as in a two-laser ophthalmoscope."""
    contrast = contrast * (around_one(rng, 1.35) * 1.25 ** rng.uniform(-1, 1, contrast.shape[2])).astype(np.float32)
    if rng.random() < 0.2:
        colours = contrast[..., :3]
        colours += rng.standard_normal(colours.shape, np.float32) * rng.uniform(0, 0.25) * (colours != 0)
    if rng.random() < 0.15:
        contrast = resize(rescale(contrast, 1 / rng.uniform(1.2, 2.6)), *contrast.shape[:2])
    if rng.random() < 0.12:
        contrast[..., 2] = 0
    return contrast
