"""Sets a method's thresholds on validation patients."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import label
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample, foci_scans, samples
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.oct.readings import segmented
from pipelines.lab.evaluation.threads import each
from pipelines.oct.detectors.foci import OUTLINE, PEAK, draw
from pipelines.oct.pipeline import Detector
from pipelines.oct.quality import fault_of

LEVELS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95)
CHOICES = [{OUTLINE: low, PEAK: high} for low, high in itertools.combinations_with_replacement(LEVELS, 2)]
MOST_PER_NORMAL_B_SCAN = 0.4


def foci_thresholds(data: Path, models: Models, detector: Detector) -> dict[str, float]:
    """Chooses the best sum of lesion F1, pixel Dice and AUC for oedema, among those that draw little in normal eyes."""

    def drawings(sample: Sample) -> Iterator[Mask]:
        b_scan = segmented(sample, models)
        foci_map = np.zeros(b_scan.image.shape) if fault_of(b_scan) else detector.maps_in_band([b_scan], models)[0]
        return (draw(foci_map, thresholds) for thresholds in CHOICES)

    def tallies(sample: Sample) -> Array:
        marks = sample.read("label") > 0
        return np.array([(metrics.matches(foci, marks), metrics.overlap(foci, marks)) for foci in drawings(sample)])

    overlaps = [sum(map(metrics.f1, choice)) for choice in np.sum(each(tallies, foci_scans(data, "val")), axis=0)]
    diagnosed = [s for s in samples(data, "oct/kermany", "val") if s.row["diagnosis"] in ("NORMAL", "DME")]
    oedema = np.array([sample.row["diagnosis"] == "DME" for sample in diagnosed])
    counts = np.array(each(lambda sample: [label(foci)[0] for foci in drawings(sample)], diagnosed))
    rates = counts.T / [sample.read().shape[1] for sample in diagnosed]
    merits, false = np.add(overlaps, [roc_auc_score(oedema, rate) for rate in rates]), counts[~oedema].mean(axis=0)
    return CHOICES[int(np.argmax(np.where(false <= MOST_PER_NORMAL_B_SCAN, merits, -false)))]
