"""Two pictures of one retina, made alike in focus and contrast, or the sharper would seem to have more lesions."""

from dataclasses import replace

import cv2
import numpy as np

from pipelines.followup.picture import Picture
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import grow

BLURS_PX = (0.9, 1.1, 1.3, 1.6, 2, 2.5, 3.2)
GROUND_PX = 6


def made_alike(first: Picture, second: Picture, shared: Mask) -> tuple[Picture, Picture]:
    """The vessels are the same at both visits, so whatever makes them look the same is right."""
    near = grow(first.vessels & second.vessels, 3) & shared & ~grow(first.any_lesion | second.any_lesion, GROUND_PX)
    if not near.any():
        return first, second

    def vessels_by_blur(picture: Picture) -> dict[float, Array]:
        ground = cv2.GaussianBlur(picture.log_brightness, (0, 0), GROUND_PX)[near]
        return {blur: cv2.GaussianBlur(picture.log_brightness, (0, 0), blur)[near] - ground for blur in BLURS_PX}

    a, b, least = vessels_by_blur(first), vessels_by_blur(second), BLURS_PX[0]
    choices = [*((blur, least) for blur in BLURS_PX), *((least, blur) for blur in BLURS_PX)]
    blur_a, blur_b = max(choices, key=lambda blurs: likeness(a[blurs[0]], b[blurs[1]]))
    gain = float((np.abs(b[blur_b]).mean() + 1e-6) / (np.abs(a[blur_a]).mean() + 1e-6))
    return replace(first, blur_px=blur_a, gain=gain), replace(second, blur_px=blur_b)


def likeness(first: Array, second: Array) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))
