"""`train`."""

from orthanc_plugin.cli.console import console, errors, progress_bar
from orthanc_plugin.errors import CannotRun
from pipelines.evaluation.records import record_thresholds

try:
    from pipelines.training.train import KNN, SITE_DATA, TARGETS, TREES, Run, train_knn, train_network, train_trees
except ModuleNotFoundError as error:
    raise CannotRun(f'Training needs {error.name}. In the checkout: pip install ".[train]"') from None


__all__ = ["Run", "run"]


def run(target: str, wanted: Run) -> None:
    if target not in TARGETS:
        raise CannotRun(f"Nothing is called {target}. Choose from: {', '.join(TARGETS)}.")
    names = TARGETS[target]
    if wanted.data is None:
        eyes = wanted.site.eyes("train")
        given = {"boxes": any(eye.boxes for eye in eyes), "grades": any(eye.grade for eye in eyes)}
        if not (names := [name for name in names if given.get(SITE_DATA.get(name, ""))]):
            raise CannotRun(f"{target} has no image to train on. Give --data, or what docs/uwf.md says that it needs.")
    for name in names:
        train(name, wanted)
        console.print(f"Wrote {name} to {wanted.out}")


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
        record_thresholds(name, run.data, run.site, run.out)
