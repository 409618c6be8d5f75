"""A folder's models: on CUDA where that really works, and otherwise on the CPU."""

import contextlib
import copy
import hashlib
import io
import logging
import threading
from pathlib import Path
from typing import Literal

import numpy as np
import onnxruntime

from pipelines.inference import graphs
from pipelines.inference.batching import BatchedNetwork, Plan
from pipelines.inference.heap import share_memory
from pipelines.inference.manifest import SHIPPED, Manifest, ModelError
from pipelines.inference.network import CPU, CUDA, STRIDE_PX, TILE_PX, Network, session_of
from pipelines.parallel import CORES, THREADS
from pipelines.types import Array

log = logging.getLogger(__name__)

Device = Literal["auto", "cpu", "cuda"]
CLASSIFIED_AT_ONCE = 512  # kNN holds every distance from each row
# The U-Nets that take the time, and how a GPU runs each. The rest are small, or pool over their whole input.
TILES = Plan(2, (TILE_PX, TILE_PX))
IN_FLOATS = {
    "fundus_anatomy": Plan(),  # lesions and vessels reach a photograph's edge, and one camera gives one shape
    "fundus_lesions": Plan(),
    "oct_foci": Plan(8, (256, STRIDE_PX)),
    "oct_retina": Plan(8),
    "uwf_lesions": TILES,
}
IN_8_BITS = {"fundus_anatomy": TILES}
OF_B_SCANS = "oct_foci", "oct_retina"  # several threads run these at once, each on its share of the cores
THREADS_FOR_BATCHES = 24  # a batch of B-scans in each network, and one in the CPU's stages
TRIAL_PX, TRIAL_TOLERANCE = 128, 0.03  # rounding alone takes up to half of it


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


class Models:
    """A folder's networks, checked against its manifest and all on one provider."""

    def __init__(self, folder: Path = SHIPPED, device: Device = "auto") -> None:
        share_memory()
        self.manifest = Manifest.load(folder)
        self.weights = {name: (folder / f"{name}.onnx").read_bytes() for name in self.manifest.models}
        for name, weights in self.weights.items():
            if hashlib.sha256(weights).hexdigest() != self.manifest.models[name].sha256:
                raise ModelError(f"{folder / name}.onnx is damaged: its checksum is not the manifest's.")
        self._networks: dict[tuple[str, bool], Network] = {}
        self._classifiers: dict[str, Classifier] = {}
        self._loading = threading.Lock()
        self.provider, self.batched = CPU, False
        if device != "cpu" and cuda_works(self):
            self.provider, self.batched = CUDA, True
        if device == "cuda" and self.provider != CUDA:
            raise ModelError('device is "cuda", but CUDA does not work here. Check the driver and the gpu extra.')

    @property
    def threads(self) -> int:
        """For the B-scans of a volume."""
        return THREADS_FOR_BATCHES if self.batched else THREADS

    def __getitem__(self, name: str) -> Network:
        return self._network(name, False)

    def in_8_bits(self, name: str) -> Network:
        """Twice as quick on a CPU, and too rough for lesions or layers. Without ranges, it is the plain one."""
        return self._network(name, bool(self.manifest.models[name].ranges))

    def _network(self, name: str, in_8_bits: bool) -> Network:
        with self._loading:
            if (name, in_8_bits) not in self._networks:
                self._networks[name, in_8_bits] = self._load(name, in_8_bits)
            return self._networks[name, in_8_bits]

    def _load(self, name: str, in_8_bits: bool) -> Network:
        weights, plan = self.weights[name], (IN_8_BITS if in_8_bits else IN_FLOATS).get(name)
        if not plan:
            return Network(weights, self.provider)
        if in_8_bits:
            weights = graphs.in_8_bits(weights, self.manifest.models[name].ranges, integers=not self.batched)
        else:
            weights = graphs.in_half_precision(weights) if self.batched else graphs.for_cpu(weights)
        if self.batched:
            return BatchedNetwork(weights, self.provider, plan)
        return Network(weights, self.provider, cores=CORES // THREADS if name in OF_B_SCANS else 0)

    def on(self, provider: str, batched: bool) -> "Models":
        """The same models. What these hold of the GPU's memory is given back."""
        self._networks.clear()
        twin = copy.copy(self)
        twin.provider, twin.batched, twin._networks = provider, batched, {}
        return twin

    def on_cpu(self) -> "Models":
        return self.on(CPU, batched=False)

    def classifier(self, name: str) -> Classifier:
        if name not in self._classifiers:
            self._classifiers[name] = Classifier(self.weights[name])
        return self._classifiers[name]

    def thresholds(self, name: str) -> dict[str, float]:
        return self.manifest.models[name].thresholds


def trial_maps(models: Models) -> list[Array]:
    """Of a network in each lower precision, on lines that it takes for vessels, away from the edges that a GPU pads."""
    rows, columns, _ = np.indices((TRIAL_PX, TRIAL_PX, 1))
    lines, kept = (0.2 - np.sin((rows + columns / 3) / 5) ** 32) * (0.5, 1, 0.3, 0), slice(TRIAL_PX // 2)
    return [own(lines)[kept, kept] for own in (models["fundus_anatomy"], models.in_8_bits("fundus_anatomy"))]


def agree(one: Models, other: Models) -> bool:
    pairs = zip(trial_maps(one), trial_maps(other), strict=True)
    return all(np.abs(own - expected).sum() <= TRIAL_TOLERANCE * (expected.sum() + 1) for own, expected in pairs)


def cuda_loads(models: Models) -> bool:
    """onnxruntime-gpu lists CUDA on every machine, so only a session shows whether it is there."""
    if CUDA not in onnxruntime.get_available_providers():
        return False
    onnxruntime.set_default_logger_severity(4)
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints what it misses
            onnxruntime.preload_dlls()
            return bool(session_of(models.weights["oct_foci"], CUDA).get_providers()[0] == CUDA)
    except Exception as error:  # its errors share no narrower base
        log.debug("CUDA is not there: %s", error)
        return False


def cuda_works(models: Models) -> bool:
    if not cuda_loads(models):
        return False
    try:
        if agree(models.on(CUDA, batched=True), models.on_cpu()):
            return True
        log.warning("CUDA gives other maps than the CPU, so it is not used")
    except Exception as error:
        log.warning("CUDA fails a trial run, so it is not used: %s", error.__cause__ or error)
    return False
