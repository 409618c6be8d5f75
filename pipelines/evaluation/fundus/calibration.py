"""Sets the lesion network's thresholds and scores, on eyes from which it has not learned."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from pipelines.evaluation import metrics
from pipelines.evaluation.datasets import Sample, calibration_eyes, samples
from pipelines.evaluation.fundus.readings import each, examined
from pipelines.fundus.lesions import RETINOPATHY, SHARPNESS, evidence_of
from pipelines.runner import Models
from pipelines.types import DRUSEN, OUTLINED_LESIONS, PHOTOGRAPH_LESIONS, Array

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7)
EXUDATE, COTTON_WOOL, HEMORRHAGE, MICROANEURYSM, _ = KEYS = [lesion.key for lesion in PHOTOGRAPH_LESIONS]

Scores = dict[str, dict[str, float]]


def is_healthy(eye: Sample) -> bool:
    return eye.grade == 0 or eye.diagnosed("normal")


def has_retinopathy(eye: Sample) -> bool:
    """Moderate or worse."""
    return (eye.grade or 0) >= 2 or eye.diagnosed("retinopathy") or bool(eye.row["label"])


def has_exudates(eye: Sample) -> bool | None:
    if risk := eye.row.get("dme") or eye.row.get("dme_risk"):
        return risk != "0"
    return None if has_retinopathy(eye) else False


def has_cotton_wool(eye: Sample) -> bool | None:
    if eye.row["label"]:
        return int(eye.row["cotton_wool_px"]) > 0
    return None if has_retinopathy(eye) else False


class Score(NamedTuple):
    """A diagnosis stands in for a lesion that no set labels by the eye."""

    inputs: tuple[str, ...]  # its own class's evidence, then that of the classes which come with it or mimic it
    truth: Callable[[Sample], bool | None]  # None where it is not known
    healthy_passing: float  # the share of healthy eyes that reach 0.5


SCORES = {
    EXUDATE: Score((EXUDATE, HEMORRHAGE, DRUSEN.key), has_exudates, 0.02),
    COTTON_WOOL: Score((COTTON_WOOL, MICROANEURYSM), has_cotton_wool, 0.01),
    HEMORRHAGE: Score((HEMORRHAGE, EXUDATE, MICROANEURYSM), has_retinopathy, 0.015),
    MICROANEURYSM: Score((MICROANEURYSM, EXUDATE), lambda eye: None if eye.grade is None else eye.grade > 0, 0.015),
    DRUSEN.key: Score((DRUSEN.key, EXUDATE, HEMORRHAGE), lambda eye: eye.has_drusen, 0.04),
    RETINOPATHY: Score((HEMORRHAGE, EXUDATE, COTTON_WOOL, MICROANEURYSM), has_retinopathy, 0.05),
}
SCORES |= {f"{key}_alone": Score((key,), SCORES[key].truth, 0.002) for key in KEYS}


def fit_score(score: Score, eyes: list[tuple[Sample, dict[str, float]]]) -> dict[str, float]:
    evidence = np.array([[own[key] for key in score.inputs] for _, own in eyes])
    truth = np.array([score.truth(eye) for eye, _ in eyes], float)
    known = ~np.isnan(truth)
    (weights,) = LogisticRegression().fit(evidence[known], truth[known]).coef_
    bias = -np.quantile(evidence[[is_healthy(eye) for eye, _ in eyes]] @ weights, 1 - score.healthy_passing)
    return {key: round(float(value), 3) for key, value in zip((*score.inputs, "bias"), (*weights, bias), strict=True)}


def pixel_thresholds(data: Path, models: Models) -> dict[str, float]:
    """Those of best Dice. Drusen have no outlines to choose by."""

    def overlaps(sample: Sample) -> Array:
        tallies = np.zeros((len(OUTLINED_LESIONS), len(THRESHOLDS), 3))
        if seen := examined(sample.photograph(), models):
            for own, lesion, truth in zip(tallies, OUTLINED_LESIONS, sample.lesion_masks(), strict=True):
                lesion_map = seen.view.to_source(seen.maps[lesion])
                own += [metrics.overlap(lesion_map > threshold, truth) for threshold in THRESHOLDS]
        return tallies

    totals = np.sum(each(overlaps, samples(data, "fundus/idrid_seg", "val")), axis=0)
    best = (THRESHOLDS[np.argmax([metrics.f1(tally) for tally in own])] for own in totals)
    return dict(zip(KEYS, (*best, 0.5), strict=True))


def evidence_in(sample: Sample, models: Models) -> dict[str, float] | None:
    seen = examined(sample.photograph(), models)
    return evidence_of(seen.view, seen.maps) if seen else None


def allow_for_sharpness(scores: Scores, data: Path, models: Models) -> Scores:
    """Most eyes that the scores are fitted on are coarse. Clear eyes held at two sizes show what sharpness adds."""
    sharp = [s for s in calibration_eyes(data) if s.folder.name == "idrid_grading" and not has_retinopathy(s)]
    coarse = [Sample(data / "fundus/idrid_grading_small", sample.row) for sample in sharp]
    pairs = zip(*(each(partial(evidence_in, models=models), eyes) for eyes in (sharp, coarse)), strict=True)
    differences = [{key: a[key] - b[key] for key in a} for a, b in pairs if a and b]
    gain = {key: sum(d[key] for d in differences) / sum(d[SHARPNESS] for d in differences) for key in KEYS}
    return {
        name: weights | {SHARPNESS: round(-sum(weights.get(key, 0) * gain[key] for key in KEYS), 3)}
        for name, weights in scores.items()
    }


def calibrate(data: Path, models: Models) -> tuple[dict[str, float], Scores]:
    chosen = [*calibration_eyes(data), *samples(data, "fundus/idrid_seg", "val")]
    evidence = each(partial(evidence_in, models=models), chosen)
    eyes = [(sample, own) for sample, own in zip(chosen, evidence, strict=True) if own]
    scores = {name: fit_score(score, eyes) for name, score in SCORES.items()}
    return pixel_thresholds(data, models), allow_for_sharpness(scores, data, models)
