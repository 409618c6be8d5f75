"""Writes thresholds and figures into a folder's manifest."""

from pathlib import Path

from pipelines.inference.manifest import ChangeCheck, Manifest
from pipelines.inference.models import Models
from pipelines.lab.calibration import fundus as calibration
from pipelines.lab.calibration import uwf as wide_field
from pipelines.lab.calibration.oct import foci_thresholds
from pipelines.lab.data.eyes import Site
from pipelines.lab.evaluation.followup.repeatability import Limit
from pipelines.lab.evaluation.metrics import Evaluation
from pipelines.model.pipeline import DEFAULT
from pipelines.model.scan import Kind
from pipelines.oct.pipeline import DETECTORS
from pipelines.registry import METHODS
from pipelines.uwf import lesions, rcnn


def record_thresholds(name: str, data: Path | None, site: Site, folder: Path) -> None:
    models = Models(folder)
    if name in (lesions.MODEL, rcnn.MODEL):
        models.manifest.models[name].thresholds = wide_field.calibrate(name, data, site, models)
    if data and name == "fundus_lesions":
        model = models.manifest.models[name]
        model.thresholds, model.scores = calibration.calibrate(data, models)
    for detector in DETECTORS.values():
        if data and name == detector.models[-1]:
            models.manifest.models[name].thresholds = foci_thresholds(data, models, detector)
    models.manifest.save(folder)


def record_figures(kind: Kind, evaluation: Evaluation, folder: Path) -> None:
    """A method's figures stand under the last of its models."""
    manifest = Manifest.load(folder)
    for method, figures in evaluation.figures.items():
        rounded = {title: round(figure.value, 3) for title, figure in figures.items()}
        manifest.models[METHODS[kind][method].models[-1]].figures = rounded
    manifest.save(folder)


def record_repeatability(kind: Kind, limits: dict[str, Limit], folder: Path) -> None:
    manifest = Manifest.load(folder)
    rounded = {key: round(limit.value, 2) for key, limit in limits.items()}
    manifest.models[METHODS[kind][DEFAULT].models[-1]].repeatability = rounded
    manifest.save(folder)


def record_change_check(kind: Kind, check: ChangeCheck, folder: Path) -> None:
    manifest = Manifest.load(folder)
    manifest.models[METHODS[kind][DEFAULT].models[-1]].change_check = check
    manifest.save(folder)
