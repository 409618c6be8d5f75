"""Resizing that keeps pixel centres aligned, so that a mask returns to the pixels it came from."""

import cv2

from pipelines.imaging.arrays import Array


def resize(image: Array, rows: int, columns: int) -> Array:
    """Averages areas along an axis that shrinks, and interpolates along one that grows."""
    one_axis = len(image) == rows or image.shape[1] == columns
    for size in [(columns, rows)] if one_axis else [(image.shape[1], rows), (columns, rows)]:
        shrinks = size[0] * size[1] < image.shape[0] * image.shape[1]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return image


def rescale(image: Array, factor: float) -> Array:
    return resize(image, max(1, round(image.shape[0] * factor)), max(1, round(image.shape[1] * factor)))


def halved(image: Array, least_px: int) -> Array:
    """Halves an image while its longer side keeps `least_px`. It is far quicker than `resize`, but drops odd rows."""
    while max(image.shape) >= 2 * least_px and min(image.shape[:2]) > 1:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return image


def thumbnail(image: Array, side_px: int) -> Array:
    image = halved(image, 2 * side_px)
    return rescale(image, side_px / max(image.shape))
