"""From a trained model to an ONNX file, and back."""

import io
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import skl2onnx
import torch
from onnx import helper, numpy_helper
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from torch import Tensor, nn

from pipelines.imaging.arrays import Array
from pipelines.inference.devices import CPU
from pipelines.inference.manifest import ModelError, NetworkSpec, Ranges
from pipelines.inference.network import Network, difference


def traced(network: nn.Module, example: Tensor, output: str, axes: dict[str, dict[int, str]]) -> onnx.ModelProto:
    """Weights are stored in half precision and run in single."""
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # They are of the tracer's age and of sizes that it takes as fixed.
        torch.onnx.export(
            network.eval(),
            (example,),
            stream,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=[output],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
            do_constant_folding=False,  # onnxruntime folds on loading. Unfolded weights can be trained further.
        )
    model = onnx.load_from_string(stream.getvalue())
    for weights in model.graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT and len(weights.dims) == 4:
            name = weights.name
            weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights).astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.checker.check_model(model)
    return model


def to_onnx(network: nn.Module, channels: int) -> bytes:
    """The model takes an `image` of any size, and gives its `map`."""
    example, sizes = torch.zeros(1, channels, 64, 64), {0: "images", 2: "rows", 3: "columns"}
    model = traced(nn.Sequential(network, nn.Sigmoid()), example, "map", {"image": sizes, "map": sizes})
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = network(example).shape[1]
    return bytes(model.SerializeToString())


def detector_to_onnx(network: nn.Module, channels: int, tile_px: int) -> bytes:
    """The model takes one tile as its `image`, and gives its `boxes`."""
    example = torch.zeros(1, channels, tile_px, tile_px)
    return bytes(traced(nn.Sequential(network), example, "boxes", {"boxes": {0: "found"}}).SerializeToString())


def check_rewrites(weights: bytes, spec: NetworkSpec, ranges: Ranges, image: Array) -> None:
    """Raises unless the exported network has the spec's classes, and keeps its maps in each form that will run."""
    original = Network(weights, NetworkSpec(classes=spec.classes, stride_px=spec.stride_px))
    if original.session.get_outputs()[0].name == "boxes":  # A detector has no maps, and is never rewritten.
        return
    if (expected := original(image)).shape[2] != len(spec.classes):
        raise ModelError(f"The network gives {expected.shape[2]} maps, but its recipe names {len(spec.classes)}.")
    for form, network, tolerance in (
        ("for the CPU", Network(weights, spec), 0.001),
        ("in half precision", Network(weights, spec, replace(CPU, computes_half=True)), 0.03),
        ("in 8 bits", Network(weights, spec, CPU, ranges), 0.2),
    ):
        if not (share := difference(network(image), expected)) <= tolerance:
            raise ModelError(f"Rewritten {form}, the network gives maps that differ by {share:.1%}.")


def classifier_to_onnx(classifier: Pipeline) -> bytes:
    last = classifier[-1]
    options = {"zipmap": False} | ({"optim": "cdist"} if isinstance(last, KNeighborsClassifier) else {})
    example = np.zeros((1, classifier.n_features_in_), np.float32)
    return bytes(
        skl2onnx.to_onnx(classifier, example, options={id(last): options}, target_opset=17).SerializeToString()
    )


def load_weights(network: nn.Module, file: Path) -> None:
    stored = {
        weights.name.removeprefix("0.").removesuffix(".half"): torch.tensor(numpy_helper.to_array(weights))
        for weights in onnx.load(file).graph.initializer
    }
    if any(name not in stored or stored[name].shape != new.shape for name, new in network.named_parameters()):
        raise ModelError(f"{file} does not hold this network's weights in a form that can be trained further.")
    network.load_state_dict(stored, strict=False)
