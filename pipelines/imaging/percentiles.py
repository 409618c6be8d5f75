"""A quick percentile."""

import numpy as np

from pipelines.imaging.arrays import Array


def percentile(values: Array, percent: float) -> float:
    """Gives numpy's percentile several times sooner. numpy partitions at two places, and so is not vectorised."""
    index, part = divmod((values.size - 1) * percent / 100, 1)
    parted = np.partition(values.astype(np.float32, copy=False), int(index), axis=None)[int(index) :]
    return float(parted[0] + part * (parted[1:].min() - parted[0]) if part else parted[0])
