"""The fovea, from IDRiD's marked centres. The disc is a second output, since it shows where the fovea must be."""

from typing import NamedTuple

import numpy as np
from torch import nn

from pipelines.fundus.fovea import thumbnail
from pipelines.imaging.arrays import Array
from pipelines.inference.manifest import NetworkSpec
from pipelines.lab.data.datasets import Sample, graded_eyes
from pipelines.lab.training.common.augment import around_one, cut, pick, rotation
from pipelines.lab.training.common.loop import Patch, Recipe
from pipelines.lab.training.common.networks import SmallUNet
from pipelines.lab.training.fundus.painting import spot
from pipelines.lab.training.setup import Setup
from pipelines.photograph.view import view_of_photograph

SHAPE = (112, 112)
RADIUS_PX = 4.5  # In the thumbnail this is about 0.6 mm.


class Marked(NamedTuple):
    image: Array
    centres: Array  # The fovea and the disc each have a row and a column.

    @classmethod
    def of(cls, sample: Sample) -> "Marked":
        view = view_of_photograph(sample.photograph())
        image, corner = thumbnail(view), [side.start for side in view.box]
        centres = np.array([sample.point("fovea"), sample.point("disc")]) - corner
        return cls(image, (centres + 0.5) * view.scale * image.shape[1] / view.field.shape[1] - 0.5)


class FundusFovea(Recipe):
    spec = NetworkSpec(classes=("fovea", "optic_disc"))
    channels = 4
    batch_size = 12
    steps = 1500
    learning_rate = 4e-3
    data_sets = ("idrid",)

    def __init__(self, setup: Setup) -> None:
        self.samples = graded_eyes(setup.public, "train")
        self.loaded: dict[str, Marked] = {}

    def network(self) -> nn.Module:
        return SmallUNet(self.channels, 2, (8, 16, 32, 48, 64))

    def patch(self, rng: np.random.Generator) -> Patch:
        sample = pick(rng, self.samples)
        if sample.patient not in self.loaded:
            self.loaded[sample.patient] = Marked.of(sample)
        eye = self.loaded[sample.patient]
        centre, radius_px, zoom = np.array(eye.image.shape[:2]) / 2 + rng.normal(0, 4, 2), 80.0, around_one(rng, 1.25)
        if rng.random() < 0.45:  # This is a narrower field, often on the disc and without the fovea.
            around = eye.centres[1] if rng.random() < 0.5 else rng.uniform(0.2, 0.8, 2) * eye.image.shape[:2]
            centre, radius_px = around + rng.normal(0, 6, 2), rng.uniform(26, 45)
            zoom = pick(rng, (zoom, radius_px / 53))  # With no stated field of view, it is enlarged.
        turn = zoom * rotation(rng.normal(0, 0.2)) * rng.choice((-1, 1), 2)
        image = cut(eye.image, centre.tolist(), SHAPE, turn)
        steps = np.moveaxis(np.indices(SHAPE)[::-1], 0, 2) - SHAPE[0] // 2
        source = centre + (steps @ turn.T)[..., ::-1]
        field = (np.linalg.norm(source - centre, axis=2) < radius_px) & (image[..., 1] != 0)
        target = np.linalg.norm(source[:, :, None] - eye.centres, axis=3) < RADIUS_PX
        if rng.random() < 0.3:  # A small pupil casts a shadow that looks like a macula.
            shadow = [spot(rng, SHAPE, rng.uniform(20, 92, 2), rng.uniform(4, 16), 1)] * self.channels
            image -= np.dstack(shadow) * rng.uniform(0.3, 2)
        image *= around_one(rng, 1.5) * 1.4 ** rng.uniform(-1, 1, self.channels)
        image += rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 0.12)
        return Patch(image * field[..., None], target & field[..., None])
