"""Hyperreflective foci: marked ones from one scanner make, and painted ones in normal eyes from another."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from torch import nn

from pipelines.evaluation.datasets import CIRRUS_SPACING, SPECTRALIS_SPACING, Sample, samples
from pipelines.oct.b_scan import normalise, respace
from pipelines.oct.foci import SPACING
from pipelines.regions import grow, label
from pipelines.training.augment import cut, pick, points_in
from pipelines.training.loop import Patch, Recipe
from pipelines.training.networks import SmallUNet
from pipelines.training.oct_augment import any_tilt, as_other_scanner
from pipelines.types import Array

SHAPE = (96, 64)
LARGEST_FOCUS_PX = 200  # larger marks are plaques or fibrosis


class Marked(NamedTuple):
    b_scan: Array
    target: Array
    foci: list[tuple[int, int]]
    tissue: list[tuple[int, int]]


def tissue_of(b_scan: Array) -> list[tuple[int, int]]:
    return points_in(cv2.blur(b_scan, (15, 15)) > 0.3, 500)


def marked(sample: Sample) -> Marked:
    """Two readings agree on under half of the foci, so a mark that only one has counts for less."""
    b_scan = respace(normalise(sample.read()), CIRRUS_SPACING, SPACING)
    readings = np.array([sample.read(column) > 0 for column in ("label", "label2") if sample.row[column]])
    target = np.sqrt(readings.mean(axis=0), dtype=np.float32)
    _, labels = label(target > 0)
    large = (np.bincount(labels.ravel()) > LARGEST_FOCUS_PX)[labels] & (labels > 0)
    target[grow(large, 2)] = -1
    _, firsts = np.unique(labels * (target > 0), return_index=True)
    foci = [divmod(int(first), target.shape[1]) for first in firsts[1:]]
    return Marked(b_scan, target, foci, tissue_of(b_scan))


def normal(sample: Sample) -> Marked:
    b_scan = respace(normalise(sample.read()), SPECTRALIS_SPACING, SPACING)
    return Marked(b_scan, np.zeros(b_scan.shape, bool), [], tissue_of(b_scan))


def with_painted_foci(patch: Patch, rng: np.random.Generator) -> Patch:
    """Bright dots in the dim layers above the RPE. Without them, the other make would only ever mean "none"."""
    b_scan, target = patch
    smooth = cv2.blur(b_scan, (9, 5))
    rows, columns = np.indices(SHAPE)
    under_surface = np.cumsum(smooth > 0.25, axis=0) > 8
    above_rpe = rows < np.argmax(smooth * (1 + rows / SHAPE[0]), axis=0) - 8
    if places := points_in(under_surface & above_rpe & (smooth > 0.1) & (smooth < 0.5) & (smooth.max(axis=0) > 0.7)):
        for _ in range(rng.integers(1, 6)):
            (row, column), size = pick(rng, places), rng.uniform(1.3, 3)
            dot = np.exp(-((rows - row) ** 2 + (rng.uniform(1, 1.5) * (columns - column)) ** 2) / size**2)
            b_scan = b_scan + dot * (rng.uniform(0.85, 1.25) - smooth[row, column])
            target = np.maximum(target, dot > 0.45)
    return Patch(b_scan.astype(np.float32), target)


class OctFoci(Recipe):
    channels = 1
    batch_size = 24
    steps = 4000
    learning_rate = 3e-3
    data_sets = ("unal_hrf", "kermany")

    def __init__(self, data: Path) -> None:
        self.marked = [marked(s) for s in samples(data, "oct/unal_hrf", "train", empty_unreliable="0")]
        self.normal = [normal(s) for s in samples(data, "oct/kermany", "train", diagnosis="NORMAL")]
        # A few patients hold most marks. The root keeps them from deciding everything.
        self.by_foci = [scan for scan in self.marked for _ in range(round(len(scan.foci) ** 0.5))]

    def network(self) -> nn.Module:
        return SmallUNet(self.channels, 1)

    def patch(self, rng: np.random.Generator) -> Patch:
        draw = rng.random()
        scan = pick(rng, self.by_foci if draw < 0.62 else self.marked if draw < 0.88 else self.normal)
        place = pick(rng, scan.foci if draw < 0.62 else scan.tissue)
        centre = np.add(place, [rng.integers(-32, 33), rng.integers(-24, 25)]).tolist()
        # Marks are a few pixels wide, so half of the patches move by whole pixels.
        tilt = any_tilt(rng, 1.25, 1.2, 0.12) if rng.random() < 0.5 else any_tilt(rng, 1, 1, 0)
        patch = Patch(cut(scan.b_scan, centre, SHAPE, tilt), cut(scan.target, centre, SHAPE, tilt))
        b_scan, target = with_painted_foci(patch, rng) if draw > 0.95 else patch
        return Patch(as_other_scanner(b_scan, rng, 0.5)[..., None], target[..., None])
