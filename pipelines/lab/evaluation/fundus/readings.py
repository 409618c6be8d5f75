"""What each method makes of one photograph, in the little form that figures need."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from pipelines.fundus import pipeline
from pipelines.fundus.lesions import LesionMaps
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import grow
from pipelines.imaging.resampling import rescale, resize
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample
from pipelines.lab.evaluation import metrics
from pipelines.model.scan import Kind, Scan, Ungradable, Unsupported
from pipelines.model.structures import (
    BRIGHT_LESIONS,
    DRUSEN,
    HARD_EXUDATE,
    MICROANEURYSM,
    OUTLINED_LESIONS,
    PHOTOGRAPH_LESIONS,
    Structure,
)

READERS = {"network": pipeline.by_network, "knn": pipeline.by_knn}
OWN_LESIONS = {"network": PHOTOGRAPH_LESIONS, "knn": BRIGHT_LESIONS}  # kNN borrows the network's red ones.
THUMBNAIL_PX = 420


def examined(rgb: Array, models: Models, field_of_view_deg: float | None = None) -> pipeline.Examined | None:
    try:
        return pipeline.examine(Scan(Kind.FUNDUS, rgb[None], None, field_of_view_deg), models)
    except (Ungradable, Unsupported):
        return None


@dataclass
class Outcome:
    sample: Sample
    thumbnail: Array
    quality: str = "ungradable"
    retinopathy: float = 0.0
    fovea_error_px: float | None = None
    scores: dict[Structure, float] = field(default_factory=lambda: defaultdict(float))
    areas: dict[Structure, float] = field(default_factory=lambda: defaultdict(float))  # These are shares of the field.
    # Against outlines, where the sample has all four classes:
    histograms: dict[Structure, Array] = field(default_factory=dict)
    overlaps: dict[Structure, Array] = field(default_factory=dict)
    microaneurysms: Array = field(default_factory=lambda: np.zeros(3))
    exudate_as_drusen_px: int = 0

    def draws(self, *lesions: Structure) -> bool:
        return any(self.areas[lesion] for lesion in lesions)

    @property
    def bright_score(self) -> float:
        return max(self.scores[lesion] for lesion in BRIGHT_LESIONS)


def share(outcomes: list[Outcome], holds: Callable[[Outcome], float]) -> metrics.Figure:
    return metrics.mean((outcome.sample.patient, holds(outcome)) for outcome in outcomes)


def outcomes_of(
    sample: Sample, models: Models, methods: Iterable[str], change: Callable[[Array], Array] = np.asarray
) -> dict[str, Outcome]:
    """`change` alters the photograph first; it may resize it, and masks are then compared at the labels' size."""
    rgb = change(sample.photograph())
    seen = examined(rgb, models)
    truths = sample.lesion_masks() if sample.row.get("classes_annotated") == "1;2;3;4" else []
    outcomes = {}
    for method in methods:
        outcomes[method] = outcome = Outcome(sample, rescale(rgb, THUMBNAIL_PX / rgb.shape[1]).copy())
        reading = READERS[method](seen, models) if seen else None
        if seen and reading:
            enter_findings(outcome, seen, reading)
        for lesion, truth in zip(OUTLINED_LESIONS, truths, strict=False):
            if lesion not in OWN_LESIONS[method]:
                continue
            lesion_map = seen.view.to_source(reading.maps[lesion]) if seen and reading else np.zeros(truth.shape)
            drawn = drawn_like(truth, reading, lesion)
            outcome.histograms[lesion] = metrics.histograms(like(truth, lesion_map), truth)
            outcome.overlaps[lesion] = metrics.overlap(drawn, truth)
            if lesion is MICROANEURYSM:
                outcome.microaneurysms = metrics.matches(drawn, truth)
            if lesion is HARD_EXUDATE:
                outcome.exudate_as_drusen_px = int(np.sum(drawn_like(truth, reading, DRUSEN) & truth))
    return outcomes


def like(truth: Mask, image: Array) -> Array:
    return resize(image.astype(np.float32), *truth.shape)


def drawn_like(truth: Mask, reading: LesionMaps | None, lesion: Structure) -> Mask:
    found = reading.lesions.get(lesion) if reading else None
    return like(truth, found.mask[0]) >= 0.5 if found else np.zeros_like(truth)


def enter_findings(outcome: Outcome, seen: pipeline.Examined, reading: LesionMaps) -> None:
    outcome.quality, outcome.retinopathy = seen.quality.grade, reading.retinopathy
    if (fovea := seen.landmarks.fovea) and outcome.sample.row.get("fovea_x"):
        outcome.fovea_error_px = seen.view.scale * math.dist((fovea.y, fovea.x), outcome.sample.point("fovea"))
    for lesion, (mask, score) in reading.lesions.items():
        outcome.scores[lesion] = score
        outcome.areas[lesion] = mask.sum() * seen.view.scale**2 / seen.view.field.sum()
        shown = resize(mask[0].astype(np.float32), *outcome.thumbnail.shape[:2]) > 0
        outcome.thumbnail[grow(shown, 2) & ~grow(shown, 1)] = lesion.colour
