"""Resizing that keeps pixel centres aligned, so that a mask returns to the pixels it came from."""

import cv2

from pipelines.types import Array


def resize(image: Array, rows: int, columns: int) -> Array:
    """Average areas along an axis that shrinks, and interpolate along one that grows."""
    for size in ((image.shape[1], rows), (columns, rows)):
        shrinks = size[0] * size[1] < image.shape[0] * image.shape[1]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return image


def rescale(image: Array, factor: float) -> Array:
    return resize(image, max(1, round(image.shape[0] * factor)), max(1, round(image.shape[1] * factor)))
