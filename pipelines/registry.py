"""Which pipeline reads each kind of image."""

from typing import Protocol

from pipelines.fundus import pipeline as fundus
from pipelines.oct import pipeline as tomography
from pipelines.runner import Models
from pipelines.types import Findings, Kind, Scan
from pipelines.uwf import pipeline as uwf


class Pipeline(Protocol):
    @property
    def MODELS(self) -> tuple[str, ...]: ...

    def analyze(self, scan: Scan, models: Models) -> Findings: ...


PIPELINES: dict[Kind, Pipeline] = {Kind.FUNDUS: fundus, Kind.OCT: tomography, Kind.UWF: uwf}
