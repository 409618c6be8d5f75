"""The retina's layers: from one scanner's outlines, then also from the network's own surest ones on two others."""

from typing import NamedTuple

import cv2
import numpy as np
from torch import nn

from pipelines.imaging.arrays import Array
from pipelines.imaging.geometry import Spacing
from pipelines.inference.manifest import NetworkSpec
from pipelines.lab.data.datasets import CIRRUS_SPACING, SPECTRALIS_SPACING, Sample, samples
from pipelines.lab.evaluation.oct.outlines import outlined_layers
from pipelines.lab.training.common.augment import around_one, cut, pick, points_in
from pipelines.lab.training.common.counter_examples import noise, other_pictures
from pipelines.lab.training.common.loop import UNKNOWN, Patch, Predict, Recipe
from pipelines.lab.training.common.networks import NestedUNet
from pipelines.lab.training.oct.augment import any_tilt, as_other_scanner
from pipelines.lab.training.setup import Setup
from pipelines.oct.b_scan import Layers, normalise, respace, usual_spacing, wedges_of
from pipelines.oct.retina import BAND, NERVE_HEAD, SPACING, layers_of

SHAPE = (208, 112)
SUREST_SHARE = 0.7


class Layered(NamedTuple):
    b_scan: Array
    target: Array
    inside: list[tuple[int, int]]


def prepared(pixels: Array, spacing: Spacing) -> Array:
    return respace(normalise(pixels, wedges_of(pixels)), spacing, SPACING)


def regions(layers: Layers, rows: int) -> list[Array]:
    return [layers._replace(ilm=top).band(rows) for top in layers[:-1]]


def outlined(sample: Sample, spacing: Spacing) -> Layered:
    layers, nerve_head = outlined_layers(sample)
    target = np.dstack([respace(mask, spacing, SPACING) for mask in (*regions(layers, len(nerve_head)), nerve_head)])
    return Layered(prepared(sample.read(), spacing), target, points_in(target.max(axis=2) > 0.5))


def model_labelled(b_scan: Array, predict: Predict) -> tuple[float, Layered]:
    """Gives the network's doubt and its labels. These scans are of the macula, but a wide one can reach the disc."""
    maps = (predict(b_scan[..., None]) + predict(b_scan[:, ::-1, None])[:, ::-1]) / 2
    layers = layers_of(list(np.moveaxis(maps[..., :NERVE_HEAD], -1, 0)), SPACING)
    target = np.dstack([*regions(layers, len(b_scan)), np.zeros(b_scan.shape, np.int8)])
    side = max(b_scan.shape[1] // 2 - round(2.4 / SPACING.column_mm), 1)
    target[:, :side, NERVE_HEAD] = target[:, -side:, NERVE_HEAD] = UNKNOWN
    band = target[..., BAND] > 0
    doubt = np.abs(maps[..., BAND] - band).sum() / band.sum() if band.any(axis=0).mean() > 0.95 else np.inf
    return float(doubt), Layered(b_scan, target, points_in(band))


def swollen(patch: Patch, rng: np.random.Generator) -> Patch:
    """Stretch the depth around one place, as oedema and a curved eye do."""
    rows, columns = np.indices(SHAPE, np.float32)
    bump = np.exp(-(((columns - rng.uniform(0, SHAPE[1])) / rng.uniform(25, 80)) ** 2))
    pivot = SHAPE[0] * 0.7
    rows = (pivot + (rows - pivot + bump * rng.normal(0, 12)) / (1 + bump * 2 * rng.random() ** 2)).astype(np.float32)
    return Patch(*(cv2.remap(image, columns, rows, cv2.INTER_LINEAR) for image in patch))


def in_other_light(patch: Patch, rng: np.random.Generator) -> Array:
    """Scanners differ in how bright each layer is, and the choroid most of all. Vessels and blood cast shadows."""
    band, outer = patch.target[..., BAND], patch.target[..., 1]
    below = np.maximum.accumulate(band) - band
    gain = 1 + below * rng.uniform(-0.4, 0.7) + (band - outer) * (around_one(rng, 1.3) - 1)
    shadow = np.exp(-(((np.arange(SHAPE[1]) - rng.uniform(0, 2 * SHAPE[1])) / rng.uniform(1, 9)) ** 2))
    return np.asarray(patch.image * cv2.blur(gain * (1 - (below + outer) * shadow * rng.uniform(0.3, 0.85)), (1, 9)))


class OctRetina(Recipe):
    spec = NetworkSpec(
        classes=("below_ilm", "below_outer_nuclear", "below_inner_segments", "below_rpe", "nerve_head"),
        lower_precisions=("half",),
        rewrite_for_cpu=True,
        shares_cores=True,
        gpu_batch=8,
    )
    channels = 1
    batch_size = 8
    steps = 2000
    learning_rate = 2e-3
    revisions = (0.45, 0.72)
    data_sets = ("guo_layers", "nr206", "unal_hrf", "kermany", "other_modalities", "scikit-image")

    def __init__(self, setup: Setup) -> None:
        data = setup.public
        self.outlined = [outlined(s, SPECTRALIS_SPACING) for s in samples(data, "oct/guo_layers", "train")]
        self.outlined += [scan for scan in self.outlined if not scan.target[..., NERVE_HEAD].any()]
        self.outlined += 3 * [outlined(s, usual_spacing(500, 750)) for s in samples(data, "oct/nr206_sample", "train")]
        self.unlabelled = [
            [prepared(s.read(), spacing) for s in samples(data, name, "train")[::2]]
            for name, spacing in (("oct/unal_hrf", CIRRUS_SPACING), ("oct/kermany", SPECTRALIS_SPACING))
        ]
        self.model_labelled: list[Layered] = []
        photographs = [s.read() for s in samples(data, "uwf/other_modalities", "train")]
        others = [*photographs, *(picture[..., 1] for picture in other_pictures())]
        self.others = [prepared(pixels, usual_spacing(*pixels.shape)) for pixels in others]

    def network(self) -> nn.Module:
        return NestedUNet(self.channels, NERVE_HEAD + 1)

    def revise(self, predict: Predict) -> None:
        self.model_labelled = []
        for b_scans in self.unlabelled:
            ranked = sorted((model_labelled(b_scan, predict) for b_scan in b_scans), key=lambda entry: entry[0])
            self.model_labelled += [scan for doubt, scan in ranked[: int(SUREST_SHARE * len(ranked))] if doubt < np.inf]

    def patch(self, rng: np.random.Generator) -> Patch:
        draw, tilt = rng.random(), any_tilt(rng, across=1.6, depth=1.25, slope=0.3)
        nothing = np.zeros((*SHAPE, NERVE_HEAD + 1), np.float32)
        if draw < 0.02:
            speckle = noise(rng, (*SHAPE, 1), rng.uniform(0.3, 2))
            return Patch(speckle * rng.uniform(0, 0.3) + rng.uniform(0, 0.4), nothing)
        if draw < 0.06:
            picture = cut(pick(rng, self.others), rng.integers(50, 220, 2).tolist(), SHAPE, tilt)
            return Patch(picture[..., None], nothing)
        scan = pick(rng, self.model_labelled if draw < 0.4 and self.model_labelled else self.outlined)
        row, column = pick(rng, scan.inside)
        centre = row + int(rng.normal(0, 32)), min(max(column, 35), scan.b_scan.shape[1] - 35)
        patch = Patch(cut(scan.b_scan, centre, SHAPE, tilt), cut(scan.target, centre, SHAPE, tilt))
        patch = swollen(patch, rng) if rng.random() < 0.4 else patch
        b_scan = in_other_light(patch, rng) if rng.random() < 0.5 else patch.image
        if rng.random() < 0.25:  # This stands for a burned-in icon.
            corner = rng.integers(0, SHAPE[::-1])
            cv2.rectangle(b_scan, corner.tolist(), (corner + rng.integers(8, 50, 2)).tolist(), rng.uniform(0.4, 1.5))
        b_scan = as_other_scanner(b_scan, rng, 1.0)[..., None]
        # A retina too near the scanner folds over, and its mirror image is not to be read.
        return Patch(b_scan[::-1], nothing) if draw > 0.975 else Patch(b_scan, patch.target)
