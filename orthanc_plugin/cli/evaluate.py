"""The `evaluate` command, which measures a pipeline's accuracy."""

from pathlib import Path

from rich.table import Column, Table

from orthanc_plugin.cli.console import console, errors
from orthanc_plugin.config import Settings
from orthanc_plugin.errors import CannotRun
from pipelines.inference.heap import share_memory
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Split
from pipelines.lab.data.eyes import Site
from pipelines.lab.evaluation.followup import change_check, repeatability
from pipelines.lab.evaluation.followup import figures as followup
from pipelines.lab.evaluation.fundus import figures as fundus
from pipelines.lab.evaluation.metrics import Evaluation, Figure
from pipelines.lab.evaluation.oct import figures as tomography
from pipelines.lab.evaluation.records import record_change_check, record_figures, record_repeatability
from pipelines.lab.evaluation.uwf import figures as wide_field
from pipelines.model.scan import Kind


def with_interval(figure: Figure | None) -> str:
    return f"{figure.value:.3f} ({figure.low:.3f}-{figure.high:.3f})" if figure else ""


def models_of(settings: Settings) -> Models:
    share_memory()
    return Models(settings.models, settings.device)


def evaluated(
    kind: Kind, data: Path | None, site: Site, folds: list[Path], out: Path, settings: Settings, split: Split
) -> Evaluation:
    models = models_of(settings)
    if kind is not Kind.UWF and data:
        return (fundus.evaluate if kind is Kind.FUNDUS else tomography.evaluate)(data, models, split, out)
    return wide_field.evaluate(data, site, models, [Models(fold, settings.device) for fold in folds], split)


def run(
    kind: Kind,
    data: Path | None,
    site: Site,
    folds: list[Path],
    out: Path,
    settings: Settings,
    validation: bool,
    record: bool,
) -> None:
    with errors.status(f"Evaluating {kind}"):
        evaluation = evaluated(kind, data, site, folds, out, settings, "val" if validation else "test")
    show(kind, evaluation, validation)
    if record:
        record_figures(kind, evaluation, settings.models)


def show(subject: str, evaluation: Evaluation, validation: bool) -> None:
    heading = f"{subject}, {'validation' if validation else 'test'} data, with 95% intervals"
    table = Table("Measure", *(Column(method, no_wrap=True) for method in evaluation.figures), "Of", title=heading)
    methods = evaluation.figures.values()
    for title, figure in {title: figure for figures in methods for title, figure in figures.items()}.items():
        table.add_row(title, *(with_interval(figures.get(title)) for figures in methods), str(figure.images))
    console.print(table)
    for remark in evaluation.remarks:
        console.print(remark, soft_wrap=True)


def run_followup(data: Path, settings: Settings, validation: bool) -> None:
    with errors.status("Evaluating follow-up"):
        evaluation = followup.evaluate(data, models_of(settings), "val" if validation else "test")
    show("follow-up", evaluation, validation)


def run_change_check(kind: Kind, data: Path | None, settings: Settings, validation: bool, record: bool) -> None:
    if not data or kind is Kind.OCT:
        raise CannotRun("--change-marks needs --data, and is for fundus and uwf.")
    models = models_of(settings)
    with errors.status(f"Checking the change marks of {kind}"):
        check = change_check.evaluate(kind, data, models, "val" if validation else "test")
    table = Table("Measure", "Found", "Needed", title=f"{kind}, real pairs of one eye")
    table.add_row("Pairs", str(check.pairs))
    table.add_row("Alike in quality, and registered", str(check.compared))
    table.add_row("Patients with a mark", str(check.patients), f"{check.LEAST_PATIENTS} or more")
    table.add_row("Marks", str(check.marks))
    table.add_row("Marks that claim a change", f"{check.false_share:.1%}")
    table.add_row("Its 95% interval ends at", f"{check.false_share_high:.1%}", f"{check.MOST_FALSE_SHARE:.0%} or less")
    console.print(table)
    console.print("Passed." if check.is_passed else "Not passed.")
    if record:
        record_change_check(kind, check, settings.models)


def run_repeatability(kind: Kind, data: Path, settings: Settings, record: bool) -> None:
    with errors.status(f"Measuring the repeatability of {kind}"):
        limits = repeatability.evaluate(kind, data, models_of(settings))
    table = Table("Measure", "95% limit", "Pairs within it", "Pairs", "Images", title=f"{kind}, simulated retakes")
    for key, limit in limits.items():
        table.add_row(key, f"{limit.value:.2f}", f"{limit.within:.0%}", str(limit.pairs), str(limit.images))
    console.print(table)
    console.print("Counts: the difference of their square roots. Areas: the larger over the smaller.", soft_wrap=True)
    if record:
        record_repeatability(kind, limits, settings.models)
