"""One ONNX network: on an image, or on its tiles."""

import contextlib
import re
from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np
import onnxruntime

from pipelines.inference.graphs import INPUT
from pipelines.parallel import in_parallel
from pipelines.stages import NETWORKS, stage
from pipelines.types import Array, Mask

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
STRIDE_PX = 16
TILE_PX = 1344  # holds a whole fundus photograph
MARGIN_PX = 64  # context around the part of a tile that is kept
CUDA_SETTINGS = {
    "use_tf32": "0",  # it would round single precision too
    "cudnn_conv_algo_search": "HEURISTIC",  # a search by timing may choose differently on each start
}

Span = tuple[slice, slice]  # along one axis, the part of a tile that is kept, and the whole tile


def session_of(weights: bytes, provider: str, integers: bool = True, cores: int = 0) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = cores  # 0 takes all
    options.add_session_config_entry("session.use_env_allocators", "1")  # see `heap`
    options.enable_mem_pattern = False  # it would take a block of its own for each shape of tile
    # Several networks take turns, and share the cores with Orthanc.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_quant_qdq", str(int(not integers)))
    settings = CUDA_SETTINGS if provider == CUDA else {}
    return onnxruntime.InferenceSession(weights, options, [(provider, settings)], enable_fallback=0)


class OutOfGpuMemory(Exception):
    """Often for now only: other programs may share the GPU."""


@contextlib.contextmanager
def minding_memory(provider: str) -> Iterator[None]:
    """onnxruntime has no error of its own for it."""
    try:
        yield
    except Exception as error:
        if provider == CUDA and re.search(
            "Failed to allocate|out of memory|ALLOC_FAILED|Available memory of", str(error)
        ):
            raise OutOfGpuMemory from error
        raise


class Network:
    steps_px = STRIDE_PX, STRIDE_PX  # rows and columns are padded to multiples of these
    tiles_at_once = 1

    def __init__(self, weights: bytes, provider: str, integers: bool = True, cores: int = 0) -> None:
        self.provider = provider
        with minding_memory(provider):
            self.session = session_of(weights, provider, integers, cores)

    def infer(self, planes: Array) -> Array:
        return np.asarray(self.session.run(None, {INPUT: planes[None]})[0])

    def run(self, image: Array) -> Array:
        rows, columns, channels = image.shape
        planes = np.zeros(
            (channels, rows + -rows % self.steps_px[0], columns + -columns % self.steps_px[1]), np.float32
        )
        cv2.mixChannels(
            [image.astype(np.float32, copy=False)], list(planes[:, :rows, :columns]), [*np.repeat(range(channels), 2)]
        )
        with stage(NETWORKS), minding_memory(self.provider):
            return self.infer(planes)

    def __call__(self, image: Array) -> Array:
        """From rows, columns, channels to rows, columns, classes, each between 0 and 1."""
        return np.asarray(self.run(image)[0, :, : image.shape[0], : image.shape[1]].transpose(1, 2, 0))

    def boxes(self, image: Array) -> Array:
        """Of a detector: rows of left, top, right, bottom, score and class."""
        return self.run(image)

    def tiled(self, image: Array, wanted: Mask) -> Array:
        """The same in bounded memory, and zero outside `wanted`. Tiles are joined before anything is counted."""
        joined = np.zeros((self.session.get_outputs()[0].shape[1], *wanted.shape), np.float32)

        def fill(tile: tuple[Span, ...]) -> None:
            (kept_rows, rows), (kept_columns, columns) = tile
            kept, maps = wanted[kept_rows, kept_columns], self(image[rows, columns]).transpose(2, 0, 1)
            maps = maps[:, kept_rows.start - rows.start :, kept_columns.start - columns.start :]
            np.copyto(joined[:, kept_rows, kept_columns], maps[:, : len(kept), : kept.shape[1]], where=kept)

        tiles = [own for own in product(*map(spans, wanted.shape)) if wanted[own[0][0], own[1][0]].any()]
        in_parallel(fill, tiles, self.tiles_at_once)
        return joined.transpose(1, 2, 0)


def spans(length: int) -> list[Span]:
    step = length if length <= TILE_PX else TILE_PX - 2 * MARGIN_PX
    return [
        (slice(start, start + step), slice(max(start - MARGIN_PX, 0), start + step + MARGIN_PX))
        for start in range(0, length, step)
    ]
