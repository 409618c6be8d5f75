"""Simulated second takes of a photograph or a B-scan."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import extended, inset
from pipelines.imaging.resampling import resize
from pipelines.photograph.view import find_field

EYE_RADIUS = 0.83  # This is in widths of a 50 degree photograph.
ROLL_DEG, ZOOM = 3, 0.03
RIPPLE = 0.001  # This share of the width stands for the eye's optics. No model of a sphere describes them.
RIM = 0.005  # This is a share of the width.


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], cells: int) -> Array:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), shape[1::-1], interpolation=cv2.INTER_CUBIC)


def gaze(rng: np.random.Generator, shape: tuple[int, ...], shift: float, radius: float = EYE_RADIUS) -> Array:
    """The x and y in the source of each pixel, once the eye has turned by up to `shift` widths along each axis."""
    rows, columns = shape[:2]
    middle, diameter_px = np.array([columns - 1, rows - 1]) / 2, 2 * radius * columns
    plane = (np.moveaxis(np.indices((rows, columns))[::-1], 0, -1) - middle) / diameter_px
    squared = np.sum(plane**2, axis=2, keepdims=True)
    turn = Rotation.from_rotvec([*rng.uniform(-shift, shift, 2) / radius, np.radians(rng.uniform(-ROLL_DEG, ROLL_DEG))])
    sphere = np.dstack([2 * plane, 1 - squared]) / (1 + squared) @ turn.as_matrix()
    places = sphere[..., :2] / (1 + sphere[..., 2:]) * diameter_px * rng.uniform(1 - ZOOM, 1 + ZOOM) + middle
    ripple = np.dstack([smooth_noise(rng, shape, 5), smooth_noise(rng, shape, 5)]) * RIPPLE * columns
    return np.asarray(places + ripple, np.float32)


def moved(image: Array, places: Array, interpolation: int = cv2.INTER_NEAREST) -> Array:
    return cv2.remap(image, places[..., 0], places[..., 1], interpolation)


def moved_mask(mask: Mask, places: Array) -> Mask:
    return moved(mask.astype(np.uint8), places) > 0


def inside_rim(rgb: Array) -> Mask:
    return inset(find_field(rgb), RIM * rgb.shape[1])


def retaken_photograph(rgb: Array, places: Array, rng: np.random.Generator) -> Array:
    """The aperture stays where it is. Retina that turns into view is blank, since the source does not show it."""
    known = inside_rim(rgb)
    warped = cv2.remap(extended(rgb, known), places, None, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE)
    blank = cv2.blur(warped, (25, 25))
    fade = cv2.blur(moved_mask(known, places).astype(np.float32), (9, 9))[..., None]  # An edge would pass for a lesion.
    turned = fade * warped + (1 - fade) * blank
    return exposed(turned * find_field(rgb)[..., None], rng)


def retaken_wide_field(rgb: Array, rng: np.random.Generator, shift: float) -> Array:
    """Lids and frame move with the eye. The radius is that of a field of 150 degrees."""
    return exposed(moved(rgb, gaze(rng, rgb.shape, shift, radius=0.33), cv2.INTER_LANCZOS4), rng)


def exposed(rgb: Array, rng: np.random.Generator) -> Array:
    """Gives the image another focus, flash, colour balance, shading, noise and compression."""
    light = cv2.GaussianBlur(rgb.astype(np.float32) / 255, (0, 0), rng.uniform(0.1, 0.8)) ** rng.uniform(0.9, 1.1)
    light *= (
        rng.uniform(0.8, 1.15) * rng.uniform(0.95, 1.05, 3) * np.exp(0.1 * smooth_noise(rng, rgb.shape, 3))[..., None]
    )
    noisy = 255 * light + rng.uniform(0.5, 2) * rng.standard_normal(rgb.shape, np.float32)
    bgr = np.clip(noisy[..., ::-1].round(), 0, 255).astype(np.uint8)
    _, file = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(85, 98))))
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB))


def retaken_b_scan(grey: Array, rng: np.random.Generator) -> Array:
    """Gives the section another shift, tilt and gain, and more speckle. A tilt moves each A-scan along itself."""
    rows, columns = grey.shape
    tilt = rng.uniform(-0.04, 0.04)
    across_px, down_px = rng.uniform(-0.015, 0.015) * columns, rng.uniform(-0.03, 0.03) * rows
    matrix = np.array([[1, 0, across_px], [tilt, 1, down_px - tilt * columns / 2]])
    shifted = cv2.warpAffine(grey, matrix, (columns, rows), flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
    speckle = resize(rng.gamma(100, 1 / 100, (rows * 2 // 3, columns)).astype(np.float32), rows, columns)
    return np.asarray(np.clip(shifted * speckle * rng.uniform(0.85, 1.15), 0, 255), np.uint8)
