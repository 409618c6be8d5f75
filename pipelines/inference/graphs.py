"""Rewrites a U-Net's graph for the hardware that runs it. `training.export` checks each rewrite against the original.

A model's file holds only the form that can be trained, so that one file and one checksum serve every device.
"""

from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from pipelines.imaging.arrays import Array
from pipelines.inference.manifest import Ranges

INPUT = "image"
WEIGHT_LEVELS = 63  # With more, a processor without VNNI overflows its 16-bit sums, and gives other maps.
LEAST_WEIGHT = 1e-3  # Without it, a dead channel's bias would not fit 32 bits.


class Graph:
    """A graph to edit, with its weights in single precision and each batch normalisation folded into a convolution."""

    def __init__(self, weights: bytes) -> None:
        self.model = onnx.load_from_string(weights)
        self.values = {tensor.name: numpy_helper.to_array(tensor) for tensor in self.model.graph.initializer}
        self.nodes: list[NodeProto] = []
        convolutions: dict[str, NodeProto] = {}
        for node in self.model.graph.node:
            if node.op_type in ("Cast", "Identity") and node.input[0] in self.values:
                self.values[node.output[0]] = self.values[node.input[0]].astype(np.float32)
            elif node.op_type == "BatchNormalization" and node.input[0] in convolutions:
                self._fold(node, convolutions[node.input[0]])
            else:
                self.nodes.append(node)
                convolutions |= {node.output[0]: node} if node.op_type == "Conv" else {}

    def _fold(self, normalisation: NodeProto, convolution: NodeProto) -> None:
        scale, shift, mean, variance = (self.values[name] for name in normalisation.input[1:])
        gain = scale / np.sqrt(variance + np.float32(attributes_of(normalisation)["epsilon"]))
        kernel, *bias = (self.values[name] for name in convolution.input[1:])
        folded = kernel * gain[:, None, None, None], (sum(bias) - mean) * gain + shift
        convolution.input[1:], convolution.output[0] = map(self.constant, folded), normalisation.output[0]

    def constant(self, value: Array) -> str:
        self.values[name := f"constant {len(self.values)}"] = value
        return name

    def add(self, kind: str, *inputs: str | Array, output: str = "", **attributes: int | list[int]) -> str:
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        output = output or f"{kind} {len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], None, None, None, None, **attributes))
        return output

    def take_nodes(self) -> list[NodeProto]:
        nodes, self.nodes = self.nodes, []
        return nodes

    def to_bytes(self) -> bytes:
        """Leaves out the nodes and weights that no output needs."""
        graph, nodes = self.model.graph, list[NodeProto]()
        used = {output.name for output in graph.output}
        for node in reversed(self.nodes):
            if used.intersection(node.output):
                used.update(node.input)
                nodes.insert(0, node)
        values = [numpy_helper.from_array(value, name) for name, value in self.values.items() if name in used]
        rewritten = helper.make_graph(nodes, graph.name, graph.input, graph.output, values)
        model = helper.make_model(rewritten, opset_imports=self.model.opset_import, ir_version=self.model.ir_version)
        return bytes(model.SerializeToString())

    def activations(self) -> list[str]:
        """Names the activations that 8 bits hold, which are neither the logits nor what a ReLU is about to cut."""
        head = [node for node in self.nodes if node.op_type == "Conv"][-1]
        cut = {node.input[0] for node in self.nodes if node.op_type == "Relu"}
        body = self.nodes[: self.nodes.index(head)]
        made = (node.output[0] for node in body if node.op_type in ("Conv", "Add", "Relu") or joins_channels(node))
        return [INPUT, *(name for name in made if name not in cut)]


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def joins_channels(node: NodeProto) -> bool:
    return node.op_type == "Concat" and attributes_of(node)["axis"] == 1


def shuffle_pixels(graph: Graph, phases: str, classes: int, output: str) -> None:
    """Adds a twofold DepthToSpace of CRD mode as two transposes of one axis each, which are over twice as quick."""
    size = graph.add("Slice", graph.add("Shape", phases), np.array([2]), np.array([4]))

    def reshaped(name: str, *sides: str | Array, output: str = "") -> str:
        return graph.add("Reshape", name, graph.add("Concat", *sides, axis=0), output=output)

    wide = graph.add("Transpose", reshaped(phases, np.array([2 * classes, 2, -1])), perm=[0, 2, 1])
    rows = reshaped(wide, np.array([classes, 2]), graph.add("Gather", size, np.array([0])), np.array([-1]))
    tall = graph.add("Transpose", rows, perm=[0, 2, 1, 3])
    reshaped(tall, np.array([1, classes]), graph.add("Add", size, size), output=output)


def for_cpu(weights: bytes) -> bytes:
    """Spares a CPU the largest arrays, the joins, by convolving each part and adding up. It takes no batches."""
    graph, parts = Graph(weights), {}
    channels = {INPUT: graph.model.graph.input[0].type.tensor_type.shape.dim[1].dim_value}
    for node in graph.take_nodes():
        first, output, attributes = (*node.input, "")[0], node.output[0], attributes_of(node)
        # Where a number of channels is not known, what reads them stays as it is.
        if node.op_type == "Conv":
            channels[output] = len(graph.values[node.input[1]])
        elif node.op_type in ("Relu", "MaxPool", "Resize", "Add") and first in channels:
            channels[output] = channels[first]
        elif joins_channels(node) and channels.keys() >= set(node.input):
            parts[output] = node.input
        if node.op_type == "Conv" and first in parts and attributes.get("group", 1) == 1:
            kernels = np.split(graph.values[node.input[1]], np.cumsum([channels[part] for part in parts[first]]), 1)
            total = ""
            for part, kernel in zip(parts[first], kernels, strict=False):
                term = graph.add("Conv", part, kernel, *([] if total else node.input[2:]), **attributes)
                total = graph.add("Add", term, total) if total else term
            graph.nodes[-1].output[0] = output
        elif node.op_type == "DepthToSpace" and attributes == {"blocksize": 2, "mode": b"CRD"} and first in channels:
            shuffle_pixels(graph, first, channels[first] // 4, output)
        else:
            graph.nodes.append(node)
    return graph.to_bytes()


def in_half_precision(weights: bytes) -> bytes:
    """Halves all but the last sigmoid, since a score takes the 16th power of the map."""
    graph = Graph(weights)
    *body, sigmoid = graph.take_nodes()
    image = graph.add("Cast", INPUT, to=TensorProto.FLOAT16)
    for node in body:
        node.input[:] = [image if name == INPUT else name for name in node.input]
        if node.op_type == "Conv":
            node.input[1:] = [graph.constant(graph.values[name].astype(np.float16)) for name in node.input[1:]]
        graph.nodes.append(node)
    graph.add("Sigmoid", graph.add("Cast", sigmoid.input[0], to=TensorProto.FLOAT), output=sigmoid.output[0])
    return graph.to_bytes()


def in_8_bits(weights: bytes, ranges: Ranges, integers: bool) -> bytes:
    """Rounds the weights and the activations to 8 bits.

    With `integers`, a CPU computes in them. Without, it rounds alike in single precision, so that a GPU agrees.
    """
    graph, ranges = Graph(weights), dict(ranges)
    nodes, steps, rounded = graph.take_nodes(), {}, {}
    after_relu = {node.input[0]: node.output[0] for node in nodes if node.op_type == "Relu"}

    def round_activation(name: str) -> None:
        low, high = ranges[name]
        steps[name] = step = np.array((high - low) / 255, np.float32)
        zero = np.array(np.rint(-low / step), np.uint8)
        rounded[name] = graph.add("DequantizeLinear", graph.add("QuantizeLinear", name, step, zero), step, zero)

    def round_weights(values: Array, step: Array, kind: type[np.integer]) -> str:
        # Each weight takes on the error of the one before, so that the errors cancel over a smooth input.
        totals = np.rint(np.cumsum(values.reshape(len(step), -1), axis=1, dtype=float) / step[:, None])
        levels = np.diff(totals, prepend=0).reshape(values.shape)
        if integers:
            return graph.add("DequantizeLinear", levels.astype(kind), step, np.zeros(len(step), kind), axis=0)
        return graph.constant((levels.T * step).T.astype(np.float32))

    round_activation(INPUT)
    for node in nodes:
        first, output = (*node.input, "")[0], node.output[0]
        if node.op_type in ("MaxPool", "Resize"):  # These only pick values.
            ranges[output] = ranges[first]
        if node.op_type == "Conv" and after_relu.get(output, output) in ranges:
            kernel, bias = (graph.values[name] for name in node.input[1:])
            step = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)), LEAST_WEIGHT) / WEIGHT_LEVELS
            node.input[1:] = round_weights(kernel, step, np.int8), round_weights(bias, step * steps[first], np.int32)
        node.input[:] = [rounded.get(name, name) for name in node.input]
        graph.nodes.append(node)
        if output in ranges:
            round_activation(output)
    return graph.to_bytes()
