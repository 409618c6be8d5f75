"""Sets the lesion network's thresholds and scores, on eyes from which it has not learned."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from pipelines.fundus.lesions import (
    RETINOPATHY,
    SPECK_AREA,
    USUAL_GAIN,
    Scores,
    as_if_coarse,
    evidence_of,
    sharpness_of,
)
from pipelines.imaging.arrays import Array
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample, calibration_eyes, samples
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.fundus.readings import examined
from pipelines.lab.evaluation.threads import each
from pipelines.model.structures import DRUSEN, OUTLINED_LESIONS, PHOTOGRAPH_LESIONS

THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
EXUDATE, COTTON_WOOL, HEMORRHAGE, MICROANEURYSM, _ = KEYS = [lesion.key for lesion in PHOTOGRAPH_LESIONS]


def is_healthy(eye: Sample) -> bool:
    return eye.grade == 0 or eye.diagnosed("normal")


def has_retinopathy(eye: Sample) -> bool:
    """Says whether the eye has moderate or worse retinopathy."""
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

    inputs: tuple[str, ...]  # Its own class comes first. The others come with it or mimic it.
    truth: Callable[[Sample], bool | None]  # None where it is not known
    healthy_passing: float  # This share of healthy eyes reaches 0.5.


SCORES = {
    RETINOPATHY: Score((HEMORRHAGE, EXUDATE, COTTON_WOOL, MICROANEURYSM), has_retinopathy, 0.04),
    # These four count only where the first has passed.
    EXUDATE: Score((EXUDATE,), has_exudates, 0.1),
    COTTON_WOOL: Score((COTTON_WOOL,), has_cotton_wool, 0.05),
    HEMORRHAGE: Score((HEMORRHAGE,), has_retinopathy, 0.35),
    MICROANEURYSM: Score((MICROANEURYSM,), lambda eye: None if eye.grade is None else eye.grade > 0, 0.25),
    DRUSEN.key: Score((DRUSEN.key, EXUDATE, HEMORRHAGE), lambda eye: eye.has_drusen, 0.04),
}
PASSING_ALONE = dict.fromkeys(KEYS, 0.002) | {EXUDATE: 0.02, MICROANEURYSM: 0.02}
SCORES |= {f"{key}_alone": Score((key,), SCORES[key].truth, share) for key, share in PASSING_ALONE.items()}


class Tally(NamedTuple):
    sample: Sample
    evidence: dict[str, float]
    sharpness: float
    overlaps: Array  # by outlined class and threshold


def tally_of(sample: Sample, models: Models) -> Tally | None:
    if not (seen := examined(sample.photograph(), models)):
        return None
    overlaps = np.zeros((len(OUTLINED_LESIONS), len(THRESHOLDS), 3))
    truths = sample.lesion_masks() if sample.row["label"] else []
    for overlap, lesion, truth in zip(overlaps, OUTLINED_LESIONS, truths, strict=False):
        lesion_map = seen.view.to_source(seen.maps[lesion])
        overlap += [metrics.overlap(lesion_map > threshold, truth) for threshold in THRESHOLDS]
    return Tally(sample, evidence_of(seen.maps), sharpness_of(seen.view), overlaps)


def fit_score(score: Score, eyes: list[Tally]) -> dict[str, float]:
    evidence = np.array([[eye.evidence[key] for key in score.inputs] for eye in eyes])
    truth = np.array([score.truth(eye.sample) for eye in eyes], float)
    known = ~np.isnan(truth)
    (weights,) = LogisticRegression().fit(evidence[known], truth[known]).coef_
    bias = -np.quantile(evidence[[is_healthy(eye.sample) for eye in eyes]] @ weights, 1 - score.healthy_passing)
    return {key: round(float(value), 3) for key, value in zip((*score.inputs, "bias"), (*weights, bias), strict=True)}


def pixel_thresholds(eyes: list[Tally]) -> dict[str, float]:
    """Chooses each class's threshold of best Dice. Drusen have no outlines to choose by."""
    totals = np.sum([eye.overlaps for eye in eyes], axis=0)
    best = (THRESHOLDS[np.argmax([metrics.f1(tally) for tally in by_threshold])] for by_threshold in totals)
    return dict(zip(KEYS, (*best, 0.5), strict=True))


def sharpness_allowance(eyes: list[Tally], coarse_twins: list[Tally]) -> Scores:
    """Most eyes that the scores are fitted on are coarse. Clear eyes held at two sizes show what sharpness adds."""
    by_name = {eye.sample.path.name: eye for eye in eyes}
    pairs = [(by_name[twin.sample.path.name], twin) for twin in coarse_twins if twin.sample.path.name in by_name]
    evidence = np.array([[[eye.evidence[key] for eye in pair] for pair in pairs] for key in KEYS])
    added = {
        USUAL_GAIN: np.mean(evidence @ (1, -1), axis=1),
        SPECK_AREA: np.percentile(np.exp(evidence) @ (1, -1), 95, axis=1),
    }
    return {name: dict(zip(KEYS, by_class.clip(0).round(3).tolist(), strict=True)) for name, by_class in added.items()}


def calibrate(data: Path, models: Models) -> tuple[dict[str, float], Scores]:
    chosen = [*calibration_eyes(data), *samples(data, "fundus/idrid_seg", "val")]
    clear = (sample for sample in chosen if sample.folder.name == "idrid_grading" and not has_retinopathy(sample))
    twins = [Sample(data / "fundus/idrid_grading_small", sample.row) for sample in clear]
    eyes, coarse_twins = ([*filter(None, each(partial(tally_of, models=models), group))] for group in (chosen, twins))
    allowance = sharpness_allowance(eyes, coarse_twins)
    eyes = [eye._replace(evidence=as_if_coarse(eye.evidence, eye.sharpness, allowance)) for eye in eyes]
    return pixel_thresholds(eyes), {name: fit_score(score, eyes) for name, score in SCORES.items()} | allowance
