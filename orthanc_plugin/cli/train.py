"""The `train` command, which trains models and sets their thresholds."""

from orthanc_plugin.cli.console import console, errors, progress_bar
from orthanc_plugin.errors import CannotRun
from pipelines.inference.heap import share_memory
from pipelines.lab.data.eyes import NPDR, PDR, Site
from pipelines.lab.evaluation.records import record_thresholds

try:
    from pipelines.lab.training.train import KNN, TARGETS, TREES, Run, train_knn, train_network, train_trees
except ModuleNotFoundError as error:
    raise CannotRun(f'Training needs {error.name}. In the checkout: pip install ".[train]"') from None


__all__ = ["Run", "run"]


def run(target: str, wanted: Run) -> None:
    if target not in TARGETS:
        raise CannotRun(f"Nothing is called {target}. Choose from: {', '.join(TARGETS)}.")
    names = TARGETS[target] if wanted.data else trainable(TARGETS[target], wanted.site)
    share_memory()
    for name in names:
        train(name, wanted)
        console.print(f"Wrote {name} to {wanted.out}")


def trainable(names: list[str], site: Site) -> list[str]:
    """Returns the models for which a site's own data is enough, and names the others before any long run."""
    eyes = site.eyes("train")
    boxes = "" if any(eye.boxes for eye in eyes) else "--boxes on a training image"
    grades = "" if {PDR, NPDR} <= {eye.grade for eye in eyes} else "--grades with training eyes of both pdr and npdr"
    lacking = {
        name: {"uwf_lesions": boxes, "uwf_rcnn": boxes, "uwf_gate": grades}.get(name, "--data") for name in names
    }
    reasons = "; ".join(f"{name} needs {need}" for name, need in lacking.items() if need)
    if all(lacking.values()):
        raise CannotRun(f"There is nothing to train: {reasons}.")
    if reasons:
        console.print(f"Left as they are: {reasons}.", soft_wrap=True)
    return [name for name in names if not lacking[name]]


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
