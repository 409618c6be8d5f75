"""`evaluate`."""

from pathlib import Path

from rich.table import Table

from orthanc_plugin.cli.console import console, errors
from orthanc_plugin.config import Settings
from pipelines.evaluation.records import EVALUATIONS, record_figures
from pipelines.runner import Models
from pipelines.types import Kind


def run(kind: Kind, data: Path, settings: Settings, validation: bool, record: bool) -> None:
    evaluate, model = EVALUATIONS[kind]
    models = Models(settings.models, settings.device)
    with errors.status(f"Evaluating {kind}"):
        figures = dict(evaluate(data, models, "val" if validation else "test"))
    table = Table(
        "Measure", "Value", "95% interval", "Images", title=f"{kind}, {'validation' if validation else 'test'} data"
    )
    for title, figure in figures.items():
        table.add_row(title, f"{figure.value:.3f}", f"{figure.low:.3f} to {figure.high:.3f}", str(figure.images))
    console.print(table)
    if record:
        record_figures(model, figures, settings.models)
