"""The readable retina of wide-field images, from a few outlines and many painted lashes."""

import cv2
import numpy as np
from torch import nn

from pipelines.evaluation.datasets import optos_images, samples
from pipelines.evaluation.field_outlines import field_outline
from pipelines.fundus.view import find_field
from pipelines.regions import grow, shrink
from pipelines.resampling import resize
from pipelines.training.augment import around_one, cut, pick
from pipelines.training.counter_examples import noise, other_pictures
from pipelines.training.loop import Patch, Recipe, Setup
from pipelines.training.networks import ResNetUNet
from pipelines.types import Array
from pipelines.uwf.field import THUMBNAIL, normalise, thumbnail


def with_lashes(patch: Patch, rng: np.random.Generator) -> Patch:
    """A fan of dark strokes from above or below."""
    rows, columns = THUMBNAIL
    strokes = np.zeros(THUMBNAIL, np.uint8)
    edge, inward = pick(rng, ((0, 1), (rows, -1)))
    middle, length = rng.uniform(0, columns), rng.uniform(0.15, 0.4) * rows
    for x in rng.normal(middle, 25, rng.integers(6, 20)):
        tip = x + 0.4 * (columns / 2 - x) + rng.normal(0, 6), edge + inward * length * rng.uniform(0.6, 1)
        cv2.line(strokes, (int(x), edge), (int(tip[0]), int(tip[1])), 255, int(rng.integers(1, 4)), cv2.LINE_AA)
    shade = cv2.GaussianBlur(strokes, (0, 0), rng.uniform(0.5, 1.5)) / 255 * rng.uniform(0.5, 0.95)
    return Patch(patch.image * (1 - shade[..., None]), patch.target * ~grow(strokes > 0, 4)[..., None])


class UwfField(Recipe):
    channels = 2
    batch_size = 6
    steps = 500
    data_sets = ("mshf", "uwafa", "lpuwf", "odir", "scikit-image")

    def __init__(self, setup: Setup) -> None:
        data = setup.data
        self.optos = [
            Patch(thumbnail(s.photograph()), field_outline(s, *THUMBNAIL)) for s in optos_images(data, "train")
        ]
        # True-colour wide-field cameras have a plain round aperture, like these.
        photographs = [s.photograph() for s in samples(data, "fundus/odir", "train")[::6]]
        self.round = [
            Patch(thumbnail(rgb), shrink(resize(find_field(rgb).astype(np.float32), *THUMBNAIL) > 0.5, 3))
            for rgb in photographs
        ]
        self.others = [Patch(thumbnail(picture), np.zeros(THUMBNAIL, bool)) for picture in other_pictures()]

    def network(self) -> nn.Module:
        return ResNetUNet(self.channels, 1)

    def patch(self, rng: np.random.Generator) -> Patch:
        source = pick(rng, (self.optos, self.round, self.others)[rng.choice(3, p=[0.72, 0.22, 0.06])])
        angle = rng.normal(0, 0.15)
        turn: Array = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turn = turn * rng.choice([-1, 1], 2) * [around_one(rng, 1.15), around_one(rng, 1.25)]
        centre = (np.array(THUMBNAIL) / 2 + rng.normal(0, 8, 2)).tolist()
        patch = Patch(
            cut(source.image, centre, THUMBNAIL, turn), cut(source.target[..., None], centre, THUMBNAIL, turn)
        )
        if rng.random() < 0.35:
            patch = with_lashes(patch, rng)
        lighting = np.exp(rng.uniform(0, 0.25) * resize(noise(rng, (6, 7, 2), 0.6), *THUMBNAIL))
        lit = np.clip(patch.image * lighting * 1.6 ** rng.uniform(-1, 1, 2), 0, 255)
        return Patch(normalise(lit) * around_one(rng, 1.4), patch.target)
