"""Thresholds and figures of the fundus pipeline. A refused image scores as one with no lesion."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipelines.evaluation import metrics
from pipelines.evaluation.datasets import Sample, Split, healthy_eyes, samples, spare_healthy_eyes
from pipelines.evaluation.metrics import Figure
from pipelines.fundus import lesions, pipeline
from pipelines.fundus.view import View
from pipelines.runner import Models
from pipelines.types import (
    HARD_EXUDATE,
    HEMORRHAGE,
    PHOTOGRAPH_LESIONS,
    Array,
    Findings,
    Kind,
    Scan,
    Structure,
    Ungradable,
    Unsupported,
)

HEALTHY_PERCENTILE = 95  # of evidence: a class is drawn on the rest of the healthy validation eyes
LEAST_EVIDENCE_PX = 5.0


def scan_of(sample: Sample) -> Scan:
    return Scan(Kind.FUNDUS, sample.photograph()[None])


def maps_of(sample: Sample, models: Models) -> tuple[View, dict[Structure, Array]] | None:
    try:
        view, parts = pipeline.readable_view(scan_of(sample), models)
    except (Ungradable, Unsupported):
        return None
    return view, lesions.lesion_maps(view, parts.disc, models)


def findings_of(sample: Sample, models: Models) -> Findings | None:
    try:
        return pipeline.analyze(scan_of(sample), models)
    except (Ungradable, Unsupported):
        return None


def score_histograms(sample: Sample, models: Models) -> Array:
    """For each class, at the size of the labels, and before any threshold."""
    seen = maps_of(sample, models)
    return np.array(
        [
            metrics.histograms(seen[0].to_source(seen[1][lesion]) if seen else np.zeros(truth.shape), truth)
            for lesion, truth in zip(PHOTOGRAPH_LESIONS, sample.lesion_masks(), strict=True)
        ]
    )


def calibrate(data: Path, models: Models) -> dict[str, float]:
    """On validation eyes: the pixel threshold of best Dice, and the evidence that few healthy eyes reach."""
    pooled = np.sum([score_histograms(s, models) for s in samples(data, "fundus/idrid_seg", "val")], axis=0)
    healthy = [
        {lesion: lesions.evidence_px(lesion_map) for lesion, lesion_map in seen[1].items()}
        for sample in (*healthy_eyes(data, "val"), *spare_healthy_eyes(data))
        if (seen := maps_of(sample, models))
    ]
    thresholds = {}
    for lesion, histogram in zip(PHOTOGRAPH_LESIONS, pooled, strict=True):
        false, true = np.cumsum(histogram[:, ::-1], axis=1)[:, ::-1]
        best = np.argmax(true / (true + false + true[0])) / metrics.BINS
        # The few validation eyes cannot justify an extreme.
        thresholds[lesion.key] = round(float(np.clip(best, 0.3, 0.7)), 2)
        usual = np.percentile([eye.get(lesion, 0) for eye in healthy], HEALTHY_PERCENTILE)
        thresholds[f"{lesion.key}_evidence_px"] = round(max(float(usual), LEAST_EVIDENCE_PX), 1)
    return thresholds


def shows_retinopathy(findings: Findings | None) -> bool:
    return findings is not None and any(findings.lesions[c].mask.any() for c in (HARD_EXUDATE, HEMORRHAGE))


def evaluate(data: Path, models: Models, split: Split) -> Iterator[tuple[str, Figure]]:
    sick = samples(data, "fundus/idrid_seg", split)
    scores = [(sample.patient, score_histograms(sample, models)) for sample in sick]
    yield "IDRiD mean AUPR", metrics.figure(scores, lambda t: float(np.mean([metrics.average_precision(h) for h in t])))
    found = [(sample, findings_of(sample, models)) for sample in sick]
    for index, lesion in enumerate(PHOTOGRAPH_LESIONS):
        yield f"IDRiD AUPR, {lesion.key}", metrics.figure(((p, t[index]) for p, t in scores), metrics.average_precision)
        overlaps = []
        for sample, findings in found:
            truth = sample.lesion_masks()[index]
            drawn = findings.lesions[lesion].mask[0] if findings else np.zeros_like(truth)
            overlaps.append((sample.patient, metrics.overlap(drawn, truth)))
        yield f"IDRiD Dice as drawn, {lesion.key}", metrics.figure(overlaps, metrics.f1)
    yield (
        "IDRiD eyes with exudates or haemorrhages drawn",
        metrics.mean((s.patient, shows_retinopathy(f)) for s, f in found),
    )
    yield "IDRiD eyes refused", metrics.mean((s.patient, f is None) for s, f in found)

    healthy = [(sample, findings_of(sample, models)) for sample in healthy_eyes(data, split)]
    name = "Healthy eyes with exudates or haemorrhages drawn"
    yield name, metrics.mean((s.patient, shows_retinopathy(f)) for s, f in healthy)
    for folder in sorted({sample.folder for sample, _ in healthy}):
        yield (
            f"{name}, {folder.name}",
            metrics.mean((s.patient, shows_retinopathy(f)) for s, f in healthy if s.folder == folder),
        )
    yield (
        "Healthy eyes with any lesion drawn",
        metrics.mean(
            (s.patient, f is not None and any(drawn.mask.any() for drawn in f.lesions.values())) for s, f in healthy
        ),
    )
    yield "Healthy eyes refused", metrics.mean((s.patient, f is None) for s, f in healthy)
