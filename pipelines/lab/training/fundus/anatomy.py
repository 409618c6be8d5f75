"""Vessels and the optic disc. No set outlines both, so each teaches one and leaves the other unknown."""

from typing import NamedTuple

import cv2
import numpy as np
from torch import nn

from pipelines.imaging.arrays import Array
from pipelines.imaging.resampling import resize
from pipelines.inference.manifest import NetworkSpec
from pipelines.lab.data.datasets import CHASE_FIELD_DEG, Sample, samples
from pipelines.lab.training.common.augment import any_turn, as_other_camera, cut, pick, points_in
from pipelines.lab.training.common.counter_examples import noise, other_pictures
from pipelines.lab.training.common.loop import Patch, Recipe
from pipelines.lab.training.common.networks import ResNetUNet
from pipelines.lab.training.setup import Setup
from pipelines.photograph.anatomy import reduced
from pipelines.photograph.view import network_input_of, view_of_photograph

SHAPE = (160, 160)
VESSELS, DISC = 0, 1


class Outlined(NamedTuple):
    image: Array
    mask: Array
    inside: list[tuple[int, int]]
    anywhere: list[tuple[int, int]]
    plaques: list[tuple[int, int]]

    @classmethod
    def of(cls, sample: Sample, column: str, field_of_view_deg: float | None = None) -> "Outlined":
        view = view_of_photograph(sample.photograph(), field_of_view_deg)
        mask = reduced(view.from_source(sample.read(column) > 0) & view.field)
        image, anywhere = reduced(view.network_input), points_in(reduced(view.field) > 0.5)
        return cls(image, mask, points_in(mask > 0.5), anywhere, points_in(image[..., 3] > 0.7) or anywhere)


def as_input(picture: Array) -> Array:
    return network_input_of(resize(picture, 1280, 1280), np.ones((1280, 1280), bool))


class FundusAnatomy(Recipe):
    spec = NetworkSpec(classes=("vessels", "optic_disc"), lower_precisions=("half", "8 bits"), rewrite_for_cpu=True)
    channels = 4
    batch_size = 8
    steps = 3000
    data_sets = ("idrid", "hrf", "fives", "chase_db1", "scikit-image")

    def __init__(self, setup: Setup) -> None:
        data = setup.public
        self.discs = [Outlined.of(s, "disc") for s in samples(data, "fundus/idrid_seg", "train")]
        self.vessels = [
            *(Outlined.of(s, "vessels") for name in ("hrf", "fives") for s in samples(data, f"fundus/{name}", "train")),
            *(
                Outlined.of(s, "vessels", field_of_view_deg)
                for s in samples(data, "fundus/chase_db1", "train")
                for field_of_view_deg in (CHASE_FIELD_DEG, None)  # Many files do not state theirs.
            ),
        ]
        self.others = [reduced(as_input(picture)) for picture in other_pictures()]

    def network(self) -> nn.Module:
        return ResNetUNet(self.channels, 2)

    def patch(self, rng: np.random.Generator) -> Patch:
        draw, turn = rng.random(), any_turn(rng)
        target = np.zeros((*SHAPE, 2), np.float32)
        if draw < 0.03:
            return Patch(noise(rng, (*SHAPE, self.channels), rng.uniform(0.3, 4)) * rng.uniform(0.1, 0.5), target)
        if draw < 0.12:
            return Patch(
                as_other_camera(cut(pick(rng, self.others), rng.integers(0, 640, 2).tolist(), SHAPE, turn), rng), target
            )
        part = VESSELS if draw < 0.66 else DISC
        eye = pick(rng, self.vessels if part == VESSELS else self.discs)
        other = eye.plaques if part == DISC and rng.random() < 0.5 else eye.anywhere
        centre = np.add(pick(rng, pick(rng, (eye.inside, other))), rng.integers(-30, 31, 2)).tolist()
        contrast = cut(eye.image, centre, SHAPE, turn)
        target[..., part], target[..., 1 - part] = cut(eye.mask, centre, SHAPE, turn), -1
        if rng.random() < 0.05:  # It is so far out of focus that no vessel counts as seen.
            contrast = cv2.GaussianBlur(contrast, (0, 0), rng.uniform(5, 12)) * 1.5
            target[..., VESSELS] = 0
        return Patch(as_other_camera(contrast, rng), target)
