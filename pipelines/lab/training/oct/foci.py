"""Hyperreflective foci: marked ones from one scanner make, and painted ones in eyes from another."""

from typing import NamedTuple

import cv2
import numpy as np
from torch import nn

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import grow, label
from pipelines.inference.manifest import NetworkSpec
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample, samples
from pipelines.lab.evaluation.oct.readings import segmented
from pipelines.lab.evaluation.threads import each
from pipelines.lab.training.common.augment import cut, pick, points_in
from pipelines.lab.training.common.loop import UNKNOWN, Patch, Predict, Recipe
from pipelines.lab.training.common.networks import SmallUNet
from pipelines.lab.training.oct.augment import any_tilt, as_other_scanner
from pipelines.lab.training.setup import Setup
from pipelines.oct.detectors.foci import SPACING
from pipelines.oct.detectors.network import network_input

SHAPE = (64, 80)
LARGEST_FOCUS_PX = 200  # Larger marks are plaques or fibrosis.
LIBERAL_BATCH = "VO"  # It marks over twice as many foci in the same scans, so it gets a map of its own.


class Marked(NamedTuple):
    image: Array
    target: Array  # rows, columns, and the strict and the liberal reading
    foci: list[tuple[int, int]]
    tissue: list[tuple[int, int]]


def marked(sample: Sample, models: Models) -> Marked:
    """A normal eye has no marks, and counts as read both ways."""
    b_scan = segmented(sample, models).at(SPACING)
    target = np.full((*b_scan.image.shape, 2), UNKNOWN if sample.row["label"] else 0, np.int8)
    for column, liberal in (("label", sample.row.get("batch") == LIBERAL_BATCH), ("label2", True)):
        if sample.row.get(column):
            target[..., int(liberal)] = sample.read(column) > 0
    _, labels = label(target.max(axis=2) > 0)
    large = (np.bincount(labels.ravel()) > LARGEST_FOCUS_PX)[labels] & (labels > 0)
    target[grow(large, 2)] = UNKNOWN
    _, firsts = np.unique(labels * ~large, return_index=True)
    foci = [divmod(int(first), target.shape[1]) for first in firsts[1:]]
    return Marked(network_input(b_scan).astype(np.float16), target, foci, points_in(b_scan.band, 500))


def with_painted_foci(patch: Patch, rng: np.random.Generator) -> Patch:
    """Paints bright dots in the dim layers. Without them, the other make would only ever mean "none"."""
    image, target = patch
    smooth, (rows, columns) = cv2.blur(image[..., 0], (9, 5)), np.indices(SHAPE)
    if places := points_in((image[..., 1] > 0.15) & (image[..., 3] > 0.15) & (smooth < 0.55)):
        for _ in range(rng.integers(1, 6)):
            (row, column), size = pick(rng, places), rng.uniform(1.3, 3)
            dot = np.exp(-((rows - row) ** 2 + (rng.uniform(1, 1.5) * (columns - column)) ** 2) / size**2)
            image[..., 0] += dot * (rng.uniform(0.85, 1.25) - smooth[row, column])
            target[dot > 0.45] = 1
    return Patch(image, target)


class OctFoci(Recipe):
    spec = NetworkSpec(
        classes=("strict_focus", "liberal_focus"),
        lower_precisions=("half",),
        rewrite_for_cpu=True,
        shares_cores=True,
        gpu_batch=8,
        fixed_steps_px=(256, 16),
    )
    channels = 4
    batch_size = 24
    steps = 3000
    learning_rate = 3e-3
    revisions = (0.4,)
    data_sets = ("unal_hrf", "kermany")

    def __init__(self, setup: Setup) -> None:
        models = Models(setup.models)
        self.marked, self.normal = (
            [scan for scan in each(lambda sample: marked(sample, models), chosen) if scan.tissue]
            for chosen in (
                samples(setup.public, "oct/unal_hrf", "train", empty_unreliable="0"),
                samples(setup.public, "oct/kermany", "train", diagnosis="NORMAL"),
            )
        )
        # A few patients hold most marks. The root keeps them from deciding everything.
        self.by_foci = [scan for scan in self.marked for _ in range(round(len(scan.foci) ** 0.5))]
        self.mistaken = self.normal

    def network(self) -> nn.Module:
        return SmallUNet(self.channels, 2)

    def revise(self, predict: Predict) -> None:
        """Keep the places in normal eyes that pass for foci. Most are vessels in cross-section."""
        self.mistaken = []
        for scan in self.normal:
            false = (predict(scan.image).max(axis=2) > 0.3) & (scan.image[..., [1, 3]].min(axis=2) > 0)
            self.mistaken += [scan._replace(tissue=points_in(false) or scan.tissue)]

    def patch(self, rng: np.random.Generator) -> Patch:
        draw = rng.random()
        scan = pick(rng, self.by_foci if draw < 0.62 else self.marked if draw < 0.82 else self.mistaken)
        place = pick(rng, scan.foci if draw < 0.62 else scan.tissue)
        centre = np.add(place, [rng.integers(-20, 21), rng.integers(-32, 33)]).tolist()
        # Marks are a few pixels wide, so half of the patches move by whole pixels.
        tilt = any_tilt(rng, 1.25, 1.2, 0.12) if rng.random() < 0.5 else any_tilt(rng, 1, 1, 0)
        patch = Patch(cut(scan.image, centre, SHAPE, tilt), cut(scan.target, centre, SHAPE, tilt))
        image, target = with_painted_foci(patch, rng) if draw > 0.96 else patch
        image[..., 0] = as_other_scanner(image[..., 0], rng, 0.5)
        return Patch(image, target)
