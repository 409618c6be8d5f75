"""What both methods make of an image, reduced to the few numbers that the figures need."""

from typing import NamedTuple

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import label
from pipelines.inference.models import Models
from pipelines.lab.calibration.uwf import examined
from pipelines.lab.evaluation.uwf import matching
from pipelines.lab.evaluation.uwf.matching import THRESHOLDS, Truths
from pipelines.model.pipeline import DEFAULT
from pipelines.model.scan import Scan
from pipelines.model.structures import Structure
from pipelines.photograph.maps import Maps
from pipelines.uwf import gate, lesions, pipeline, rcnn

RCNN = "rcnn"
WAYS = (*rcnn.RED, None)  # Each is the class that the vessel rule takes as near, or no rule.


class ScoredEye(NamedTuple):
    """The paper's detector runs here whatever its gate says, so that each is measured on every eye."""

    quality: str
    pdr: float
    counts: dict[Structure, int]
    drawn: dict[Structure, Array]  # Each counts the matched, drawn and true lesions.
    curves: dict[Structure, Array]  # These count the same for each threshold.
    ways: dict[Structure | None, dict[Structure, Array]]  # These are the curves under each vessel rule.


def refusal(truths: Truths) -> ScoredEye:
    missed = {lesion: np.array([0, 0, sum(not t.difficult for t in marked)]) for lesion, marked in truths.items()}
    curves = {lesion: np.tile(tally, (len(THRESHOLDS), 1)) for lesion, tally in missed.items()}
    return ScoredEye("ungradable", 0, {}, missed, curves, dict.fromkeys(WAYS, curves))


def read(scan: Scan, models: Models, truths: Truths | None = None) -> dict[str, ScoredEye]:
    if not (seen := examined(scan, models)):
        return dict.fromkeys((DEFAULT, RCNN), refusal(truths or {}))
    placed, view = seen.placed, seen.placed.view
    wanted = {lesion: marked for lesion, marked in (truths or {}).items() if lesion in lesions.visible(placed.pixel_mm)}

    def curves(maps: Maps) -> dict[Structure, Array]:
        return {lesion: matching.by_threshold(maps[lesion], view, marked) for lesion, marked in wanted.items()}

    def reading(maps: Maps, model: str, task: int) -> ScoredEye:
        by_class = lesions.read(placed, maps, models.thresholds(model))
        masks = {lesion: detected.mask[0] for lesion, detected in by_class.items()}
        counts = {lesion: label(mask)[0] for lesion, mask in masks.items()}
        drawn = {lesion: matching.as_drawn(masks[lesion], marked) for lesion, marked in wanted.items()}
        pdr = gate.verdict(seen.gate, task, models).score
        return ScoredEye(seen.quality.grade, pdr, counts, drawn, curves(maps), {})

    found, near = rcnn.detect(view, models), pipeline.near_class(models.thresholds(rcnn.MODEL))
    ways = {way: curves(pipeline.rcnn_maps(seen, found, way)) for way in WAYS if wanted}
    return {
        DEFAULT: reading(lesions.lesion_maps(placed, models), lesions.MODEL, gate.AGAINST_ALL),
        RCNN: reading(pipeline.rcnn_maps(seen, found, near), rcnn.MODEL, gate.AGAINST_NPDR)._replace(ways=ways),
    }
