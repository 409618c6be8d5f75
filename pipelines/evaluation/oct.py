"""Thresholds and figures of the OCT pipeline. A refused B-scan scores as one with nothing in it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipelines.evaluation import metrics
from pipelines.evaluation.datasets import (
    CIRRUS_SPACING,
    SPECTRALIS_SPACING,
    Sample,
    Split,
    foci_scans,
    retina_band,
    samples,
)
from pipelines.evaluation.metrics import Figure
from pipelines.oct import pipeline
from pipelines.oct.foci import draw
from pipelines.regions import label
from pipelines.runner import Models
from pipelines.types import HYPERREFLECTIVE_FOCUS, RETINA, Kind, Mask, Scan, Spacing, Ungradable

THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999)


def scan_of(sample: Sample, spacing: Spacing) -> Scan:
    return Scan(Kind.OCT, sample.read()[None], (spacing,))


def band_and_foci(sample: Sample, spacing: Spacing, models: Models) -> tuple[Mask, Mask]:
    scan = scan_of(sample, spacing)
    try:
        findings = pipeline.analyze(scan, models)
    except Ungradable:
        return np.zeros(scan.shape[1:], bool), np.zeros(scan.shape[1:], bool)
    return findings.anatomy[RETINA][0], findings.lesions[HYPERREFLECTIVE_FOCUS].mask[0]


def calibrate(data: Path, models: Models) -> dict[str, float]:
    """The threshold of best lesion F1 on validation patients."""
    tallies = np.zeros((len(THRESHOLDS), 3))
    for sample in foci_scans(data, "val"):
        truth = sample.read("label") > 0
        maps = (foci_map for *_, foci_map in pipeline.readable_b_scans(scan_of(sample, CIRRUS_SPACING), models))
        foci_map = next(maps, np.zeros(truth.shape))
        tallies += [metrics.matches(draw(foci_map, threshold), truth) for threshold in THRESHOLDS]
    return {HYPERREFLECTIVE_FOCUS.key: THRESHOLDS[np.argmax([metrics.f1(tally) for tally in tallies])]}


def evaluate(data: Path, models: Models, split: Split) -> Iterator[tuple[str, Figure]]:
    marked = [
        (s, *band_and_foci(s, CIRRUS_SPACING, models), s.read("label") > 0)
        for s in samples(data, "oct/unal_hrf", split)
    ]
    only_foci = foci_scans(data, split)
    pairs = [(s.patient, foci, truth) for s, _, foci, truth in marked if s in only_foci]
    yield "Foci, lesion F1", metrics.figure(((p, metrics.matches(foci, truth)) for p, foci, truth in pairs), metrics.f1)
    yield (
        "Foci, pixel Dice",
        metrics.figure(((p, metrics.overlap(foci, truth)) for p, foci, truth in pairs), metrics.f1),
    )
    every = ((s.patient, metrics.matches(foci, truth)) for s, _, foci, truth in marked)
    yield "Foci, lesion F1 with doubtful and plaque scans too", metrics.figure(every, metrics.f1)
    yield "Cirrus B-scans refused", metrics.mean((s.patient, not band.any()) for s, band, *_ in marked)

    overlaps = [
        (s.patient, metrics.overlap(band_and_foci(s, SPECTRALIS_SPACING, models)[0], retina_band(s)))
        for s in samples(data, "oct/guo_layers", split, region="macula")
    ]
    yield "Retina band, Dice", metrics.figure(overlaps, metrics.f1)

    others = [(s, *band_and_foci(s, SPECTRALIS_SPACING, models)) for s in samples(data, "oct/kermany", split)]
    for diagnosis in ("NORMAL", "DME"):
        counts = ((s.patient, label(foci)[0]) for s, _, foci in others if s.row["diagnosis"] == diagnosis)
        yield f"Foci per Spectralis B-scan, {diagnosis}", metrics.mean(counts)
    yield "Spectralis B-scans refused", metrics.mean((s.patient, not band.any()) for s, band, _ in others)
