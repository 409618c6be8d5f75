"""The ways in which wide-field views differ from a fundus photograph's, and from each other."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.resampling import rescale, resize
from pipelines.lab.training.common.augment import any_turn, around_one, pick


def distorted(rng: np.random.Generator) -> Array:
    """The periphery is magnified up to twice, and unevenly where an export is not stereographic."""
    if rng.random() < 0.75:
        return any_turn(rng)
    return np.asarray(any_turn(rng) * [around_one(rng, 1.2), around_one(rng, 1.2)] / rng.uniform(1, 1.6))


def blurred(image: Array, rng: np.random.Generator) -> Array:
    coarser = pick(rng, (1.3, 1.4, 1.6, 2, 3)) * around_one(rng, 1.15)
    return np.asarray(resize(rescale(image, 1 / coarser), *image.shape[:2]) * (image[..., 1:2] != 0))


def hazy(image: Array, rng: np.random.Generator) -> Array:
    """Behind a cataract, all is soft, and the view's scaling lifts the sensor's grain and scan lines."""
    soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(1.2, 3.2)) * rng.uniform(0.7, 1.3)
    grain = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (0, 0), rng.uniform(0.7, 1.3))
    lines = np.sin(np.arange(len(image)) * rng.uniform(0.5, 1.5))[:, None, None] * rng.uniform(0, 0.4)
    added = (grain / grain.std() + lines) * np.array([1, 1, 0, 0.1]) * rng.uniform(0.05, 0.35)
    return np.asarray((soft + added) * (image != 0), np.float32)


def as_other_device(image: Array, rng: np.random.Generator) -> Array:
    """Gives a patch other gains and more noise.

    A red laser passes through the retina, and shows its lesions faintly.
    """
    gains = around_one(rng, 1.35) * np.array([around_one(rng, 1.5), 1, 0, around_one(rng, 1.4)], np.float32)
    if rng.random() < 0.2:
        grain = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (0, 0), rng.uniform(0.3, 1))
        image = image + grain * np.array([1, 1, 0, 0.2], np.float32) * rng.uniform(0, 0.4) * (image != 0)
    return np.asarray(image * gains)
