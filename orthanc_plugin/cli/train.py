"""`train`."""

from pathlib import Path

from orthanc_plugin.cli.console import console, errors, progress_bar
from orthanc_plugin.errors import CannotRun
from pipelines.evaluation.records import record_thresholds

try:
    from pipelines.training.train import KNN, TARGETS, TREES, Run, train_knn, train_network, train_trees
except ModuleNotFoundError as error:
    raise CannotRun(f'Training needs {error.name}. In the checkout: pip install ".[train]"') from None


def run(
    target: str,
    data: Path,
    out: Path,
    checkpoints: Path,
    steps: int | None,
    minutes: float | None,
    seed: int,
    further: bool,
    published_backbones: bool,
) -> None:
    if target not in TARGETS:
        raise CannotRun(f"Nothing is called {target}. Choose from: {', '.join(TARGETS)}.")
    for name in TARGETS[target]:
        train(name, Run(data, out, checkpoints, steps, minutes, seed, further, published_backbones))
        console.print(f"Wrote {name} to {out}")


def train(name: str, run: Run) -> None:
    with progress_bar() as bar:
        task = bar.add_task(name, total=1)

        def report(done: float, loss: float) -> None:
            bar.update(task, completed=done, description=f"{name}, loss {loss:.3f}")

        if fit_classifiers := {KNN: train_knn, TREES: train_trees}.get(name):
            fit_classifiers(run, lambda done: bar.update(task, completed=done))
        else:
            train_network(name, run, report)
        bar.update(task, completed=1)
    with errors.status("Setting thresholds"):
        record_thresholds(name, run.data, run.out)
