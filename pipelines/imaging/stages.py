"""Where the time goes, for the benchmark."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from threading import Lock, get_ident
from time import perf_counter

NETWORKS, BETWEEN, WAITING = "networks", "between networks", "waiting"


class Clock:
    """Each moment is shared among the threads that work in it, so the stages add up to the time on the wall."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._working: dict[int, str] = {}
        self._last_ended: list[str] = []
        self._lock, self._since = Lock(), perf_counter()

    def switch(self, name: str) -> str:
        """Starts a stage in this thread, and gives the name of the stage that it ends."""
        with self._lock:
            now, thread = perf_counter(), get_ident()
            # While one thread hands over to another, none works, and the time goes to the stage that last ended.
            for running in (sharing := list(self._working.values()) or self._last_ended):
                self.seconds[running] += (now - self._since) / len(sharing)
            self._since, before = now, self._working.pop(thread, WAITING)
            self._last_ended = [before] if before != WAITING else self._last_ended
            if name != WAITING:
                self._working[thread] = name
        return before


CLOCK = Clock()


@contextlib.contextmanager
def stage(name: str) -> Iterator[str]:
    outer = CLOCK.switch(name)
    try:
        yield outer
    finally:
        CLOCK.switch(outer)
