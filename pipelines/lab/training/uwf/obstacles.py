"""Things that hide the retina, put into a thumbnail of red and green: lashes, lids, captions and floaters."""

import string

import cv2
import numpy as np

from pipelines.imaging.regions import grow
from pipelines.imaging.resampling import resize
from pipelines.lab.training.common.augment import around_one, pick
from pipelines.lab.training.common.counter_examples import noise
from pipelines.lab.training.common.loop import Patch
from pipelines.lab.training.fundus.painting import spot
from pipelines.uwf.place.field import THUMBNAIL


def with_lashes(patch: Patch, rng: np.random.Generator) -> Patch:
    """Paints a fan of dark strokes from above or below."""
    rows, columns = THUMBNAIL
    strokes = np.zeros(THUMBNAIL, np.uint8)
    edge, inward = pick(rng, ((0, 1), (rows, -1)))
    middle, length = rng.uniform(0, columns), rng.uniform(0.15, 0.4) * rows
    for x in rng.normal(middle, 25, rng.integers(6, 20)):
        tip = x + 0.4 * (columns / 2 - x) + rng.normal(0, 6), edge + inward * length * rng.uniform(0.6, 1)
        cv2.line(strokes, (int(x), edge), (int(tip[0]), int(tip[1])), 255, int(rng.integers(2, 5)), cv2.LINE_AA)
    shade = cv2.GaussianBlur(strokes, (0, 0), rng.uniform(0.8, 2.5)) / 255 * rng.uniform(0.5, 0.95)
    return Patch(patch.image * (1 - shade[..., None]), patch.target * ~grow(strokes > 0, 4)[..., None])


def with_lid(patch: Patch, rng: np.random.Generator) -> Patch:
    """Paints a lid across one side, as a true-colour camera shows it: a shadow, and then a bright or striped band."""
    rows, columns = THUMBNAIL
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    angle = rng.normal(0, 0.45) + pick(rng, (0, np.pi))
    along, across = x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle)
    depth = across + rng.uniform(-0.1, 0.25) * along**2 - rng.uniform(0.4, 0.9)
    shadow = rng.uniform(0.1, 0.8) * np.exp(-((np.minimum(depth, 0) / rng.uniform(0.1, 0.45)) ** 2))
    lit = cv2.GaussianBlur((patch.image.max(axis=2) > 12).astype(np.float32), (0, 0), 0.5)
    width = rng.uniform(0.015, 0.06)
    cover = lit / (1 + np.exp(1.5 - depth / width))
    stripes = 1 + rng.uniform(0, 0.3) ** 2 * np.sin(depth * rng.uniform(60, 300))
    # Skin is often of the retina's own colour, and then only the shadow before it gives it away.
    retina = np.median(patch.image[rows // 4 : -rows // 4, columns // 4 : -columns // 4], axis=(0, 1))
    tint = pick(rng, ((1, around_one(rng, 1.4)), (1, around_one(rng, 1.4)), (1.3, 0.7), (rng.uniform(0.2, 1), 1.5)))
    colour = retina * tint * 2.6 ** rng.random() * (1 + rng.uniform(0, 1.5) * depth.clip(0)[..., None])
    image = patch.image * ((1 - shadow) * (1 - cover))[..., None] + (cover * stripes)[..., None] * colour
    image *= 1 + cover[..., None] * rng.uniform(0, 0.15) * resize(noise(rng, (12, 5), 0.6), rows, columns)[..., None]
    image *= 1 + cover[..., None] * rng.uniform(0, 0.03) * noise(rng, image.shape, rng.uniform(0.3, 1.5))
    return Patch(image, patch.target * (depth < -0.02)[..., None])


def with_caption(patch: Patch, rng: np.random.Generator) -> Patch:
    """Burns in lines of text near a corner."""
    rows, columns = THUMBNAIL
    letters = np.zeros((4 * rows, 4 * columns), np.uint8)
    left, top = rng.uniform(0, 0.12, 2) + rng.choice((0, 0.72), 2)
    size = rng.uniform(0.35, 0.9)
    for line in range(int(rng.integers(1, 5))):
        words = "".join(rng.choice(list(string.ascii_letters + string.digits + " " * 9), int(rng.integers(4, 22))))
        corner = int(left * letters.shape[1]), int(top * letters.shape[0] + 32 * size * (line + 1))
        cv2.putText(letters, words, corner, cv2.FONT_HERSHEY_SIMPLEX, size, 255, int(rng.integers(1, 3)))
    cover = resize(letters, rows, columns)[..., None] / 255
    image = patch.image * (1 - cover) + cover * rng.uniform(180, 255)
    return Patch(image, patch.target * ~grow(cover[..., 0] > 0, 3)[..., None])


def with_spots(patch: Patch, rng: np.random.Generator) -> Patch:
    """Floaters pass for the fovea, and reflexes and plaques for the disc."""
    image = patch.image
    for _ in range(int(rng.integers(1, 4))):
        plane = spot(rng, THUMBNAIL, rng.uniform(0.15, 0.85, 2) * THUMBNAIL, 2 * 6 ** rng.random(), rng.uniform(1, 4))
        gain = pick(rng, (-0.7, -0.7, 1.5)) * rng.uniform(0.3, 1) * rng.uniform(0.4, 1, 2)
        image = image * (1 + plane[..., None] * gain)
    return Patch(image, patch.target)
