"""From a trained model to an ONNX file, and back."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import skl2onnx
import torch
from onnx import helper, numpy_helper
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from torch import Tensor, nn

from pipelines.inference.manifest import ModelError


def traced(network: nn.Module, example: Tensor, output: str, axes: dict[str, dict[int, str]]) -> onnx.ModelProto:
    """Weights are stored in half precision and run in single."""
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of the tracer's age, and of sizes that it takes as fixed
        torch.onnx.export(
            network.eval(),
            (example,),
            stream,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=[output],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
            do_constant_folding=False,  # onnxruntime folds on loading; unfolded, the weights can be trained further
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
    """A model from `image` to `map`, of any size."""
    example, sizes = torch.zeros(1, channels, 64, 64), {0: "images", 2: "rows", 3: "columns"}
    model = traced(nn.Sequential(network, nn.Sigmoid()), example, "map", {"image": sizes, "map": sizes})
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = network(example).shape[1]
    return bytes(model.SerializeToString())


def detector_to_onnx(network: nn.Module, channels: int, tile_px: int) -> bytes:
    """A model from one tile, `image`, to its `boxes`."""
    example = torch.zeros(1, channels, tile_px, tile_px)
    return bytes(traced(nn.Sequential(network), example, "boxes", {"boxes": {0: "found"}}).SerializeToString())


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
    if any(name not in stored or stored[name].shape != own.shape for name, own in network.named_parameters()):
        raise ModelError(f"{file} does not hold this network's weights in a form that can be trained further.")
    network.load_state_dict(stored, strict=False)
