"""One ONNX network on one device. Images and maps are rows, columns, channels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.parallel import CORES, THREADS
from pipelines.imaging.stages import NETWORKS, stage
from pipelines.inference import graphs
from pipelines.inference.devices import CPU, Device
from pipelines.inference.manifest import NetworkSpec, Ranges
from pipelines.inference.tiles import tiles_over

T = TypeVar("T")
TILE_PX = 1344  # This holds a whole fundus photograph.
MARGIN_PX = 64  # This is the context around the part of a tile that is kept.


class Network:
    """Given the `ranges` of its activations, it runs in 8 bits."""

    def __init__(self, weights: bytes, spec: NetworkSpec, device: Device = CPU, ranges: Ranges | None = None) -> None:
        self.spec, self.device, self.batch = spec, device, spec.gpu_batch if device.is_gpu else 1
        self.steps_px = (device.wants_fixed_shapes and spec.fixed_steps_px) or (spec.stride_px, spec.stride_px)
        in_half = device.computes_half and "half" in spec.lower_precisions and not ranges
        if ranges:
            weights = graphs.in_8_bits(weights, ranges, integers=not device.is_gpu)
        elif in_half:
            weights = graphs.in_half_precision(weights)
        elif spec.rewrite_for_cpu and not device.is_gpu:
            weights = graphs.for_cpu(weights)
        self.session = device.session(weights, in_half, CORES // THREADS if spec.shares_cores else 0)

    def __call__(self, image: Array) -> Array:
        """Gives a map for each class, between 0 and 1."""
        return self.each([image])[0]

    def each(self, images: Sequence[Array]) -> list[Array]:
        """Gives the maps of several images, in order. On a GPU, those of one padded shape run as a batch."""
        by_shape, maps = defaultdict(list), {}
        for index, image in enumerate(images):
            by_shape[self._padded_shape(image)].append(index)
        for alike in by_shape.values():
            for batch in self.batches(alike):
                for index, planes in zip(batch, self._run([images[index] for index in batch]), strict=False):
                    maps[index] = planes.transpose(1, 2, 0)
        return [maps[index][: image.shape[0], : image.shape[1]] for index, image in enumerate(images)]

    def tiled(self, image: Array, wanted: Mask) -> Array:
        """Gives the maps of a large image, with zero outside `wanted`. Tiles are joined before anything is counted."""
        joined = np.zeros((len(self.spec.classes), *wanted.shape), np.float32)
        for batch in self.batches(tiles_over(wanted, TILE_PX, MARGIN_PX)):
            for (kept, seen), maps in zip(batch, self.each([image[tile.seen] for tile in batch]), strict=True):
                (rows, columns), top, left = wanted[kept].shape, *(kept[at].start - seen[at].start for at in (0, 1))
                inner = maps[top : top + rows, left : left + columns].transpose(2, 0, 1)
                np.copyto(joined[:, *kept], inner, where=wanted[kept])
        return joined.transpose(1, 2, 0)

    def boxes(self, image: Array) -> Array:
        """Gives what a detector finds, as rows of left, top, right, bottom, score and class."""
        return self._run([image])

    def batches(self, items: Sequence[T]) -> list[Sequence[T]]:
        """Groups items by how many images this network takes at once."""
        return [items[start : start + self.batch] for start in range(0, len(items), self.batch)]

    def _padded_shape(self, image: Array) -> tuple[int, int, int]:
        rows, columns, channels = image.shape
        return channels, rows + -rows % self.steps_px[0], columns + -columns % self.steps_px[1]

    def _run(self, images: list[Array]) -> Array:
        places = self.batch if self.device.wants_fixed_shapes else len(images)
        batch = np.zeros((places, *self._padded_shape(images[0])), np.float32)
        for image, planes in zip(images, batch, strict=False):
            corner, pairs = planes[:, : image.shape[0], : image.shape[1]], np.repeat(range(len(planes)), 2)
            cv2.mixChannels([image.astype(np.float32, copy=False)], list(corner), list(pairs))
        with stage(NETWORKS), self.device.in_use():
            return np.asarray(self.session.run(None, {graphs.INPUT: batch})[0])


def difference(maps: Array, expected: Array) -> float:
    """Measures how far maps lie from the expected ones, as a share of all that those show."""
    return float(np.abs(maps - expected).sum() / (expected.sum() + 1))
