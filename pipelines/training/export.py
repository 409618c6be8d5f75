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
from torch import nn

from pipelines.manifest import ModelError


def to_onnx(network: nn.Module, channels: int) -> bytes:
    """A model from `image` to `map`, of any size. Weights are stored in half precision and run in single."""
    stream = io.BytesIO()
    sizes = {0: "images", 2: "rows", 3: "columns"}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            nn.Sequential(network, nn.Sigmoid()).eval(),
            (torch.zeros(1, channels, 64, 64),),
            stream,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=["map"],
            dynamic_axes={"image": sizes, "map": sizes},
            opset_version=17,
            dynamo=False,
            do_constant_folding=False,  # onnxruntime folds on loading; unfolded, the weights can be trained further
        )
    model = onnx.load_from_string(stream.getvalue())
    classes = network(torch.zeros(1, channels, 64, 64)).shape[1]
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = classes
    for weights in model.graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT and len(weights.dims) == 4:
            name = weights.name
            weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights).astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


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
