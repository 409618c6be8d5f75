"""Loads each GPU's libraries, or says why it cannot. onnxruntime would only print that, and carry on with the CPU."""

import contextlib
import ctypes
import functools
import io
import struct

import onnxruntime
import onnxruntime_ep_webgpu

from pipelines.inference.devices import CUDA, GpuError, webgpu_devices

VULKAN_GPU_TYPES = 1, 2, 3  # These are VkPhysicalDeviceType's integrated, discrete and virtual GPUs.


class NoGpu(GpuError):
    """This machine has no such GPU, which is no fault."""


def load_cuda() -> None:
    if CUDA.provider not in onnxruntime.get_available_providers():
        raise NoGpu("This build of onnxruntime lacks it.")
    offered, needed = driver_cuda_version(), int(onnxruntime.cuda_version.split(".")[0])
    if offered < needed:
        raise GpuError(f"The NVIDIA driver is for CUDA {offered}, but onnxruntime needs CUDA {needed}. Update it.")
    with contextlib.redirect_stdout(io.StringIO()):  # It prints what it misses, and raises nothing.
        onnxruntime.preload_dlls()
    try:
        for library in (f"libcublas.so.{needed}", "libcudnn.so.9"):
            ctypes.CDLL(library)
    except OSError as error:
        raise GpuError(f'{error}. Install the gpu extra: pip install ".[gpu]"') from None


def driver_cuda_version() -> int:
    """The newest major version of CUDA that the NVIDIA driver can run."""
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version := ctypes.c_int()))
    except OSError:
        raise NoGpu("No NVIDIA driver is installed.") from None
    return version.value // 1000


def load_webgpu(allow_software: bool) -> None:
    """A software adapter is far slower than the CPU. onnxruntime takes one for a GPU if the host has a display chip."""
    if not any(allow_software or kind in VULKAN_GPU_TYPES for kind in vulkan_adapter_types()):
        raise NoGpu("Vulkan lists no GPU.")
    register_webgpu()
    if not webgpu_devices():
        raise GpuError("onnxruntime does not see Vulkan's adapter. Set ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1.")


@functools.cache
def register_webgpu() -> None:
    onnxruntime.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())


def vulkan_adapter_types() -> list[int]:
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        raise NoGpu("Vulkan (libvulkan1) is not installed.") from None
    instance, count, adapters = ctypes.c_void_p(), ctypes.c_uint32(16), (ctypes.c_void_p * 16)()
    # VkInstanceCreateInfo is 64 bytes long. It starts with its type, 1, and nothing else need be set.
    if vulkan.vkCreateInstance(struct.pack("i60x", 1), None, ctypes.byref(instance)):
        return []
    failed = vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), adapters) < 0
    types, properties = [], (ctypes.c_uint32 * 256)()  # This holds VkPhysicalDeviceProperties, whose fifth is the type.
    for adapter in [] if failed else adapters[: count.value]:
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(adapter), properties)
        types.append(properties[4])
    vulkan.vkDestroyInstance(instance, None)
    return types
