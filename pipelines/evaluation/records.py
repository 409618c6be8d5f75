"""Writes thresholds and figures into a folder's manifest."""

from collections.abc import Callable
from pathlib import Path

from pipelines.evaluation import oct as tomography
from pipelines.evaluation import uwf
from pipelines.evaluation.datasets import Split
from pipelines.evaluation.fundus import calibration
from pipelines.evaluation.fundus import figures as fundus
from pipelines.evaluation.metrics import Evaluation
from pipelines.manifest import Manifest
from pipelines.registry import DEFAULT, METHODS
from pipelines.runner import Models
from pipelines.types import Kind

EVALUATIONS: dict[Kind, Callable[[Path, Models, Split, Path], Evaluation]] = {
    Kind.FUNDUS: fundus.evaluate,
    Kind.OCT: lambda data, models, split, _: Evaluation({DEFAULT: dict(tomography.evaluate(data, models, split))}),
    Kind.UWF: lambda data, models, split, _: Evaluation({DEFAULT: dict(uwf.evaluate(data, models, split))}),
}


def record_thresholds(name: str, data: Path, folder: Path) -> None:
    models = Models(folder)
    model = models.manifest.models[name]
    if name == "fundus_lesions":
        model.thresholds, model.scores = calibration.calibrate(data, models)
    elif name == "oct_foci":
        model.thresholds = tomography.calibrate(data, models)
    models.manifest.save(folder)


def record_figures(kind: Kind, evaluation: Evaluation, folder: Path) -> None:
    """A method's figures stand under the last of its models."""
    manifest = Manifest.load(folder)
    for method, figures in evaluation.figures.items():
        rounded = {title: round(figure.value, 3) for title, figure in figures.items()}
        manifest.models[METHODS[kind][method].models[-1]].figures = rounded
    manifest.save(folder)
