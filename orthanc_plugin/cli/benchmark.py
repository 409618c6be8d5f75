"""The `benchmark` command, which times jobs and the server."""

import logging
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from rich.table import Table

from orthanc_plugin.benchmark import server
from orthanc_plugin.benchmark.cases import CASES, Case
from orthanc_plugin.benchmark.job import Timing, in_fresh_process, time_job
from orthanc_plugin.cli.console import console, errors
from orthanc_plugin.config import Settings
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.inputs import find_inputs
from pipelines.imaging.parallel import CORES
from pipelines.imaging.stages import NETWORKS
from pipelines.inference.devices import CUDA


def baseline_seconds(shape: tuple[int, int], on_gpu: bool, repeats: int) -> float:
    from pipelines.lab.training.baseline import forward_seconds

    return statistics.median(forward_seconds(shape, on_gpu, repeats))


def against_baseline(case: Case | None, timing: Timing, repeats: int) -> tuple[str, str]:
    if not (case and case.baseline_shape):
        return "", ""
    if not find_spec("segmentation_models_pytorch"):
        return "needs the train extra", ""
    runs, on_gpu = repeats * (5 if case.baseline_passes > 1 else 1), timing.provider == CUDA.provider
    seconds = case.baseline_passes * in_fresh_process(baseline_seconds, case.baseline_shape, on_gpu, runs)
    return f"{seconds:.2f} s", f"{seconds / timing.seconds:.1f}"


def inputs_to_time(paths: list[Path], folder: Path) -> Iterator[tuple[str, list[Path], Case | None]]:
    for source in find_inputs(paths, None):
        yield source.name, source.paths, None
    for case in () if paths else CASES:
        case.make().save_as(file := folder / "case.dcm", enforce_file_format=True)
        yield case.name, [file], case


def help_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("orthanc-retina"), "--help"], capture_output=True, check=True)
    return time.perf_counter() - started


def print_server_figures(folder: Path, settings: Settings) -> None:
    logging.getLogger("orthanc_plugin").setLevel(logging.WARNING)  # Otherwise each job would log a line.
    try:
        cost = server.measure(folder, settings)
    except CannotRun as error:
        console.print(f"The server was not measured. {error}", soft_wrap=True)
        return
    more = cost.store_s / cost.bare_store_s - 1
    console.print(f"C-STORE of 3 MB: {cost.store_s * 1000:.1f} ms, {more:+.0%} on a bare Orthanc")
    console.print(f"From arrival to the job's start, the longest of {server.IMAGES}: {cost.longest_wait_s:.2f} s")


def run(paths: list[Path], repeats: int, settings: Settings) -> None:
    table = Table("Work", "Job", "Baseline", "Times faster", "Outside networks", "Peak memory", "Provider")
    by_stage = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, files, case in inputs_to_time(paths, Path(folder)):
            errors.print(f"Timing {name}")
            timing = in_fresh_process(time_job, files, settings, repeats)
            table.add_row(
                name,
                f"{timing.seconds:.2f} s",
                *against_baseline(case, timing, repeats),
                f"{1 - timing.shares[NETWORKS]:.0%}",
                f"{timing.peak_gb:.2f} GB",
                timing.provider.removesuffix("ExecutionProvider"),
            )
            shares = sorted(timing.shares.items(), key=lambda entry: -entry[1])
            by_stage.append(f"{name}: " + ", ".join(f"{stage} {share:.0%}" for stage, share in shares))
        table.title = f"Warm, the median of {repeats}, on {CORES} cores"
        console.print(table)
        console.print("\n".join(by_stage), soft_wrap=True)
        if not paths:
            seconds = statistics.median(help_seconds() for _ in range(5))
            console.print(f"--help: {seconds:.2f} s")
            print_server_figures(Path(folder), settings)
