"""Batches made on spare cores. One core cannot make patches as fast as a GPU learns from them."""

import mmap
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader

from pipelines.imaging.arrays import Array
from pipelines.imaging.parallel import CORES

MOST_WORKERS = 16
AHEAD = 2  # Each worker makes so many batches ahead.

Examples = Sequence[tuple[Array, Array]]  # Each is an image and its target. All are of one size.


def spare_cores(device: torch.device) -> int:
    """Without a GPU, the network needs every core."""
    return min(CORES - 1, MOST_WORKERS) if device.type == "cuda" else 0


def shared(shape: tuple[int, ...]) -> Array:
    """Makes memory that forked processes can write to. Unlike PyTorch's, it needs no room in a container's /dev/shm."""
    return np.frombuffer(mmap.mmap(-1, 4 * int(np.prod(shape))), np.float32).reshape(shape)


def made_ahead(batch_of: Callable[[int], Examples], steps: range, workers: int) -> Iterator[list[Array]]:
    """Yields each step's stacked images and targets, which hold until the next are asked for.

    Workers are forked at the first batch, so they see no later change. They end with the iterator.
    """
    if not workers:
        for step in steps:
            yield [np.stack(part, dtype=np.float32) for part in zip(*batch_of(step), strict=True)]
        return
    slots = AHEAD * workers + 1  # Using them again spares the cost of fresh memory.
    rings = [shared((slots, len(part), *part[0].shape)) for part in zip(*batch_of(steps[0]), strict=True)]

    def fill(step: int) -> int:
        for ring, part in zip(rings, zip(*batch_of(step), strict=True), strict=True):
            np.stack(part, out=ring[step % slots])
        return step % slots

    loader: DataLoader[int] = DataLoader(
        steps,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=fill,  # type: ignore[arg-type]
        num_workers=workers,
        prefetch_factor=AHEAD,
        multiprocessing_context="fork",
        generator=torch.Generator(),  # Otherwise it would draw from the network's.
    )
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # OpenCV's threads do not survive a fork
    filled = iter(loader)
    cv2.setNumThreads(threads)
    for slot in filled:
        yield [ring[slot] for ring in rings]
