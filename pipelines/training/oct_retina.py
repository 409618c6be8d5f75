"""The retina band: from one scanner's outlines, then also from the network's own surest bands on two others."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from torch import nn

from pipelines.evaluation.datasets import CIRRUS_SPACING, SPECTRALIS_SPACING, Sample, retina_band, samples
from pipelines.oct.b_scan import normalise, respace, usual_spacing
from pipelines.oct.retina import SPACING, band_of
from pipelines.training.augment import cut, pick, points_in
from pipelines.training.counter_examples import noise, other_pictures
from pipelines.training.loop import Patch, Predict, Recipe
from pipelines.training.networks import ResNetUNet
from pipelines.training.oct_augment import any_tilt, as_other_scanner
from pipelines.types import Array, Spacing

SHAPE = (224, 112)
SUREST_SHARE = 0.7


class Banded(NamedTuple):
    b_scan: Array
    band: Array
    inside: list[tuple[int, int]]


def prepared(pixels: Array, spacing: Spacing) -> Array:
    return respace(normalise(pixels), spacing, SPACING)


def outlined(sample: Sample, spacing: Spacing) -> Banded:
    band = respace(retina_band(sample), spacing, SPACING)
    return Banded(prepared(sample.read(), spacing), band, points_in(band > 0.5))


def swollen(patch: Patch, rng: np.random.Generator) -> Patch:
    """Stretch the depth around one place, as oedema and a curved eye do."""
    rows, columns = np.indices(SHAPE, np.float32)
    bump = np.exp(-(((columns - rng.uniform(0, SHAPE[1])) / rng.uniform(20, 60)) ** 2))
    pivot = SHAPE[0] * 0.6
    rows = (pivot + (rows - pivot + bump * rng.normal(0, 12)) / (1 + bump * rng.uniform(0, 0.8))).astype(np.float32)
    return Patch(*(cv2.remap(image, columns, rows, cv2.INTER_LINEAR) for image in patch))


class OctRetina(Recipe):
    channels = 1
    batch_size = 8
    steps = 1600
    revisions = (0.5, 0.75)
    data_sets = ("guo_layers", "nr206", "unal_hrf", "kermany", "other_modalities", "scikit-image")

    def __init__(self, data: Path) -> None:
        self.outlined = [outlined(s, SPECTRALIS_SPACING) for s in samples(data, "oct/guo_layers", "train")]
        self.outlined += 2 * [outlined(s, usual_spacing(500, 750)) for s in samples(data, "oct/nr206_sample", "train")]
        self.unlabelled = [
            [prepared(s.read(), spacing) for s in samples(data, name, "train")[::2]]
            for name, spacing in (("oct/unal_hrf", CIRRUS_SPACING), ("oct/kermany", SPECTRALIS_SPACING))
        ]
        self.model_labelled: list[Banded] = []
        photographs = [s.read() for s in samples(data, "uwf/other_modalities", "train")]
        others = [*photographs, *(picture[..., 1] for picture in other_pictures())]
        self.others = [prepared(pixels, usual_spacing(*pixels.shape)) for pixels in others]

    def network(self) -> nn.Module:
        return ResNetUNet(self.channels, 1)

    def revise(self, predict: Predict) -> None:
        self.model_labelled = []
        for b_scans in self.unlabelled:
            ranked = []
            for b_scan in b_scans:
                retina = (predict(b_scan[..., None]) + predict(b_scan[:, ::-1, None])[:, ::-1])[..., 0] / 2
                band = band_of(retina, SPACING)
                if band.any(axis=0).mean() > 0.95:
                    doubt = np.abs(retina - band).sum() / band.sum()
                    ranked.append((doubt, Banded(b_scan, band, points_in(band))))
            ranked.sort(key=lambda entry: entry[0])
            self.model_labelled += [banded for _, banded in ranked[: int(SUREST_SHARE * len(ranked))]]

    def patch(self, rng: np.random.Generator) -> Patch:
        draw, tilt = rng.random(), any_tilt(rng, across=1.6, depth=1.25, slope=0.2)
        nothing = np.zeros((*SHAPE, 1), np.float32)
        if draw < 0.03:
            return Patch(
                noise(rng, nothing.shape, rng.uniform(0.3, 2)) * rng.uniform(0, 0.3) + rng.uniform(0, 0.4), nothing
            )
        if draw < 0.08:
            return Patch(
                cut(pick(rng, self.others), rng.integers(50, 220, 2).tolist(), SHAPE, tilt)[..., None], nothing
            )
        scan = pick(rng, self.model_labelled if draw < 0.45 and self.model_labelled else self.outlined)
        centre = np.add(pick(rng, scan.inside), [int(rng.integers(-70, 71)), 0]).tolist()
        patch = Patch(cut(scan.b_scan, centre, SHAPE, tilt), cut(scan.band, centre, SHAPE, tilt))
        b_scan, band = swollen(patch, rng) if rng.random() < 0.4 else patch
        if rng.random() < 0.4:  # scanners differ in how deep they see, and so in how bright the choroid is
            below = np.maximum.accumulate(band) - band
            b_scan = b_scan * (1 + cv2.blur(below, (1, 9)) * rng.uniform(-0.4, 0.6))
        if rng.random() < 0.25:  # a burned-in icon
            corner = rng.integers(0, SHAPE[::-1])
            cv2.rectangle(b_scan, corner.tolist(), (corner + rng.integers(8, 50, 2)).tolist(), rng.uniform(0.4, 1.5))
        return Patch(as_other_scanner(b_scan, rng, 1.0)[..., None], band[..., None])
