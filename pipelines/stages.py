"""Where the time goes, for the benchmark."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterator

NETWORKS, BETWEEN, WAITING = "networks", "between networks", "waiting"
seconds: defaultdict[str, float] = defaultdict(float)  # summed over threads
_lock, _thread = threading.Lock(), threading.local()


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    """The time of a stage within it is not counted twice."""
    outer, _thread.inner_s, started = getattr(_thread, "inner_s", 0.0), 0.0, time.perf_counter()
    try:
        yield
    finally:
        spent = time.perf_counter() - started
        with _lock:
            seconds[name] += spent - _thread.inner_s
        _thread.inner_s = outer + spent
