"""The methods that read each kind of image."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from pipelines.fundus import pipeline as fundus
from pipelines.oct import pipeline as tomography
from pipelines.oct import retina
from pipelines.runner import Models
from pipelines.types import Findings, Kind, Scan
from pipelines.uwf import pipeline as uwf

DEFAULT = "network"


class Method(NamedTuple):
    models: tuple[str, ...]
    analyze: Callable[[Scan, Models], Findings]


METHODS: Mapping[Kind, Mapping[str, Method]] = {
    Kind.FUNDUS: {
        DEFAULT: Method(fundus.MODELS, fundus.analyze),
        "knn": Method(fundus.KNN_MODELS, fundus.analyze_by_knn),
    },
    Kind.OCT: {
        name: Method((retina.MODEL, *detector.models), partial(tomography.analyze, detector=detector))
        for name, detector in tomography.DETECTORS.items()
    },
    Kind.UWF: {DEFAULT: Method(uwf.MODELS, uwf.analyze), "rcnn": Method(uwf.RCNN_MODELS, uwf.analyze_by_rcnn)},
}
