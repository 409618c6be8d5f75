"""Work on many images."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from pipelines.imaging.parallel import in_parallel

T = TypeVar("T")
R = TypeVar("R")


def each(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Works on two items at a time, since the stages between the networks use one core."""
    return in_parallel(function, items, 2)
