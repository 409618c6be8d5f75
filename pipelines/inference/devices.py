"""The devices that run networks. They differ only in what this module says of them."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import onnx
import onnxruntime

ONE_AT_A_TIME = threading.Lock()  # WebGPU's sessions share one queue of commands, and any GPU has only so much memory.


class GpuError(Exception):
    """The GPU cannot be used, or has failed. After some failures it works again only in a new process."""


@dataclass(frozen=True)
class Device:
    name: str
    provider: str  # Each result records this name of onnxruntime's.
    is_gpu: bool = False
    computes_half: bool = False
    wants_fixed_shapes: bool = False  # cuDNN chooses its kernels anew whenever the shape of the input changes.

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """On a GPU, any error becomes a `GpuError`, since onnxruntime's types and texts do not tell them apart."""
        with ONE_AT_A_TIME if self.is_gpu else contextlib.nullcontext():
            try:
                yield
            except Exception as error:
                if self.is_gpu:
                    raise GpuError(str(error)) from error
                raise

    def session(self, weights: bytes, in_half: bool = False, cores: int = 0) -> onnxruntime.InferenceSession:
        """With 0 for `cores`, it takes them all."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, cores
        # Only the CPU may use the shared arena of `heap`. With shared allocators, WebGPU silently gives wrong maps.
        options.add_session_config_entry("session.use_env_allocators", str(int(not self.is_gpu)))
        options.enable_mem_pattern = False  # It would take a block of memory for each shape of tile.
        # Several networks take turns, and share the cores with Orthanc.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.disable_quant_qdq", str(int(self.is_gpu)))  # see `graphs.in_8_bits`
        with self.in_use():
            providers: list[Any] | None = [(self.provider, cuda_settings(in_half) if self == CUDA else {})]
            if self == WEBGPU:  # A plugin is chosen by its device, not by its name.
                options.add_provider_for_devices(webgpu_devices()[:1], webgpu_settings(weights))
                providers = None
            session = onnxruntime.InferenceSession(weights, options, providers, enable_fallback=0)
        if session.get_providers()[0] != self.provider:
            raise GpuError("onnxruntime could not start it, and has printed why.")
        return session


CPU = Device("the CPU", "CPUExecutionProvider")
CUDA = Device("CUDA", "CUDAExecutionProvider", is_gpu=True, computes_half=True, wants_fixed_shapes=True)
# Half precision is optional in WebGPU. Many adapters lack it, and so does the one that the tests run on.
WEBGPU = Device("WebGPU", "WebGpuExecutionProvider", is_gpu=True)


def cuda_settings(in_half: bool) -> dict[str, str]:
    return {
        # TF32 would round single precision, but without it half precision gets no Tensor Cores.
        "use_tf32": str(int(in_half)),
        "cudnn_conv_algo_search": "HEURISTIC",  # A search by timing may choose differently on each start.
    }


def webgpu_settings(weights: bytes) -> dict[str, str]:
    # On WebGPU, the `If` with which a detector picks its boxes silently gives zeros, and lesions are lost.
    branching = [node.name for node in onnx.load_from_string(weights).graph.node if node.op_type == "If"]
    return {"powerPreference": "high-performance", "forceCpuNodeNames": "\n".join(branching)}


def webgpu_devices() -> list[onnxruntime.OrtEpDevice]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == WEBGPU.provider]
