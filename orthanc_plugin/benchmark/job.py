"""Times a job as the server's analyser does it, from a DICOM file to the saved results."""

import multiprocessing
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar

from dicom_io.write.origin import History
from orthanc_plugin.analysis import load_models
from orthanc_plugin.config.methods import Methods
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.jobs.analyser import Request
from orthanc_plugin.jobs.analyser_process import analysis_of
from orthanc_plugin.logs import log_to_stderr
from orthanc_plugin.report.results import Status
from pipelines.imaging import stages
from pipelines.inference.heap import share_memory

P = ParamSpec("P")
T = TypeVar("T")


class Timing(NamedTuple):
    seconds: float  # This is the median of the warm runs.
    shares: dict[str, float]  # Each stage takes this share of that time.
    peak_gb: float
    provider: str


def in_fresh_process(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls the function in a fresh process, so that its memory and its threads are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), log_to_stderr) as pool:
        return pool.submit(function, *args, **kwargs).result()


def time_job(files: list[Path], settings: Methods, repeats: int) -> Timing:
    share_memory()
    models, times = load_models(settings), []
    with tempfile.TemporaryDirectory() as out:
        for run in range(repeats + 1):
            started, request = time.perf_counter(), Request(files=files, out=Path(out), vouched=None, history=History())
            with stages.stage("reading"):
                analysis = analysis_of(request, models, settings)
            with stages.stage("saving"):
                analysis.save(request.out)
            times.append(time.perf_counter() - started)
            if (result := analysis.result).status is not Status.ANALYZED:
                raise CannotRun(f"{files[0].name} is {result.status}, so it cannot be timed. {result.reason}")
            del analysis
            if not run:  # The first run loads the networks, and does not count.
                stages.CLOCK.seconds.clear()
    shares = {name: spent / sum(times[1:]) for name, spent in stages.CLOCK.seconds.items()}
    peak_kb = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return Timing(statistics.median(times[1:]), shares, peak_kb * 1024 / 1e9, str(result.provider))
