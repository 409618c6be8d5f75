"""The method of Tanthanathewin et al.: bright blobs in the band, nine features of each, and bagged trees."""

import cv2
import numpy as np
from scipy import ndimage

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import label
from pipelines.inference.models import Models
from pipelines.oct.b_scan import BScan

MODELS = ("oct_trees",)
CANDIDATE_LEVEL, SHADOW_GAP_PX, LEAST_OVERLAP = 0.7, 5, 0.3  # These are those of Tanthanathewin et al.
HAT_RADIUS_PX = 5


def enhanced(b_scan: BScan) -> Array:
    """Scales the band's brightest pixel to 1, and then raises bright detail and lowers dark detail."""
    image = np.clip(b_scan.image / max(b_scan.image[b_scan.band].max(), 1e-3), 0, 1)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * HAT_RADIUS_PX + 1,) * 2)
    top_hat, bottom_hat = (cv2.morphologyEx(image, hat, disc) for hat in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
    return np.asarray(np.clip(image + top_hat - bottom_hat, 0, 1))


def candidates(b_scan: BScan, image: Array) -> Array:
    """Numbers the bright blobs in the band, from 1."""
    return label((image > CANDIDATE_LEVEL) & b_scan.band)[1]


def fovea_column(ilm: Array) -> int:
    """Finds the pit or dome: where the ILM is farthest from its straight line, between the two middle crossings."""
    columns, middle = np.arange(len(ilm)), len(ilm) // 2
    away = ilm - np.polyval(np.polyfit(columns, ilm, 1), columns)
    crossings = np.flatnonzero(np.diff(away > 0)) + 1
    start, stop = crossings[crossings <= middle].max(initial=0), crossings[crossings > middle].min(initial=len(ilm))
    return int(start + np.abs(away[start:stop]).argmax())


def shadow_contrasts(image: Array, box: tuple[slice, slice]) -> list[float]:
    """Compares a rectangle under the blob with one on each side. A side outside the image has no contrast."""
    height, width = (side.stop - side.start for side in box)
    top = box[0].stop + height // 2
    starts = (box[1].start + side * (width + SHADOW_GAP_PX) for side in (0, -1, 1))
    middle, *sides = (image[top : top + 3 * height, max(start, 0) : max(start + width, 0)] for start in starts)
    return [float(abs(middle.mean() - side.mean())) if side.size else 0.0 for side in sides]


def features(b_scan: BScan, image: Array, labels: Array) -> Array:
    """Gives a row of features for each candidate, in the paper's order."""
    fovea, rows = fovea_column(b_scan.layers.ilm), []
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        blob = labels[box] == number
        values, (y, x) = image[box][blob], np.argwhere(blob).mean(axis=0) + np.array([box[0].start, box[1].start])
        distances = abs(x - fovea), abs(y - b_scan.layers.ilm[round(x)]), abs(y - b_scan.layers.rpe[round(x)])
        rows.append([values.mean(), values.min(), values.max(), values.size, *distances, *shadow_contrasts(image, box)])
    return np.array(rows, np.float32).reshape(-1, 9)


def covered(labels: Array, mask: Mask) -> Mask:
    """Says whether the mask covers enough of each candidate for it to count as a focus."""
    return np.asarray(np.bincount(labels.ravel(), mask.ravel())[1:] > LEAST_OVERLAP * np.bincount(labels.ravel())[1:])


def foci_map(b_scan: BScan, models: Models) -> Array:
    image = enhanced(b_scan)
    labels = candidates(b_scan, image)
    votes = models.classifier(MODELS[0])(features(b_scan, image, labels))[:, 1]
    return np.asarray(np.append(0, votes.clip(0, 1))[labels], np.float32)
