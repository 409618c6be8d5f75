"""Four lesion classes from IDRiD's outlines, with eyes free of retinopathy as counter-examples."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import nn

from pipelines.evaluation.datasets import CHASE_FIELD_DEG, Sample, optos_images, samples
from pipelines.evaluation.field_outlines import field_outline
from pipelines.fundus.view import view_of_photograph
from pipelines.regions import grow, label, shrink
from pipelines.resampling import rescale, resize
from pipelines.training.augment import any_turn, as_other_camera, cut, pick, points_in
from pipelines.training.loop import Patch, Predict, Recipe
from pipelines.training.networks import ResNetUNet
from pipelines.types import PHOTOGRAPH_LESIONS, Array, Kind, Mask, Scan
from pipelines.uwf import pipeline as uwf

PATCH_PX = 128
SHAPE = (PATCH_PX, PATCH_PX)
FULL_OF_LESIONS = ("images/UWF-mosaic-113.jpg", "images/UWF-mosaic-119.jpg")


@dataclass
class Photograph:
    contrast: Array
    lesions: Mask  # rows, columns, classes
    anywhere: list[tuple[int, int]]

    @classmethod
    def of(cls, sample: Sample, field_of_view_deg: float | None = None) -> "Photograph":
        view = view_of_photograph(sample.photograph(), field_of_view_deg)
        lesions = np.broadcast_to(False, (*view.field.shape, len(PHOTOGRAPH_LESIONS)))
        if sample.row["label"]:
            lesions = np.dstack([view.from_source(mask) & view.field for mask in sample.lesion_masks()])
        return cls(view.contrast.astype(np.float16), lesions, points_in(view.field))


Place = tuple[Photograph, list[tuple[int, int]]]


def places(photograph: Photograph, mask: Mask) -> list[Place]:
    """An entry for each region, and more for large ones, so that neither dots nor plaques prevail."""
    count, labels = label(mask)
    points, numbers = np.argwhere(mask), labels[mask]
    found: list[Place] = []
    for number in range(1, count + 1):
        own = points[numbers == number]
        spread = [(row, column) for row, column in own[:: len(own) // 50 + 1].tolist()]
        found += [(photograph, spread)] * (1 + int(np.sqrt(len(own)) / 8))
    return found


def wide_field_backgrounds(sample: Sample) -> list[Array]:
    """Patches of choroid, laser scars and compression. They are unlabelled, but a lesion in one is rare."""
    rgb = sample.photograph()
    view = uwf.view_of(Scan(Kind.UWF, rgb[None]), field_outline(sample, *rgb.shape[:2]))
    return [cut(view.contrast, centre, SHAPE, np.eye(2)) for centre in points_in(shrink(view.field, PATCH_PX), 300)]


class FundusLesions(Recipe):
    channels = 3
    batch_size = 12
    steps = 7000
    data_sets = ("idrid", "hrf", "odir", "chase_db1", "mshf", "uwafa", "lpuwf")
    revisions = (0.25, 0.6)

    def __init__(self, data: Path) -> None:
        self.sick = [Photograph.of(s) for s in samples(data, "fundus/idrid_seg", "train")]
        self.healthy = [
            *map(Photograph.of, samples(data, "fundus/idrid_grading", "train", dr_grade="0")),
            *map(Photograph.of, samples(data, "fundus/hrf", "train", diagnosis="glaucoma")),
            *map(Photograph.of, samples(data, "fundus/odir", "train", group="normal")[::3]),
            *(Photograph.of(s, CHASE_FIELD_DEG) for s in samples(data, "fundus/chase_db1", "train")[::2]),
        ]
        self.lesions = [
            [found for eye in self.sick if (found := places(eye, eye.lesions[..., index]))]
            for index in range(len(PHOTOGRAPH_LESIONS))
        ]
        optos = [s for s in optos_images(data, "train") if s.row["image"] not in FULL_OF_LESIONS]
        self.backgrounds = [patch for sample in optos for patch in wide_field_backgrounds(sample)]
        self.false_alarms: list[list[Place]] = []

    def network(self) -> nn.Module:
        return ResNetUNet(self.channels, len(PHOTOGRAPH_LESIONS))

    def revise(self, predict: Predict) -> None:
        """Add the places where the network draws something far from any lesion."""
        for eye in (*self.sick, *self.healthy):
            wrong = (predict(eye.contrast).max(axis=2) > 0.5) & ~grow(eye.lesions.max(axis=2), 8)
            if found := places(eye, wrong):
                self.false_alarms.append(found)

    def patch(self, rng: np.random.Generator) -> Patch:
        draw = rng.random()
        if draw < 0.64:
            eye, points = pick(rng, pick(rng, self.lesions[rng.choice(4, p=[0.25, 0.17, 0.36, 0.22])]))
        elif draw < 0.86 and self.false_alarms:
            eye, points = pick(rng, pick(rng, self.false_alarms))
        else:
            eye = pick(rng, pick(rng, (self.sick, self.healthy)))
            points = eye.anywhere
        centre = np.add(pick(rng, points), rng.integers(-44, 45, 2)).tolist()
        turn = any_turn(rng)
        contrast, lesions = cut(eye.contrast, centre, SHAPE, turn), cut(eye.lesions, centre, SHAPE, turn)
        if rng.random() > 0.15:
            return Patch(as_other_camera(contrast, rng), lesions)
        # As a wide-field device would show it; one in three is its background alone.
        shown = rng.random() < 2 / 3
        coarse = resize(rescale(contrast, 1 / rng.uniform(1.3, 2.8)), *SHAPE) * [shown, shown, 0]
        background = np.rot90(pick(rng, self.backgrounds), int(rng.integers(4))) * rng.uniform(
            0.6, 1.1 if shown else 1.6
        )
        return Patch(coarse * rng.uniform(0.9, 1.4) + background, lesions * shown)
