"""Writes thresholds and figures into a folder's manifest."""

from collections.abc import Callable
from pathlib import Path

from pipelines.evaluation import uwf
from pipelines.evaluation.datasets import Split
from pipelines.evaluation.fundus import calibration
from pipelines.evaluation.fundus import figures as fundus
from pipelines.evaluation.metrics import Evaluation
from pipelines.evaluation.oct import figures as tomography
from pipelines.evaluation.oct.calibration import foci_thresholds
from pipelines.manifest import Manifest
from pipelines.oct.pipeline import DETECTORS
from pipelines.registry import DEFAULT, METHODS
from pipelines.runner import Models
from pipelines.types import Kind

EVALUATIONS: dict[Kind, Callable[[Path, Models, Split, Path], Evaluation]] = {
    Kind.FUNDUS: fundus.evaluate,
    Kind.OCT: tomography.evaluate,
    Kind.UWF: lambda data, models, split, _: Evaluation({DEFAULT: dict(uwf.evaluate(data, models, split))}),
}


def record_thresholds(name: str, data: Path, folder: Path) -> None:
    models = Models(folder)
    if name == "fundus_lesions":
        model = models.manifest.models[name]
        model.thresholds, model.scores = calibration.calibrate(data, models)
    for detector in DETECTORS.values():
        if name == detector.models[-1]:
            models.manifest.models[name].thresholds = foci_thresholds(data, models, detector)
    models.manifest.save(folder)


def record_figures(kind: Kind, evaluation: Evaluation, folder: Path) -> None:
    """A method's figures stand under the last of its models."""
    manifest = Manifest.load(folder)
    for method, figures in evaluation.figures.items():
        rounded = {title: round(figure.value, 3) for title, figure in figures.items()}
        manifest.models[METHODS[kind][method].models[-1]].figures = rounded
    manifest.save(folder)
