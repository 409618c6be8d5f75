"""The methods that read each kind of image."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from pipelines.fundus import anatomy, lesions
from pipelines.fundus import pipeline as fundus
from pipelines.inference.models import Models
from pipelines.oct import pipeline as tomography
from pipelines.oct import retina
from pipelines.types import Findings, Kind, Scan
from pipelines.uwf import gate
from pipelines.uwf import pipeline as uwf
from pipelines.uwf.rcnn import NEAR_IS_MICROANEURYSM

DEFAULT = "network"
RETINOPATHY, PDR = (lesions.RETINOPATHY, lesions.MODEL), (gate.THRESHOLD, gate.MODEL)


class Method(NamedTuple):
    models: tuple[str, ...]
    analyze: Callable[[Scan, Models], Findings]
    review: tuple[str, str] | None = None  # the key of the threshold for a whole eye's score, and its model
    in_8_bits: tuple[str, ...] = ()  # of its models

    def adjustable(self, models: Models) -> dict[str, str]:
        """The thresholds that a site may set, each with the model that holds it."""
        held = {key: name for name in self.models for key in models.thresholds(name) if key != NEAR_IS_MICROANEURYSM}
        return held | dict([self.review] if self.review else [])


METHODS: Mapping[Kind, Mapping[str, Method]] = {
    Kind.FUNDUS: {
        DEFAULT: Method(fundus.MODELS, fundus.analyze, RETINOPATHY),
        "knn": Method(fundus.KNN_MODELS, fundus.analyze_by_knn, RETINOPATHY),
    },
    Kind.OCT: {
        name: Method((retina.MODEL, *detector.models), partial(tomography.analyze, detector=detector))
        for name, detector in tomography.DETECTORS.items()
    },
    Kind.UWF: {
        DEFAULT: Method(uwf.MODELS, uwf.analyze, PDR, (anatomy.MODEL,)),
        "rcnn": Method(uwf.RCNN_MODELS, uwf.analyze_by_rcnn, PDR, (anatomy.MODEL,)),
    },
}
