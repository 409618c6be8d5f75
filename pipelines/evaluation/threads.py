"""Work on many images."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def each(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Two at a time, since the stages between the networks use one core."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(function, items))
