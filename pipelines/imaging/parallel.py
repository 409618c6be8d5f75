"""The stages between the networks use one core each, so independent ones run side by side."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pipelines.imaging.stages import WAITING, stage

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0))
THREADS = min(CORES, 8)  # More would only wait for Python's lock.


def in_parallel(function: Callable[[T], R], items: Iterable[T], threads: int = THREADS) -> list[R]:
    """Gives the results in the order of the items. If several fail, the error of the first is raised."""
    with stage(WAITING) as outer, ThreadPoolExecutor(threads) as pool:
        return list(pool.map(stage(outer)(function), items))


def side_by_side(*tasks: Callable[[], Any]) -> list[Any]:
    return in_parallel(lambda task: task(), tasks)
