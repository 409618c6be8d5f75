"""Pictures that show no retina, so that the networks can say when there is none."""

import cv2
import numpy as np
import skimage.data

from pipelines.imaging.arrays import Array

# The tests use scikit-image's other pictures.
NAMES = ("astronaut", "brick", "camera", "coins", "grass", "gravel", "immunohistochemistry", "moon", "text")


def other_pictures() -> list[Array]:
    pictures = [getattr(skimage.data, name)() for name in NAMES]
    return [picture if picture.ndim == 3 else np.dstack([picture] * 3) for picture in pictures]


def noise(rng: np.random.Generator, shape: tuple[int, ...], grain_px: float) -> Array:
    """Makes smooth noise with a standard deviation of one."""
    smooth = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), grain_px).reshape(shape)
    return np.asarray(smooth / smooth.std())
