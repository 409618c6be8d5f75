"""A photograph as the networks see it: its field, at one scale, as contrast against the background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.parallel import in_parallel, side_by_side
from pipelines.imaging.percentiles import percentile
from pipelines.imaging.regions import around, as_bytes, circle, extended, inset, largest_filled
from pipelines.imaging.resampling import rescale, resize
from pipelines.model.scan import RETAKE, Ungradable

FIELD_PX = 1280  # The networks see so many pixels across a field of FIELD_DEG.
FIELD_DEG = 50.0
PIXEL_MM = 14.5 / FIELD_PX  # This is its size on the retina of an average eye.
RIM_PX = 6
BACKGROUND_SIGMA_PX = 40
WHOLE_APERTURE = 0.9
ROWS_AT_ONCE = 64  # So many rows of a source stay in the cache.
DARKEST_FIELD = 12  # This is the brightest channel's level out of 255.


@dataclass(frozen=True)
class View:
    rgb: Array
    network_input: Array  # rows, columns, and the contrast of R, G and B with the brightness
    field: Mask
    box: tuple[slice, slice]  # This part of the source is shown.
    source_shape: tuple[int, int]
    lit: float = 1.0  # The field fills this share of the camera's aperture.
    fineness: float = 1.0  # So many of its pixels make one of PIXEL_MM.

    @property
    def scale(self) -> float:
        """Pixels of the view to a pixel of the source."""
        return float(self.field.shape[1] / (self.box[1].stop - self.box[1].start))

    @cached_property
    def green(self) -> Array:
        return cv2.extractChannel(self.rgb, 1)

    @property
    def contrast(self) -> Array:
        return self.network_input[..., :3]

    @cached_property
    def exposure(self) -> Array:
        return cv2.blur(self.green, (15, 15))

    def from_source(self, mask: Mask) -> Mask:
        return resize(mask[self.box].astype(np.float32), *self.field.shape) >= 0.5

    def to_source(self, image: Array) -> Array:
        placed = np.zeros(self.source_shape, np.float32)
        placed[self.box] = resize(image.astype(np.float32), *placed[self.box].shape)
        return placed

    def in_source(self, image: Array, passes: Callable[[Array], Mask]) -> Mask:
        """Thresholds what `to_source` would give. Resizing raises no value, so rows that pass nowhere are skipped."""
        mask = np.zeros(self.source_shape, bool)
        if passes(image.max()):
            shown = mask[self.box]
            tall = resize(image.astype(np.float32, copy=False), len(shown), image.shape[1])
            passing = np.flatnonzero(passes(tall.max(axis=1)))
            for first in range(0, len(passing), ROWS_AT_ONCE):
                rows = passing[first : first + ROWS_AT_ONCE]
                shown[rows] = passes(resize(tall[rows], len(rows), shown.shape[1]))
        return mask


def brightest(rgb: Array) -> Array:
    """Gives each pixel's brightest channel, several times sooner than `max` over the last axis."""
    return np.asarray(np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2]))


def find_field(rgb: Array) -> Mask:
    """Finds the lit aperture of the camera."""
    small = cv2.medianBlur(brightest(rescale(rgb, 512 / max(rgb.shape))), 5)
    lit = float(np.percentile(small, 90))
    if lit < DARKEST_FIELD:
        raise Ungradable(f"The image is too dark to show a retina. Check the lens cap and flash. {RETAKE}")
    # A surround is not always black, and in a tight crop the darkest part is retina.
    surround = min(float(np.percentile(small, 2)), 0.25 * lit)
    aperture = largest_filled(small > surround + 0.08 * (lit - surround))
    return resize(aperture.astype(np.uint8) * 255, *rgb.shape[:2]) > 127


def view_of_photograph(rgb: Array, field_of_view_deg: float | None = None) -> View:
    field = find_field(rgb)
    _, _, width, height = cv2.boundingRect(as_bytes(field))
    if min(width, height) < max(rgb.shape) / 4:
        raise Ungradable(f"Only a small part of the image is lit. Check the alignment and the pupil. {RETAKE}")
    across_px = FIELD_PX * (field_of_view_deg or FIELD_DEG) / FIELD_DEG
    diameter, lit = aperture_of(field)
    if lit >= WHOLE_APERTURE:
        return view_of_field(rgb, field, across_px / max(width, height))
    return replace(view_of_field(rgb, field, across_px / min(diameter, max(rgb.shape))), lit=lit)


def aperture_of(field: Mask) -> tuple[float, float]:
    """Gives the diameter of the circle around the field, and the lit share of its part that is in the image."""
    outlines, _ = cv2.findContours(as_bytes(field), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    (x, y), radius = cv2.minEnclosingCircle(np.concatenate(outlines))
    return 2 * radius, np.count_nonzero(field) / np.count_nonzero(circle(field.shape, (y, x), radius))


def view_of_field(rgb: Array, field: Mask, scale: float, fineness: float = 1.0) -> View:
    box = around(field)
    lit = rescale(as_bytes(field)[box] * np.uint8(255), scale) > 127
    inside = inset(lit, RIM_PX * fineness)  # The rim is dark where it touches the box too.
    if not inside[::4, ::4].any():
        raise Ungradable(f"Only a sliver of the image is lit. Check the alignment and the pupil. {RETAKE}")
    shown = rescale(rgb[box], scale)
    planes = network_input_of(shown, inside, fineness)
    return View(shown, planes, inside, box, (field.shape[0], field.shape[1]), fineness=fineness)


def network_input_of(rgb: Array, field: Mask, fineness: float = 1.0) -> Array:
    channels = cv2.split(rgb)
    contrast, bright = side_by_side(
        lambda: local_contrast(channels, field, fineness), lambda: brightness(channels[1], field, fineness)
    )
    return np.asarray(cv2.merge([*contrast, bright]))


def local_contrast(channels: Sequence[Array], field: Mask, fineness: float = 1.0) -> list[Array]:
    """Gives each channel's relative difference from its background, in units of its usual size in this image.

    That takes out lighting, pigment and the camera's own contrast.
    """

    def blur(image: Array) -> Array:
        small = rescale(image, 1 / (8 * fineness))
        return resize(cv2.GaussianBlur(small, (0, 0), BACKGROUND_SIGMA_PX / 8), *field.shape)

    weight = field.astype(np.float32)
    coverage = blur(weight) + 1e-6
    # In a wide field, the featureless periphery would make every speck stand out.
    sampled = np.argwhere(field[::4, ::4]) * 4
    distances = np.hypot(*(sampled - sampled.mean(axis=0)).T)
    pole = tuple(sampled[distances <= distances.min() + 0.55 * FIELD_PX * fineness].T)

    def contrast_of(channel: Array) -> Array:
        if not channel.any():  # A wide field has no blue.
            return np.zeros(field.shape, np.float32)
        background = blur(channel * weight) / coverage
        relative = (channel - background) / (background + 10) * weight
        relative /= 3 * max(percentile(np.abs(relative[pole]), 75), 0.015)
        return np.asarray(np.clip(relative, -8, 8, out=relative))

    return in_parallel(contrast_of, channels)


def brightness(green: Array, field: Mask, fineness: float = 1.0) -> Array:
    """Compares green with the median of a wide surround. Unlike `local_contrast`, this shows a plaque's inside."""
    factor = 1 / (16 * fineness)
    small, inside = rescale(green, factor), rescale(field.astype(np.float32), factor) > 0.99
    surround = cv2.GaussianBlur(cv2.medianBlur(extended(small, inside), 27).astype(np.float32), (0, 0), 2)
    return np.asarray(2.5 * np.log((green + np.float32(10)) / (resize(surround, *field.shape) + 10)) * field)
