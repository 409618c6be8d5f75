"""The GPU's path, run by the CPU."""

import numpy as np
from onnx import TensorProto

from pipelines.inference.graphs import INPUT, Graph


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
    graph.values = {name: own.astype(np.float16).astype(own.dtype) for name, own in graph.values.items()}
    return graph.to_bytes()


def masks_of(findings):
    return {lesion: own.mask for lesion, own in findings.lesions.items()} | findings.anatomy
