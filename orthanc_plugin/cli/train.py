"""`train`."""

from pathlib import Path

from orthanc_plugin.cli.console import console, progress_bar
from orthanc_plugin.errors import CannotRun
from pipelines.evaluation.records import record_thresholds
from pipelines.registry import PIPELINES

try:
    from pipelines.training.loop import Budget
    from pipelines.training.train import RECIPES, train
except ModuleNotFoundError as error:
    raise CannotRun(f'Training needs {error.name}. In the checkout: pip install ".[train]"') from None


def run(
    target: str, data: Path, out: Path, checkpoints: Path, steps: int | None, minutes: float | None, seed: int
) -> None:
    targets = {str(kind): pipeline.MODELS for kind, pipeline in PIPELINES.items()} | {name: (name,) for name in RECIPES}
    if target not in targets:
        raise CannotRun(f"Nothing is called {target}. Choose from: {', '.join(targets)}.")
    for name in targets[target]:
        budget = Budget(steps or RECIPES[name].steps, minutes)
        with progress_bar() as bar:
            task = bar.add_task(name, total=1)

            def report(done: float, loss: float, name: str = name) -> None:
                bar.update(task, completed=done, description=f"{name}, loss {loss:.3f}")  # noqa: B023

            train(name, data, out, checkpoints, budget, seed, report)
            bar.update(task, completed=1)
        record_thresholds(name, data, out)
        console.print(f"Wrote {out / name}.onnx")
