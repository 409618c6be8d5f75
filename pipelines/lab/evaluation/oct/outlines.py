"""The surfaces in a B-scan whose layers are outlined."""

import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import grow, largest_filled
from pipelines.lab.data.datasets import Sample
from pipelines.oct.b_scan import Layers

# The labels that lie below the outer plexiform layer, the inner segments, and the RPE's inner edge.
BELOW = {
    "guo_layers": ((9, 10, 2, 11, 3, 4), (10, 2, 11, 3, 4), (11, 3, 4)),
    "nr206_sample": ((5, 6, 7, 8), (7, 8), (8,)),
}
NERVE_FIBRES = 5  # This is their label in guo_layers.


def first_row(mask: Mask) -> Array:
    return np.where(mask.any(axis=0), mask.argmax(axis=0), len(mask))


def outlined_layers(sample: Sample) -> tuple[Layers, Mask]:
    """Gives the layers and the nerve head. Bruch's membrane is carried straight across the nerve, unlike the labels."""
    labels = sample.read("label")
    tissue = labels > 0
    tops = [first_row(tissue), *(first_row(np.isin(labels, below)) for below in BELOW[sample.folder.name])]
    bruch = len(labels) - first_row(tissue[::-1])
    in_disc = np.zeros(len(bruch), bool)
    if sample.row.get("region") == "disc":
        columns = np.arange(len(bruch))
        in_disc = grow(largest_filled((labels[bruch - 1, columns] == NERVE_FIBRES)[None]), 2)[0]
        bruch = np.interp(columns, columns[~in_disc], bruch[~in_disc])
    return Layers(*np.minimum([*tops, bruch], bruch)), tissue & in_disc
