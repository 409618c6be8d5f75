"""GPUs for a machine that has none: a stand-in for CUDA, and Chromium's software adapter for WebGPU."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto
from playwright.sync_api import sync_playwright

from pipelines.inference import drivers
from pipelines.inference.devices import CPU, CUDA
from pipelines.inference.graphs import INPUT, Graph


def stand_in_for_cuda(patch, before_run=lambda batch: None):
    """Makes the CPU answer for CUDA. `patch` works as `setattr`. Gives the settings of each session as it is made."""
    settings_of_sessions = []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, weights, options, providers, **rest):
            ((self.provider, settings),) = providers
            settings_of_sessions.extend([settings] * (self.provider == CUDA.provider))
            super().__init__(weights, options, [CPU.provider], **rest)

        def get_providers(self):
            return [self.provider]

        def run(self, outputs, inputs):
            if self.provider == CUDA.provider:
                before_run(inputs[INPUT])
            return super().run(outputs, inputs)

    patch(onnxruntime, "InferenceSession", Session)
    patch(drivers, "load_cuda", lambda: None)
    return settings_of_sessions


def software_adapter():
    """Gives the environment in which Vulkan's only adapter is SwiftShader, which comes with Chromium."""
    if shutil.which("chromium"):
        folder = Path("/usr/lib/chromium")
    else:
        with sync_playwright() as playwright:
            folder = Path(playwright.chromium.executable_path).parent
    return {"VK_ICD_FILENAMES": str(folder / "vk_swiftshader_icd.json"), "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}


def vessel_like_lines(side_px):
    rows, columns, _ = np.indices((side_px, side_px, 1))
    return (0.2 - np.sin((rows + columns / 3) / 5) ** 32) * (0.5, 1, 0.3, 0)


def rounding_to_half(weights):
    """The CPU runs a graph of half precision in single. This one rounds each value that a GPU would store."""
    graph = Graph(weights)

    def rounded(name):
        return graph.add("Cast", graph.add("Cast", name, to=TensorProto.FLOAT16), to=TensorProto.FLOAT)

    nodes = graph.take_nodes()
    names = {INPUT: rounded(INPUT)}
    for node in nodes:
        node.input[:] = [names.get(name, name) for name in node.input]
        graph.nodes.append(node)
        if node.op_type in ("Conv", "Add"):
            names[node.output[0]] = rounded(node.output[0])
    graph.values = {name: value.astype(np.float16).astype(value.dtype) for name, value in graph.values.items()}
    return graph.to_bytes()


def masks_of(findings):
    return {lesion: found.mask for lesion, found in findings.outlines.lesions.items()} | findings.outlines.anatomy
