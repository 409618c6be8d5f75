"""A folder's models, on the best device that really works."""

import copy
import hashlib
import logging
import threading
from pathlib import Path
from typing import Literal

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.parallel import THREADS
from pipelines.inference import drivers
from pipelines.inference.devices import CPU, CUDA, WEBGPU, Device, GpuError
from pipelines.inference.manifest import SHIPPED, Manifest, ModelError
from pipelines.inference.network import Network, difference

log = logging.getLogger(__name__)

DeviceSetting = Literal["auto", "cpu", "cuda", "webgpu"]
GPUS_TO_TRY = {"auto": (CUDA, WEBGPU), "cpu": (), "cuda": (CUDA,), "webgpu": (WEBGPU,)}
CLASSIFIED_AT_ONCE = 512  # kNN holds every distance from each row.
TRIAL_PX, TRIAL_TOLERANCE = 128, 0.03  # Rounding alone takes up to half of the tolerance.


class Classifier:
    """A scikit-learn model. It always runs on the CPU."""

    def __init__(self, weights: bytes) -> None:
        self.session = CPU.session(weights)

    def __call__(self, features: Array) -> Array:
        """Gives a row of class probabilities for each row of features."""
        if not len(features):
            return np.zeros((0, self.session.get_outputs()[1].shape[1]))
        parts = np.array_split(features.astype(np.float32), len(features) // CLASSIFIED_AT_ONCE + 1)
        return np.concatenate([self.session.run(["probabilities"], {"X": part})[0] for part in parts])


class Models:
    """A folder's models, checked against its manifest. All the networks run on one device, and load at first use."""

    def __init__(self, folder: Path = SHIPPED, device: DeviceSetting = "auto") -> None:
        self.manifest = Manifest.load(folder)
        self.weights = {name: (folder / f"{name}.onnx").read_bytes() for name in self.manifest.models}
        for name, weights in self.weights.items():
            if hashlib.sha256(weights).hexdigest() != self.manifest.models[name].sha256:
                raise ModelError(f"{folder / name}.onnx is damaged: its checksum is not the manifest's.")
        self._networks: dict[tuple[str, bool], Network] = {}
        self._classifiers: dict[str, Classifier] = {}
        self._loading = threading.Lock()
        self.passed_over: dict[Device, GpuError] = {}  # This says why each GPU that was tried is not used.
        self.device = self._choose_device(device)

    def _choose_device(self, setting: DeviceSetting) -> Device:
        for gpu in GPUS_TO_TRY[setting]:
            try:
                drivers.load_cuda() if gpu == CUDA else drivers.load_webgpu(allow_software=setting == "webgpu")
                require_same_maps(self.on(gpu), self.on(CPU))
                return gpu
            except GpuError as error:
                if setting != "auto":
                    raise ModelError(f'device is "{setting}", but {gpu.name} does not work here. {error}') from None
                if not isinstance(error, drivers.NoGpu):
                    log.warning("%s is not used. %s", gpu.name, error)
                self.passed_over[gpu] = type(error)(str(error))  # Its traceback would hold on to the GPU's memory.
        return CPU

    def on(self, device: Device) -> "Models":
        """Gives the same models on another device."""
        twin = copy.copy(self)
        twin.device, twin._networks = device, {}
        return twin

    @property
    def provider(self) -> str:
        return self.device.provider

    @property
    def threads(self) -> int:
        """This many batches are worked on at once. A GPU gets one more, so that no core idles while it runs."""
        return THREADS + self.device.is_gpu

    def __getitem__(self, name: str) -> Network:
        return self._network(name, False)

    def in_8_bits(self, name: str) -> Network:
        """This is twice as quick on a CPU, but too rough for lesions or layers. Without ranges, it is the plain one."""
        return self._network(name, bool(self.manifest.models[name].ranges))

    def _network(self, name: str, in_8_bits: bool) -> Network:
        with self._loading:
            if (name, in_8_bits) not in self._networks:
                model = self.manifest.models[name]
                if not model.network:
                    raise ModelError(f"The manifest does not describe {name} as a network.")
                ranges = model.ranges if in_8_bits else None
                self._networks[name, in_8_bits] = Network(self.weights[name], model.network, self.device, ranges)
            return self._networks[name, in_8_bits]

    def classifier(self, name: str) -> Classifier:
        if name not in self._classifiers:
            self._classifiers[name] = Classifier(self.weights[name])
        return self._classifiers[name]

    def thresholds(self, name: str) -> dict[str, float]:
        return self.manifest.models[name].thresholds


def require_same_maps(on_gpu: Models, on_cpu: Models) -> None:
    """Tries the network that has most lower precisions, in each, on thin dark lines that it can take for vessels."""
    specs = {name: model.network for name, model in on_cpu.manifest.models.items() if model.network}
    name = max(specs, key=lambda name: len(specs[name].lower_precisions))
    rows, columns, _ = np.indices((TRIAL_PX, TRIAL_PX, 1))
    tint = np.resize((0.5, 1, 0.3, 0), on_cpu[name].session.get_inputs()[0].shape[1])
    lines = (0.2 - np.sin((rows + columns / 3) / 5) ** 32) * tint
    for tried, trusted in ((on_gpu[name], on_cpu[name]), (on_gpu.in_8_bits(name), on_cpu.in_8_bits(name))):
        if not difference(tried(lines), trusted(lines)) <= TRIAL_TOLERANCE:  # This is written so that NaN fails too.
            raise GpuError("In a trial it gives other maps than the CPU.")
