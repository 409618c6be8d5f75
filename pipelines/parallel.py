"""The stages between the networks use one core each, so independent ones run side by side."""

import ctypes
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pipelines.stages import WAITING, stage

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0))
MOST_THREADS = 8  # beyond that they wait for Python's lock
M_ARENA_MAX = -8

# glibc would give each thread a heap of its own, and keep them all: 700 MB more for a wide field.
ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """In order. The first item's error is raised first."""
    with stage(WAITING) as outer, ThreadPoolExecutor(min(CORES, MOST_THREADS)) as pool:
        return list(pool.map(stage(outer)(function), items))


def side_by_side(*tasks: Callable[[], Any]) -> list[Any]:
    return in_parallel(lambda task: task(), tasks)
