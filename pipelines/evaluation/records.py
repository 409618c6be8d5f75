"""Writes thresholds and figures into a folder's manifest."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pipelines.evaluation import fundus, uwf
from pipelines.evaluation import oct as tomography
from pipelines.evaluation.datasets import Split
from pipelines.evaluation.metrics import Figure
from pipelines.manifest import Manifest
from pipelines.runner import Models
from pipelines.types import Kind

CALIBRATIONS = {"fundus_lesions": fundus.calibrate, "oct_foci": tomography.calibrate}

# Each pipeline's evaluation, and the model under which the manifest lists its figures.
EVALUATIONS: dict[Kind, tuple[Callable[[Path, Models, Split], Iterator[tuple[str, Figure]]], str]] = {
    Kind.FUNDUS: (fundus.evaluate, "fundus_lesions"),
    Kind.OCT: (tomography.evaluate, "oct_foci"),
    Kind.UWF: (uwf.evaluate, "uwf_field"),
}


def record_thresholds(name: str, data: Path, folder: Path) -> None:
    if calibrate := CALIBRATIONS.get(name):
        thresholds = calibrate(data, Models(folder))
        manifest = Manifest.load(folder)
        manifest.models[name].thresholds = thresholds
        manifest.save(folder)


def record_figures(name: str, figures: dict[str, Figure], folder: Path) -> None:
    manifest = Manifest.load(folder)
    manifest.models[name].figures = {title: round(figure.value, 3) for title, figure in figures.items()}
    manifest.save(folder)
