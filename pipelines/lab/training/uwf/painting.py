"""Things put into a patch of a wide-field view: laser scars, reflexes, lashes, and lesions too large for IDRiD."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.resampling import rescale, resize
from pipelines.lab.training.common.augment import around_one, pick
from pipelines.lab.training.common.counter_examples import noise
from pipelines.lab.training.common.loop import Patch
from pipelines.lab.training.fundus.painting import BRIGHTNESS_PER_CONTRAST, spot
from pipelines.model.structures import HARD_EXUDATE, HEMORRHAGE, OUTLINED_LESIONS
from pipelines.photograph.view import BACKGROUND_SIGMA_PX
from pipelines.uwf.place.scale import FINENESS


def tinted(plane: Array, red: float, green: float) -> Array:
    return np.asarray(plane[..., None] * np.array([red, green, 0, green * BRIGHTNESS_PER_CONTRAST], np.float32))


def over(patch: Patch, paint: Array) -> Patch:
    return Patch(patch.image + paint * (patch.image[..., 1:2] != 0), patch.target)


def scars(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Paints rows of burns of 250 to 700 um: pale, pigmented, or pale around pigment. Unlike blood, they darken red."""
    radius_px = 5 * 3 ** rng.random()
    pitch_px, jitter = radius_px * rng.uniform(2.1, 4), rng.uniform(0.05, 0.3)
    burns = np.zeros(shape, np.float32)
    for row, y in enumerate(np.arange(-rng.random() * pitch_px, shape[0] + pitch_px, 0.87 * pitch_px)):
        for x in np.arange((row % 2 / 2 - 1) * pitch_px, shape[1] + pitch_px, pitch_px):
            centre = rng.normal((x, y), jitter * pitch_px).astype(int).tolist()
            if rng.random() < 0.85:
                cv2.circle(burns, centre, round(radius_px * around_one(rng, 1.25)), around_one(rng, 1.25), cv2.FILLED)
    pale = cv2.GaussianBlur(burns, (0, 0), radius_px * rng.uniform(0.1, 0.35))
    ragged = 1 + rng.uniform(0.1, 0.35) * noise(rng, shape, rng.uniform(1.2, 3))
    core = cv2.GaussianBlur(burns, (0, 0), radius_px * 0.5) * ragged - rng.uniform(0.55, 0.9)
    pigment = cv2.GaussianBlur(np.clip(core * rng.uniform(2, 7), 0, 1), (0, 0), rng.uniform(0.5, 1.5))
    halo, dark = pick(rng, ((1.0, 0.0), (1.0, 1.0), (1.0, 1.0), (0.3, 1.0)))
    halo, dark = halo * 0.4 * 5 ** rng.random(), dark * 0.6 * 4 ** rng.random()
    light = tinted(pale * (1 + ragged) / 2 * halo, rng.uniform(0.2, 1.6), 1)
    return np.asarray(light - tinted(pigment * (dark + 0.7 * halo * (dark > 0)), rng.uniform(1.1, 2.4), 1))


def with_scars(patch: Patch, rng: np.random.Generator) -> Patch:
    return over(patch, scars(rng, patch.image.shape[:2]))


def with_reflex(patch: Patch, rng: np.random.Generator) -> Patch:
    """Paints a smooth spot, an arc or a streak, from the cornea or the optics. Each laser makes its own."""
    shape = patch.image.shape[:2]
    if rng.random() < 0.65:
        plane = spot(rng, shape, rng.random(2) * shape, 4 * 6 ** rng.random(), rng.uniform(1, 5))
    else:
        plane, start = np.zeros(shape, np.float32), rng.uniform(0, 360)
        axes = (int(rng.integers(25, 120)), int(rng.integers(2, 70)))
        centre = (rng.random(2) * shape).astype(int).tolist()
        cv2.ellipse(plane, centre, axes, rng.uniform(0, 180), start, start + 200, 1, int(rng.integers(2, 14)))
        plane = cv2.GaussianBlur(plane, (0, 0), rng.uniform(1, 4))
    red, green = pick(rng, ((1, 0.1), (2.5, 0.6), (0, 1), (0.25, 1), (0.7, 1), (0.7, 1)))
    return over(patch, tinted(plane * 0.6 * 6 ** rng.random(), red, green))


def with_lashes(patch: Patch, rng: np.random.Generator) -> Patch:
    """Paints the tips of lashes, which are long, soft, side by side, and dark in both colours."""
    shape = patch.image.shape[:2]
    plane: Array = np.zeros(shape, np.float32)
    angle = rng.uniform(0, 2 * np.pi)
    for _ in range(int(rng.integers(1, 5))):
        tip, slant = rng.random(2) * shape, rng.normal(angle, 0.2)
        root = tip + 3 * shape[0] * np.array([np.cos(slant), np.sin(slant)])
        side = rng.uniform(8, 45) * np.array([-np.sin(slant), np.cos(slant)])
        cv2.fillConvexPoly(plane, np.array([tip, root + side, root - side], np.int32), around_one(rng, 1.4))
    plane = cv2.GaussianBlur(plane, (0, 0), rng.uniform(1.5, 6))
    plane -= rng.uniform(0.4, 0.9) * plane.mean()
    return over(patch, tinted(plane * -(5 ** rng.random()), rng.uniform(0.9, 2), 1))


def with_large_lesion(patch: Patch, rng: np.random.Generator) -> Patch:
    """Paints a pool of blood, which may have a level top, or a ragged plaque of exudate, over what lay there."""
    rows, columns = patch.image.shape[:2]
    whole = (3 * rows, 3 * columns)  # Its part outside the patch changes the local background too.
    blood, radius_px = rng.random() < 0.75, 12 * 5 ** rng.random()
    centre = np.divide(whole, 2) + rng.uniform(-0.9, 0.9, 2) * radius_px
    ragged = sum(resize(noise(rng, (rows, columns), grain), *whole) * grain for grain in (0.4 if blood else 0.8, 4))
    height = spot(rng, whole, centre, radius_px, 1) * (
        1 + ragged * (rng.uniform(0.3, 2) if blood else rng.uniform(2, 4)) / radius_px
    )
    inside = height > 0.5
    if blood and rng.random() < 0.3:
        inside[: int(centre[0] + rng.uniform(-0.4, 0.3) * radius_px)] = False
    cover = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), rng.uniform(0.8, 3))
    gain = cover * (-rng.uniform(0.25, 0.65) if blood else rng.uniform(0.5, 1.6)) * (0.7 + 0.4 * height.clip(0, 1))
    background = resize(cv2.GaussianBlur(rescale(gain, 1 / 4), (0, 0), BACKGROUND_SIGMA_PX * FINENESS / 4), *whole)
    shown = slice(rows, 2 * rows), slice(columns, 2 * columns)
    field = patch.image[..., 1:2] != 0
    cover, gain, background = (plane[shown][..., None] * field for plane in (cover, gain, background))
    colour = np.array([rng.uniform(0.1, 0.7), 1, 0], np.float32)
    contrast = ((1 + gain * colour) / (1 + background * colour) - 1) * rng.uniform(3, 10)
    image = patch.image * (1 - cover * rng.uniform(0.5, 0.9)) + np.dstack([contrast, 2.5 * np.log1p(gain)])
    classes = [lesion is (HEMORRHAGE if blood else HARD_EXUDATE) for lesion in OUTLINED_LESIONS]
    return Patch(np.clip(image, -8, 8), np.where(cover > 0.5, classes, patch.target))
