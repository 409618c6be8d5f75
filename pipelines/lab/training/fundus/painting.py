"""Things put into a patch of the lesion network's input: drusen, plaques, dust, grain, and other eyes' lesions."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import grow
from pipelines.imaging.resampling import rescale, resize
from pipelines.lab.training.common.augment import around_one
from pipelines.lab.training.common.counter_examples import noise
from pipelines.lab.training.common.loop import Patch
from pipelines.model.structures import DRUSEN, HARD_EXUDATE, PHOTOGRAPH_LESIONS
from pipelines.photograph.view import BACKGROUND_SIGMA_PX

BRIGHTNESS_PER_CONTRAST = 0.2  # This is the fourth channel against the green, in a usual eye.


def spot(rng: np.random.Generator, shape: tuple[int, ...], centre: Array, radius_px: float, edge: float) -> Array:
    """Draws an oval that is 1 in the middle and a half at its outline. The higher `edge`, the sharper."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    y, x = (rows - centre[0]).astype(np.float32), (columns - centre[1]).astype(np.float32)
    stretch, shear = around_one(rng, 1.25), rng.uniform(-0.3, 0.3)
    distance2 = ((x * stretch + shear * y) ** 2 + (y / stretch) ** 2) / radius_px**2
    return np.asarray(np.exp2(-(np.minimum(distance2, 6) ** edge)), np.float32)


def tint(red: float, blue: float) -> Array:
    return np.array([red, 1, blue, BRIGHTNESS_PER_CONTRAST], np.float32)


def with_drusen(patch: Patch, rng: np.random.Generator) -> Patch:
    """Paints a cluster of soft, round, yellow spots of 50 to 300 um. They lie under the vessels."""
    shape = patch.image.shape[:2]
    middle, spread_px = rng.uniform(0.2, 0.8, 2) * shape, rng.uniform(15, 50)
    radius_px, edge = 2.2 * 4.2 ** rng.random(), rng.uniform(1, 2)
    outline, height = np.zeros((2, *shape), np.float32)
    for _ in range(int(26 ** rng.random()) + 1):
        one = spot(rng, shape, rng.normal(middle, spread_px), radius_px * around_one(rng, 1.5), edge)
        outline, height = np.maximum(outline, one), np.maximum(height, one * around_one(rng, 1.4))
    green = cv2.GaussianBlur(patch.image[..., 1], (0, 0), 1.5)
    shown = np.clip(2 + 2 * green, 0, 1) * (green != 0) * (patch.target.max(axis=2) <= 0)
    height *= shown * (1 + 0.15 * noise(rng, shape, 2.5)) * 0.75 * 3.2 ** rng.random()
    patch.target[outline * shown > 0.5, PHOTOGRAPH_LESIONS.index(DRUSEN)] = 1
    return Patch(patch.image + height[..., None] * tint(rng.uniform(0.7, 1.5), rng.uniform(-0.1, 0.7)), patch.target)


def with_plaque(patch: Patch, rng: np.random.Generator) -> Patch:
    """Paints a ragged plaque of exudate. The outlined eyes hold so few that the network would take one for a disc."""
    rows, columns = patch.image.shape[:2]
    whole = (3 * rows, 3 * columns)  # Its part outside the patch brightens the local background too.
    radius_px = 40 * 3 ** rng.random()
    centre = np.divide(whole, 2) + rng.uniform(-0.9, 0.9, 2) * radius_px
    ragged = sum(resize(noise(rng, (rows, columns), grain_px), *whole) * grain_px for grain_px in (1.3, 5))
    height = spot(rng, whole, centre, radius_px, 1) * (1 + ragged * rng.uniform(2, 4) / radius_px)
    cover = cv2.GaussianBlur((height > 0.5).astype(np.float32), (0, 0), rng.uniform(1.5, 5))
    gain = cover * rng.uniform(0.5, 1.6) * (0.5 + 0.7 * height)
    background = resize(cv2.GaussianBlur(rescale(gain, 1 / 8), (0, 0), BACKGROUND_SIGMA_PX / 8), *whole)
    shown = slice(rows, 2 * rows), slice(columns, 2 * columns)
    field = patch.image[..., 1:2] != 0
    cover, gain, background = (plane[shown][..., None] * field for plane in (cover, gain, background))
    colour = np.array([rng.uniform(0.1, 0.6), 1, rng.uniform(-0.3, 0.6)], np.float32)
    contrast = ((1 + gain * colour) / (1 + background * colour) - 1) * field * rng.uniform(2.5, 6)
    image = patch.image * (1 - cover * rng.uniform(0.6, 0.95)) + np.dstack([contrast, 2.5 * np.log1p(gain)])
    exudate = [lesion is HARD_EXUDATE for lesion in PHOTOGRAPH_LESIONS]
    return Patch(np.clip(image, -8, 8), np.where(cover > 0.5, exudate, patch.target))


def with_dust(patch: Patch, rng: np.random.Generator) -> Patch:
    """Paints specks on the lens: white or blue where the flash lights them, and grey shadows elsewhere."""
    image, shape = patch.image, patch.image.shape[:2]
    for _ in range(int(rng.integers(1, 4))):
        if rng.random() < 0.6:
            colour = tint(rng.uniform(0.2, 0.9), rng.uniform(1.4, 3)) * rng.uniform(0.4, 2.2)
            radius_px = 4 * 6 ** rng.random()
        else:
            colour = -tint(rng.uniform(1.1, 1.9), rng.uniform(0.7, 1.3)) * rng.uniform(0.3, 2)
            radius_px = 4 * 15 ** rng.random()
        speck = spot(rng, shape, rng.random(2) * shape, radius_px, rng.uniform(1, 4)) * (image[..., 1] != 0)
        image = image + speck[..., None] * colour
    return Patch(image, patch.target)


def with_grain_of(patch: Patch, donor: Patch, rng: np.random.Generator) -> Patch:
    """Shows a coarse patch as a sharp camera might."""

    def detail(image: Array, sigma_px: float) -> Array:
        return np.asarray(image - cv2.GaussianBlur(image, (0, 0), sigma_px))

    grain = np.clip(detail(donor.image, 1.3), -0.3, 0.3)
    sharper = patch.image + rng.uniform(0, 1.5) * detail(patch.image, 2) + rng.uniform(0.7, 1.2) * grain
    return Patch(sharper * (patch.image != 0), patch.target)


def as_featureless(patch: Patch, rng: np.random.Generator) -> Patch:
    """Lays haze or a shadow over the whole patch, behind which nothing shows."""
    smooth = cv2.GaussianBlur(patch.image, (0, 0), rng.uniform(10, 25)) * rng.uniform(0.3, 1.5)
    shade = -tint(rng.uniform(0.7, 1.5), rng.uniform(0.5, 1.2)) * rng.uniform(0, 0.8)
    return Patch((smooth + shade) * (patch.image != 0), np.zeros_like(patch.target))


def with_lesions_of(patch: Patch, donor: Patch) -> Patch:
    """Lays the donor's lesions on this background, so that no camera or eye stands for a class."""
    lesions = donor.target.max(axis=2) > 0.5
    around = grow(lesions, 6) & (patch.image[..., 1] != 0)
    if not (ring := around & ~grow(lesions, 2)).any():
        return patch
    weight = cv2.GaussianBlur(around.astype(np.float32), (0, 0), 2)[..., None]
    offset = np.median(patch.image[ring], axis=0) - np.median(donor.image[ring], axis=0)
    image = patch.image + weight * (donor.image + offset - patch.image)
    return Patch(image, np.where(weight > 0.5, donor.target, patch.target))
