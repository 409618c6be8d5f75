"""Runs ONNX networks: on CUDA where that really works, and otherwise on the CPU."""

import contextlib
import copy
import hashlib
import io
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import onnxruntime

from pipelines.manifest import SHIPPED, Manifest, ModelError
from pipelines.stages import NETWORKS, stage
from pipelines.types import Array, Mask

log = logging.getLogger(__name__)

Device = Literal["auto", "cpu", "cuda"]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
STRIDE_PX = 16
TILE_PX = 1344  # holds a whole fundus photograph
MARGIN_PX = 64  # context around the part of a tile that is kept
CLASSIFIED_AT_ONCE = 512  # kNN holds every distance from each row
TRIAL_MODEL = "oct_foci"


def session_of(weights: bytes, provider: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False  # each network would keep its own, of 600 MB after a large tile
    # Several networks take turns, and share the cores with Orthanc.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # TF32 would round differently from the CPU, on which the thresholds were set.
    settings = {"use_tf32": "0"} if provider == CUDA else {}
    return onnxruntime.InferenceSession(weights, options, [(provider, settings)], enable_fallback=0)


class Classifier:
    """A scikit-learn model. It always runs on the CPU."""

    def __init__(self, weights: bytes) -> None:
        self.session = session_of(weights, CPU)

    def __call__(self, features: Array) -> Array:
        """From rows of features to rows of class probabilities."""
        if not len(features):
            return np.zeros((0, self.session.get_outputs()[1].shape[1]))
        parts = np.array_split(features.astype(np.float32), len(features) // CLASSIFIED_AT_ONCE + 1)
        return np.concatenate([self.session.run(["probabilities"], {"X": part})[0] for part in parts])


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
    def __init__(self, weights: bytes, provider: str) -> None:
        self.provider = provider
        with minding_memory(provider):
            self.session = session_of(weights, provider)

    def run(self, planes: Array) -> Array:
        with stage(NETWORKS), minding_memory(self.provider):
            (output,) = self.session.run(None, {"image": np.ascontiguousarray(planes[None], np.float32)})
        return np.asarray(output)

    def __call__(self, image: Array) -> Array:
        """From rows, columns, channels to rows, columns, classes, each between 0 and 1."""
        rows, columns = image.shape[:2]
        planes = np.pad(image.transpose(2, 0, 1), ((0, 0), (0, -rows % STRIDE_PX), (0, -columns % STRIDE_PX)))
        return np.asarray(self.run(planes)[0, :, :rows, :columns].transpose(1, 2, 0))

    def boxes(self, image: Array) -> Array:
        """Of a detector: rows of left, top, right, bottom, score and class."""
        return self.run(image.transpose(2, 0, 1))

    def tiled(self, image: Array, wanted: Mask) -> Array:
        """The same in bounded memory, and zero outside `wanted`. Tiles are joined before anything is counted."""
        classes = self.session.get_outputs()[0].shape[1]
        joined = np.zeros((classes, *wanted.shape), np.float32).transpose(1, 2, 0)
        for kept_rows, rows in spans(wanted.shape[0]):
            for kept_columns, columns in spans(wanted.shape[1]):
                if (kept := wanted[kept_rows, kept_columns]).any():
                    tile = self(image[rows, columns])[
                        kept_rows.start - rows.start :, kept_columns.start - columns.start :
                    ]
                    joined[kept_rows, kept_columns] = tile[: kept.shape[0], : kept.shape[1]] * kept[..., None]
        return joined


def spans(length: int) -> list[tuple[slice, slice]]:
    """Along one axis, the part of each tile that is kept, and the whole tile."""
    step = length if length <= TILE_PX else TILE_PX - 2 * MARGIN_PX
    return [
        (slice(start, start + step), slice(max(start - MARGIN_PX, 0), start + step + MARGIN_PX))
        for start in range(0, length, step)
    ]


class Models:
    """A folder's networks, checked against its manifest and all on one provider."""

    def __init__(self, folder: Path = SHIPPED, device: Device = "auto") -> None:
        self.manifest = Manifest.load(folder)
        self._weights = {name: (folder / f"{name}.onnx").read_bytes() for name in self.manifest.models}
        for name, weights in self._weights.items():
            if hashlib.sha256(weights).hexdigest() != self.manifest.models[name].sha256:
                raise ModelError(f"{folder / name}.onnx is damaged: its checksum is not the manifest's.")
        self._networks: dict[str, Network] = {}
        self._classifiers: dict[str, Classifier] = {}
        self.provider = CUDA if device != "cpu" and cuda_works(self._weights[TRIAL_MODEL]) else CPU
        if device == "cuda" and self.provider != CUDA:
            raise ModelError('device is "cuda", but CUDA does not work here. Check the driver and the gpu extra.')

    def __getitem__(self, name: str) -> Network:
        if name not in self._networks:
            self._networks[name] = Network(self._weights[name], self.provider)
        return self._networks[name]

    def on_cpu(self) -> "Models":
        """The same models. What these hold of the GPU's memory is given back."""
        self._networks.clear()
        twin = copy.copy(self)
        twin.provider, twin._networks = CPU, {}
        return twin

    def classifier(self, name: str) -> Classifier:
        if name not in self._classifiers:
            self._classifiers[name] = Classifier(self._weights[name])
        return self._classifiers[name]

    def thresholds(self, name: str) -> dict[str, float]:
        return self.manifest.models[name].thresholds


def cuda_works(weights: bytes) -> bool:
    """onnxruntime-gpu lists CUDA on every machine, so only a run shows whether it is there."""
    if CUDA not in onnxruntime.get_available_providers():
        return False
    onnxruntime.set_default_logger_severity(4)
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints what it misses
            onnxruntime.preload_dlls()
            network = Network(weights, CUDA)
        network(np.zeros((STRIDE_PX, STRIDE_PX, network.session.get_inputs()[0].shape[1])))
    except Exception as error:  # its errors share no narrower base
        log.debug("CUDA does not work: %s", error)
        return False
    return bool(network.session.get_providers()[0] == CUDA)
