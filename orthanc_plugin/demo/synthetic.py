"""Generated images with lesions at known places. They show the way through the product, not its accuracy."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.lab.data.phantom import Phantom, raster

DISC_FROM_FOVEA_MM = (4.6, -0.3)  # These are x and y, in a right eye.
DISC_RADIUS_MM = 0.95
# Each pair is the angle from nasal at which a vessel leaves the disc, and the angle that it bends to.
TRUNKS_DEG = ((115, 195), (95, 185), (90, 165), (85, 140), (70, 100), (35, 30))


def clouds(rng: np.random.Generator, shape: tuple[int, ...], size_px: float) -> Array:
    coarse = rng.standard_normal((int(shape[0] / size_px) + 2, int(shape[1] / size_px) + 2), np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def vessel_tree(rng: np.random.Generator, shape: tuple[int, int], pixel_mm: float) -> Array:
    """Draws arcades that leave the disc, bend around the macula and branch."""
    canvas = np.zeros(shape, np.uint8)
    centre = np.array(shape[::-1]) / 2
    trunks = [side * np.radians(trunk) for trunk in TRUNKS_DEG for side in (-1, 1)]
    growing = [(np.array(DISC_FROM_FOVEA_MM), heading, goal, 0.115) for heading, goal in trunks]
    while growing:
        point, heading, goal, width_mm = growing.pop()
        wiggle = 0.0
        while width_mm > 0.04 and np.hypot(*point) > 0.9:
            wiggle = 0.85 * wiggle + rng.normal(0, 0.12)
            heading += 0.035 * (goal - heading)
            end = point + 0.12 * np.array([np.cos(heading + wiggle), np.sin(heading + wiggle)])
            start_px, end_px = [np.rint((centre + p / pixel_mm) * 16).astype(int).tolist() for p in (point, end)]
            cv2.line(
                canvas, start_px, end_px, int(110 + 1000 * width_mm), max(1, round(width_mm / pixel_mm)), cv2.LINE_AA, 4
            )
            point, width_mm = end, width_mm * 0.994
            if rng.random() < 0.07:
                turned = heading + rng.choice([-0.9, 0.9])
                growing.append((point, turned, turned, width_mm * 0.55))
    return cv2.GaussianBlur(canvas.astype(np.float32) / 255, (0, 0), 0.018 / pixel_mm)


def spots(
    rng: np.random.Generator, shape: tuple[int, int], pixel_mm: float, around: Array, count: int, size_mm: float
) -> Array:
    """Draws ragged spots, each made of a few overlapping discs."""
    canvas = np.zeros(shape, np.uint8)
    for middle in around + rng.normal(0, 0.9, (count, 2)):
        size = size_mm * rng.uniform(0.5, 1.5)
        for point in middle + rng.normal(0, size * 0.6, (4, 2)):
            at = np.rint(np.array(shape[::-1]) / 2 + point / pixel_mm).astype(int).tolist()
            cv2.circle(canvas, at, max(1, round(size * 0.7 / pixel_mm)), 255, cv2.FILLED, cv2.LINE_AA)
    return cv2.GaussianBlur(canvas.astype(np.float32) / 255, (0, 0), size_mm / 5 / pixel_mm)


def ragged(smooth: Array, pixel_mm: float) -> Array:
    """Makes spots grainy, as exudates are. Smooth, even spots would be drusen."""
    grain = clouds(np.random.default_rng(1), smooth.shape, 0.05 / pixel_mm)
    return cv2.GaussianBlur(smooth * np.clip(0.7 + 0.4 * grain, 0, 1.3), (0, 0), 0.012 / pixel_mm)


def photograph(shape: tuple[int, int], pixel_mm: float, colour: tuple[int, int, int], seed: int = 0) -> Array:
    """Draws a right eye with exudates above and haemorrhages below its temporal macula."""
    rng = np.random.default_rng(seed)
    y, x = ((axis - size / 2) * pixel_mm for axis, size in zip(np.indices(shape, np.float32), shape, strict=True))
    edge = np.hypot(x / shape[1], y / shape[0]) / (0.49 * pixel_mm)
    from_disc = np.hypot(x - DISC_FROM_FOVEA_MM[0], y - DISC_FROM_FOVEA_MM[1]) / DISC_RADIUS_MM
    effects = [  # Each says where it acts, and by how much it changes red, green and blue.
        (edge**2, (-0.3, -0.3, -0.2)),
        (clouds(rng, shape, 1.2 / pixel_mm) + clouds(rng, shape, 0.25 / pixel_mm) / 2, (0.015, 0.015, 0.012)),
        # These are the choroid's vessels.
        (np.exp(-12 * clouds(rng, shape, 0.5 / pixel_mm) ** 2), (0.05, 0.025, 0.01)),
        (clouds(rng, shape, 0.04 / pixel_mm), (0.008, 0.018, 0.018)),
        (np.exp(-(x**2 + y**2)), (-0.2, -0.35, -0.3)),
        (1 / (1 + np.minimum(from_disc, 3) ** 16) + np.exp(-6 * from_disc**2) / 2, (0.25, 0.5, 0.6)),
        (vessel_tree(rng, shape, pixel_mm), (-0.07, -0.24, -0.15)),
        (ragged(spots(rng, shape, pixel_mm, np.array([-2.2, -1.3]), 90, 0.045), pixel_mm), (0.1, 0.45, 0.1)),
        (spots(rng, shape, pixel_mm, np.array([-2.0, 2.2]), 14, 0.13), (-0.09, -0.27, -0.15)),
    ]
    rgb = np.full((*shape, 3), colour, np.float32)
    for where, change in effects:
        rgb *= 1 + where[..., None] * np.array(change, np.float32)
    rgb += 1.2 * rng.standard_normal(rgb.shape, np.float32)
    return np.asarray(np.clip(rgb * (edge < 1)[..., None], 0, 255), np.uint8)


def volume(b_scans: int = 9) -> Array:
    """Draws a macular raster along `raster(b_scans)`, with foci to one side of the fovea."""
    rng, lines = np.random.default_rng(0), raster(b_scans)
    foci = [
        (x, line.start_mm[1], rng.uniform(0.3, 0.65))
        for line in lines
        for x in rng.uniform(-1.9, -0.5, rng.integers(2, 6))
    ]
    return Phantom(foci=foci).b_scans(lines)
