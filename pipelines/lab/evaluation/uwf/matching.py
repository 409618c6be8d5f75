"""Lesions matched one to one: a drawn region and a true lesion may pair where they share a pixel."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import label
from pipelines.imaging.resampling import rescale
from pipelines.lab.data.datasets import Sample
from pipelines.lab.data.eyes import WideFieldEye
from pipelines.lab.evaluation.metrics import f1, one_to_one
from pipelines.model.scan import Kind, Scan
from pipelines.model.structures import OUTLINED_LESIONS, Structure
from pipelines.photograph.view import FIELD_PX, PIXEL_MM, View
from pipelines.uwf.artefacts import OUTLINE
from pipelines.uwf.place import scale

THRESHOLDS = np.round([*np.arange(OUTLINE, 0.9, 0.02), *np.arange(0.9, 0.995, 0.01)], 2)


class Truth(NamedTuple):
    pixels: Array  # rows and columns in the scan
    difficult: bool = False


Truths = dict[Structure, list[Truth]]


def proxy_scan(sample: Sample, pixel_mm: float = scale.PIXEL_MM) -> Scan:
    """Takes the blue from a fundus photograph, and reduces it. The wide-field scale is half of IDRiD's here."""
    rgb = sample.photograph()
    reduced = rescale(rgb, FIELD_PX * PIXEL_MM / pixel_mm / rgb.shape[1])
    return Scan(Kind.UWF, (reduced * scale.RED_GREEN)[None], scale.of_pixel(pixel_mm))


def outlined(sample: Sample, scan: Scan) -> Truths:
    """Lesions are told apart at the outlines' own size, so none is lost or joined by the reduction."""
    truths = {}
    for lesion, mask in zip(OUTLINED_LESIONS, sample.lesion_masks(), strict=True):
        zoom = np.divide(scan.shape[1:], mask.shape)[:, None]
        regions = ndimage.value_indices(label(mask)[1], ignore_value=0).values()
        truths[lesion] = [Truth(((np.array(pixels) + 0.5) * zoom).astype(int)) for pixels in regions]
    return truths


def boxed(eye: WideFieldEye, scan: Scan) -> Truths:
    truths: Truths = {lesion: [] for lesion in OUTLINED_LESIONS}
    for box in eye.boxes or ():
        pixels = np.mgrid[box.top : min(box.bottom, scan.shape[1]), box.left : min(box.right, scan.shape[2])]
        truths[box.lesion].append(Truth(pixels.reshape(2, -1), box.difficult))
    return truths


def tallies(labels: Array, kept: Mask, truths: list[Truth]) -> Array:
    """Counts the matched, drawn and true lesions for each row of `kept`, which chooses among the regions' numbers."""
    touches = np.zeros((len(truths), kept.shape[1]), bool)
    for touched, truth in zip(touches, truths, strict=True):
        touched[labels[tuple(truth.pixels)]] = True
    difficult = np.array([truth.difficult for truth in truths], bool)
    counted = touches[~difficult].any(axis=0) | ~touches[difficult].any(axis=0)
    counted[0] = False
    near = touches[~difficult].T
    return np.array([one_to_one(near[drawn]) for drawn in kept & counted])


def as_drawn(mask: Mask, truths: list[Truth]) -> Array:
    count, labels = label(mask)
    return np.asarray(tallies(labels, np.ones((1, count + 1), bool), truths)[0])


def candidates(lesion_map: Array) -> tuple[Array, Array]:
    """Gives an image of the regions' numbers, and each number's peak."""
    count, labels = label(outlined := lesion_map >= OUTLINE)
    peaks = np.zeros(count + 1, np.float32)
    np.maximum.at(peaks, labels[outlined], lesion_map[outlined])
    return labels, peaks


def by_threshold(lesion_map: Array, view: View, truths: list[Truth]) -> Array:
    """Gives a tally for each of THRESHOLDS, from a map of the view."""
    labels, peaks = candidates(lesion_map)
    rows, columns = (
        np.floor((np.arange(length) + 0.5 - side.start) * size / (side.stop - side.start)).astype(int).clip(-1, size)
        for length, side, size in zip(view.source_shape, view.box, labels.shape, strict=True)
    )
    in_view = [t._replace(pixels=np.array([rows[t.pixels[0]], columns[t.pixels[1]]]) + 1) for t in truths]
    return tallies(np.pad(labels, 1), peaks >= THRESHOLDS[:, None], in_view)


def precision(tally: Array) -> float:
    return float(tally[0] / max(tally[1], 1))


def recall(tally: Array) -> float:
    return float(tally[0] / max(tally[2], 1))


def best_f1(rows: Array) -> float:
    return max(map(f1, rows))


def precision_at_half(rows: Array) -> float:
    """Gives the best precision of the thresholds that find half of the lesions, or 0 if none does."""
    return max((precision(tally) for tally in rows if recall(tally) >= 0.5), default=0)
