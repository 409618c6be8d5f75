"""`evaluate`."""

from pathlib import Path

from rich.table import Column, Table

from orthanc_plugin.cli.console import console, errors
from orthanc_plugin.config import Settings
from pipelines.evaluation.metrics import Figure
from pipelines.evaluation.records import EVALUATIONS, record_figures
from pipelines.registry import DEFAULT
from pipelines.runner import Models
from pipelines.types import Kind


def with_interval(figure: Figure | None) -> str:
    return f"{figure.value:.3f} ({figure.low:.3f}-{figure.high:.3f})" if figure else ""


def run(kind: Kind, data: Path, out: Path, settings: Settings, validation: bool, record: bool) -> None:
    models = Models(settings.models, settings.device)
    with errors.status(f"Evaluating {kind}"):
        evaluation = EVALUATIONS[kind](data, models, "val" if validation else "test", out)
    heading = f"{kind}, {'validation' if validation else 'test'} data, with 95% intervals"
    table = Table("Measure", *(Column(method, no_wrap=True) for method in evaluation.figures), "Of", title=heading)
    for title, figure in evaluation.figures[DEFAULT].items():
        table.add_row(
            title, *(with_interval(own.get(title)) for own in evaluation.figures.values()), str(figure.images)
        )
    console.print(table)
    for remark in evaluation.remarks:
        console.print(remark, soft_wrap=True)
    if record:
        record_figures(kind, evaluation, settings.models)
