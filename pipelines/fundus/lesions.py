"""From the lesion network's maps to scores, and to the masks that are drawn."""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from pipelines.imaging.arrays import Mask
from pipelines.imaging.parallel import in_parallel
from pipelines.imaging.regions import grow
from pipelines.inference.models import Models
from pipelines.model.structures import BRIGHT_LESIONS, DRUSEN, MICROANEURYSM, PHOTOGRAPH_LESIONS, Lesions, Structure
from pipelines.photograph.maps import NOT_ASSESSED, Maps
from pipelines.photograph.view import View

MODEL = "fundus_lesions"
RETINOPATHY = "retinopathy"
USUAL_GAIN, SPECK_AREA = "sharpness_gain", "sharpness_area"  # These are stored beside the scores' weights.
COARSE_SCALE = 1.6  # A `View.scale` of this size means 800 px for 50 degrees.
DISC_MARGIN_PX = 6
COARSEST_FOR_MICROANEURYSMS = 2.0  # A `View.scale` of this size means pixels of about 23 um.
Scores = dict[str, dict[str, float]]


class LesionMaps(NamedTuple):
    """What a method makes of a photograph. The maps are of the view, and come before any threshold."""

    maps: Maps
    lesions: dict[Structure, Lesions]
    retinopathy: float


def is_brighter_on_the_left(view: View) -> bool:
    """The network is not symmetric. It sees each eye one way round, so that a mirrored photograph reads the same."""
    profile = np.maximum(view.network_input[..., 3], 0).sum(axis=0)
    return bool(profile @ np.linspace(-1, 1, len(profile)) < 0)


def lesion_maps(view: View, models: Models) -> Maps:
    if is_brighter_on_the_left(view):
        output = models[MODEL].tiled(cv2.flip(view.network_input, 1), view.field[:, ::-1])
        return {lesion: cv2.flip(output[..., index], 1) for index, lesion in enumerate(PHOTOGRAPH_LESIONS)}
    output = models[MODEL].tiled(view.network_input, view.field)
    return {lesion: output[..., index] for index, lesion in enumerate(PHOTOGRAPH_LESIONS)}


def off_the_disc(maps: Maps, disc: Mask) -> Maps:
    on_disc = grow(disc, DISC_MARGIN_PX)
    for bright in BRIGHT_LESIONS:
        maps[bright][on_disc] = 0
    return maps


def not_assessed(lesions: dict[Structure, Lesions]) -> tuple[str, ...]:
    return NOT_ASSESSED if MICROANEURYSM in lesions else ("microaneurysms (too few pixels)", *NOT_ASSESSED)


def evidence_of(maps: Maps) -> dict[str, float]:
    """Takes the logarithm of the area that the network is sure of, so a few clear lesions outweigh many faint ones."""
    return {lesion.key: float(np.log1p(np.sum(values[values > 0.05] ** 16))) for lesion, values in maps.items()}


def sharpness_of(view: View) -> float:
    return float(np.interp(view.scale, (1, COARSE_SCALE), (1, 0)))


def as_if_coarse(evidence: dict[str, float], sharpness: float, scores: Scores) -> dict[str, float]:
    """Finer pixels show more specks in any eye, but do not enlarge a lesion: at most the specks' area is taken off."""
    return {
        key: max(
            log_area - sharpness * scores[USUAL_GAIN][key],
            float(np.log1p(max(np.expm1(log_area) - sharpness * scores[SPECK_AREA][key], 0))),
        )
        for key, log_area in evidence.items()
    }


def score(evidence: dict[str, float], weights: dict[str, float]) -> float:
    return float(1 / (1 + np.exp(-sum(weight * (evidence | {"bias": 1})[key] for key, weight in weights.items()))))


def class_score(lesion: Structure, evidence: dict[str, float], scores: Scores) -> float:
    """Faint evidence of a diabetic lesion counts only in an eye with retinopathy, and clear evidence in any."""
    faint, clear = (score(evidence, scores[name]) for name in (lesion.key, f"{lesion.key}_alone"))
    return max(faint if lesion is DRUSEN else min(faint, score(evidence, scores[RETINOPATHY])), clear)


def read(view: View, maps: Maps, models: Models) -> LesionMaps:
    model = models.manifest.models[MODEL]
    evidence = as_if_coarse(evidence_of(maps), sharpness_of(view), model.scores)
    is_fine = view.scale <= COARSEST_FOR_MICROANEURYSMS
    visible = [lesion for lesion in PHOTOGRAPH_LESIONS if lesion is not MICROANEURYSM or is_fine]

    def drawn(lesion: Structure) -> Lesions:
        mask = view.in_source(maps[lesion], partial(np.less, model.thresholds[lesion.key]))
        # Other classes alone must not bring a score to 0.5, from which the class is drawn.
        lesion_score = class_score(lesion, evidence, model.scores) * (1 if mask.any() else 0.5)
        return Lesions((mask if lesion_score >= 0.5 else np.zeros(mask.shape, bool))[None], lesion_score)

    lesions = dict(zip(visible, in_parallel(drawn, visible), strict=True))
    return LesionMaps(maps, lesions, score(evidence, model.scores[RETINOPATHY]))
