"""The range of each of a network's activations, which running it in 8 bits needs."""

import numpy as np
from onnx import helper

from pipelines.inference.devices import CPU
from pipelines.inference.graphs import INPUT, Graph
from pipelines.inference.manifest import Ranges
from pipelines.lab.training.common.loop import Recipe

PATCHES, VALUES_PER_PATCH = 200, 10_000
CLIPPED_PERCENT = 0.002  # Clipping this much at each end leaves finer steps for the rest.


def ranges_of(weights: bytes, recipe: Recipe) -> Ranges:
    """Measures them on the training patches, whose augmentation stands for other devices."""
    graph, rng = Graph(weights), np.random.default_rng(0)
    _, *inner = names = graph.activations()
    graph.model.graph.output.extend(map(helper.make_empty_tensor_value_info, inner))
    session, drawn = CPU.session(graph.to_bytes()), []
    for _ in range(PATCHES):
        image = np.ascontiguousarray(recipe.patch(rng).image.transpose(2, 0, 1)[None], np.float32)
        activations = image, *session.run(inner, {INPUT: image})
        drawn.append([rng.choice(values.ravel(), VALUES_PER_PATCH) for values in activations])
    percents = CLIPPED_PERCENT, 100 - CLIPPED_PERCENT
    limits = (np.percentile(values, percents).tolist() for values in zip(*drawn, strict=True))
    # Zero must be one of the levels, since convolutions pad with it.
    return {
        name: (round(min(low, 0), 2), round(max(high, 0.01), 2))
        for name, (low, high) in zip(names, limits, strict=True)
    }
