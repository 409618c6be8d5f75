"""A network as a GPU wants it: in batches of one shape, through buffers that stay on the device."""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnxruntime

from pipelines.inference.graphs import INPUT
from pipelines.inference.network import CUDA, STRIDE_PX, Network
from pipelines.types import Array


class Plan(NamedTuple):
    batch: int = 1
    # Coarse steps give all images one shape, for which kernels are chosen once. They change the maps at the very edge.
    steps_px: tuple[int, int] = STRIDE_PX, STRIDE_PX


@dataclass(eq=False)
class Call:
    planes: Array
    maps: Array | None = None


class Buffers:
    def __init__(self, session: onnxruntime.InferenceSession, shape: tuple[int, ...], device: str) -> None:
        self.staged = np.zeros(shape, np.float32)
        self.images = onnxruntime.OrtValue.ortvalue_from_shape_and_type(shape, np.float32, device)
        (output,) = session.get_outputs()
        maps_shape = shape[0], output.shape[1], *shape[2:]
        self.maps = onnxruntime.OrtValue.ortvalue_from_shape_and_type(maps_shape, np.float32, device)
        self.binding = session.io_binding()
        self.binding.bind_ortvalue_input(INPUT, self.images)
        self.binding.bind_ortvalue_output(output.name, self.maps)


class BatchedNetwork(Network):
    """A U-Net that threads call as any other. Those that wait while it runs form the next batch.

    So the CPU's stages overlap with the GPU. A batch is always of full size, so no map depends on its company.
    """

    def __init__(self, weights: bytes, provider: str, plan: Plan) -> None:
        super().__init__(weights, provider, integers=False)
        self.batch, self.steps_px, self.tiles_at_once = plan.batch, plan.steps_px, 2 * plan.batch
        self._waiting: list[Call] = []
        self._turn = threading.Lock()
        self._buffers: Buffers | None = None

    def infer(self, planes: Array) -> Array:
        self._waiting.append(call := Call(planes))
        with self._turn:
            if call.maps is None:
                self._waiting.remove(call)
                others = [own for own in self._waiting.copy() if own.planes.shape == planes.shape][: self.batch - 1]
                call.maps, *rest = self._run_batch([own.planes for own in (call, *others)])
                for own, maps in zip(others, rest, strict=True):
                    self._waiting.remove(own)
                    own.maps = maps
        return call.maps[None]

    def _run_batch(self, images: list[Array]) -> list[Array]:
        shape = self.batch, *images[0].shape
        if not self._buffers or self._buffers.staged.shape != shape:
            self._buffers = Buffers(self.session, shape, "cuda" if self.provider == CUDA else "cpu")
        buffers = self._buffers
        np.stack(images, out=buffers.staged[: len(images)])
        buffers.images.update_inplace(buffers.staged)
        buffers.binding.synchronize_inputs()
        self.session.run_with_iobinding(buffers.binding)
        return list(buffers.maps.numpy()[: len(images)].copy())
