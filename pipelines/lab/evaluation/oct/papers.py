"""Each paper's own metric."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.lab.evaluation import metrics
from pipelines.oct.b_scan import BScan
from pipelines.oct.detectors import trees

WINDOWS_PX = (0, 2, 4, 8)
WINDOWED = ("IoU", "Dice", "precision")


def blob_figures(tally: Array) -> dict[str, float]:
    return {"precision": tally[0] / max(tally[1], 1), "recall": tally[0] / max(tally[2], 1), "F1": metrics.f1(tally)}


def among_candidates(b_scan: BScan, drawn: Mask, marks: Mask) -> Array:
    """Counts as the bagged-trees paper does: blobs drawn and marked, drawn, and marked. Other foci are ignored."""
    if not b_scan.band.any():
        return np.zeros(3)
    labels = trees.candidates(b_scan, trees.enhanced(b_scan))
    return metrics.overlap(trees.covered(labels, drawn), trees.covered(labels, marks))


def windowed(drawn: Mask, marks: Mask, window_px: int) -> dict[str, float]:
    """Scores as the patch paper does: a pixel is right if one of the other mask lies within half a window."""
    near_drawn, near_marks = (
        cv2.dilate(mask.astype(np.uint8), np.ones((window_px + 1,) * 2)) > 0 for mask in (drawn, marks)
    )
    true, false, missed = (int(part.sum()) for part in (drawn & near_marks, drawn & ~near_marks, marks & ~near_drawn))
    totals = true + false + missed, true + (false + missed) / 2, true + false
    return {name: true / total if total else 0.0 for name, total in zip(WINDOWED, totals, strict=True)}
