"""Sheets of the worst errors."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pipelines.imaging.regions import centres
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.oct.outlines import outlined_layers
from pipelines.lab.evaluation.oct.readings import ScoredBScan

SHOWN = 3  # So many stand in a row.
DRAWN, MARKED = "orange", "cyan"


def sheet(rows: dict[str, list[ScoredBScan]], method: str | None, file: Path) -> None:
    page = Figure((7 * SHOWN, 3.6 * len(rows)), layout="constrained")
    for row, (title, shown) in zip(page.subplots(len(rows), SHOWN, squeeze=False), rows.items(), strict=True):
        row[0].set_ylabel(title)
        for axes, (sample, b_scan, refused, foci) in zip(row, shown, strict=False):
            axes.imshow(sample.read(), "gray", aspect="auto")
            axes.plot(np.transpose(b_scan.layers) - 0.5, color=DRAWN, linewidth=0.3 if method else 0.8)
            if method:
                axes.plot(*centres(foci[method]).T, "o", color=DRAWN, fillstyle="none")
            if sample.row["label"] and method:
                axes.plot(*centres(sample.read("label") > 0).T, "s", color=MARKED, fillstyle="none", markersize=9)
            elif sample.row["label"]:
                axes.plot(np.transpose(outlined_layers(sample)[0])[:, [0, -1]] - 0.5, color=MARKED, linewidth=0.8)
            depths = b_scan.layers.bruch.max() + 40, b_scan.layers.ilm.min() - 40
            axes.set(title=sample.path.stem + ", refused" * refused, xticks=[], yticks=[], ylim=depths)
    page.suptitle(f"The product's in {DRAWN}, and the data set's in {MARKED}")
    page.savefig(file)


def worst_foci(marked: list[ScoredBScan], diagnosed: list[ScoredBScan], method: str, file: Path) -> None:
    tallies = [metrics.matches(reading.foci[method], reading.marks) for reading in marked]
    false, missed = ([marked[k] for k in np.argsort([t[0] - t[side] for t in tallies])] for side in (1, 2))
    by_count = sorted(diagnosed, key=lambda reading: len(centres(reading.foci[method])))
    rows = {
        "Most false foci": false,
        "Most missed foci": missed,
        "Normal eyes with most": [r for r in reversed(by_count) if r.sample.row["diagnosis"] == "NORMAL"],
        "Oedema with fewest": [r for r in by_count if r.sample.row["diagnosis"] == "DME"],
    }
    sheet(rows, method, file)
