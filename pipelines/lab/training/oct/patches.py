"""The patch method's classifier and U-Net. Both learn by cross-entropy alone."""

from typing import NamedTuple

import cv2
import numpy as np
from torch import nn

from pipelines.imaging.arrays import Array, Mask
from pipelines.inference.manifest import NetworkSpec
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import foci_scans
from pipelines.lab.evaluation.oct.readings import segmented
from pipelines.lab.training.common.augment import cut, pick
from pipelines.lab.training.common.loop import Patch, Recipe
from pipelines.lab.training.common.networks import COMPACT, RESNET_50, Backbone, ResNetClassifier, ResNetUNet
from pipelines.lab.training.oct.augment import as_other_scanner
from pipelines.lab.training.setup import Setup
from pipelines.oct.detectors.patches import PATCH_PX, Corner, training_patches, window


class Place(NamedTuple):
    b_scan: Array
    marks: Mask
    corner: Corner


class OnPatches(Recipe):
    channels = 1
    dice_weight = 0.0
    data_sets = ("unal_hrf",)

    def __init__(self, setup: Setup) -> None:
        self.published, models = setup.published_backbones, Models(setup.models)
        self.places: list[Place] = []
        for sample in foci_scans(setup.public, "train"):
            b_scan, marks = segmented(sample, models), sample.read("label") > 0
            self.places += [Place(b_scan.image, marks, corner) for corner in training_patches(b_scan)]
        self.positive = [place for place in self.places if place.marks[window(place.corner)].any()]

    def augmented(self, place: Place, rng: np.random.Generator) -> Patch:
        """Applies the paper's turn, flip and brightness, and other speckle. A turn blurs a focus, so half have none."""
        turn = cv2.getRotationMatrix2D((0, 0), pick(rng, (0, rng.uniform(-10, 10))), 1)[:, :2] * [pick(rng, (-1, 1)), 1]
        centre = np.add(place.corner, PATCH_PX // 2).tolist()
        b_scan, marks = (cut(image, centre, (PATCH_PX, PATCH_PX), turn) for image in (place.b_scan, place.marks))
        return Patch(as_other_scanner(b_scan * rng.uniform(0.8, 1.2), rng, 0.3)[..., None], marks[..., None])


class OctPatchClassifier(OnPatches):
    spec = NetworkSpec(classes=("has_focus",))
    batch_size = 16
    steps = 800
    learning_rate = 1e-3

    def network(self) -> nn.Module:
        return ResNetClassifier(self.channels, RESNET_50 if self.published else COMPACT)

    def patch(self, rng: np.random.Generator) -> Patch:
        b_scan, marks = self.augmented(pick(rng, self.places), rng)
        return Patch(b_scan, marks.max(keepdims=True) > 0.25)


class OctPatchUNet(OnPatches):
    spec = NetworkSpec(classes=("hyperreflective_focus",), stride_px=32)
    batch_size = 10
    steps = 1200
    learning_rate = 3e-3

    def network(self) -> nn.Module:
        return ResNetUNet(self.channels, 1, Backbone(34, stages=4) if self.published else COMPACT)

    def patch(self, rng: np.random.Generator) -> Patch:
        return self.augmented(pick(rng, self.positive), rng)
