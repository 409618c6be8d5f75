"""The wide-field thresholds, from validation eyes. The public graded set has no part in them."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.inference.manifest import SHIPPED, Manifest
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import graded_eyes, not_learned, samples
from pipelines.lab.data.eyes import NONE, Site, WideFieldEye
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.uwf import matching
from pipelines.lab.evaluation.uwf.matching import THRESHOLDS, Truths
from pipelines.model.scan import Scan, Ungradable, Unsupported
from pipelines.model.structures import MICROANEURYSM, OUTLINED_LESIONS, Structure
from pipelines.uwf import lesions, pipeline, rcnn
from pipelines.uwf.place import scale

# These are wanted at a recall of a half.
WANTED_PRECISION = dict(zip(OUTLINED_LESIONS, (0.8, 0.8, 0.75, 0.55), strict=True))
HIGHEST_COARSE = 0.7  # A few bold cotton-wool spots would set one that wide-field images never reach.
CLEAR_SHARE = 0.9  # Each class alone leaves this share of eyes without retinopathy clear.
FEWEST_LESIONS, FEWEST_EYES = 10, 10  # With fewer, the shipped threshold stays.
SIZES_MM = (scale.PIXEL_MM, lesions.COARSE_MM)

Curves = dict[tuple[Structure, str], Array]  # by class and size of pixel


def outlined_eyes(data: Path | None, eyes: list[WideFieldEye]) -> Iterator[tuple[Scan, Truths]]:
    for sample, pixel_mm in product(samples(data, "fundus/idrid_seg", "val") if data else (), SIZES_MM):
        yield (scan := matching.proxy_scan(sample, pixel_mm)), matching.outlined(sample, scan)
    for eye in (eye for eye in eyes if eye.boxes is not None):
        yield (scan := eye.scan()), matching.boxed(eye, scan)


def clear_eyes(data: Path | None, eyes: list[WideFieldEye]) -> Iterator[Scan]:
    if data:
        graded = [sample for sample in not_learned(data, graded_eyes(data, "val")) if sample.grade == 0]
        yield from map(matching.proxy_scan, graded)
    yield from (eye.scan() for eye in eyes if eye.grade == NONE)


def examined(scan: Scan, models: Models) -> pipeline.Examined | None:
    try:
        return pipeline.examine(scan, models)
    except (Ungradable, Unsupported):
        return None


def size_of(seen: pipeline.Examined) -> str:
    return lesions.COARSE if seen.placed.pixel_mm > np.mean(SIZES_MM) else ""


def curves_of(name: str, data: Path | None, eyes: list[WideFieldEye], models: Models) -> dict[Structure | None, Curves]:
    """Sums the tallies at each threshold. For the detector, it does so with each red class as the one near a vessel."""
    curves: dict[Structure | None, Curves] = {}
    for scan, truths in outlined_eyes(data, eyes):
        if seen := examined(scan, models):
            found = rcnn.detect(seen.placed.view, models) if name == rcnn.MODEL else []
            for near in rcnn.RED if name == rcnn.MODEL else (None,):
                maps = pipeline.rcnn_maps(seen, found, near) if near else lesions.lesion_maps(seen.placed, models)
                sums = curves.setdefault(near, {})
                for lesion in lesions.visible(seen.placed.pixel_mm):
                    curve = matching.by_threshold(maps[lesion], seen.placed.view, truths[lesion])
                    sums[lesion, size_of(seen)] = sums.get((lesion, size_of(seen)), 0) + curve
    return curves


def clear_peaks(
    data: Path | None, eyes: list[WideFieldEye], models: Models
) -> dict[tuple[Structure, str], list[float]]:
    peaks: dict[tuple[Structure, str], list[float]] = {}
    for seen in filter(None, (examined(scan, models) for scan in clear_eyes(data, eyes))):
        for lesion, lesion_map in lesions.lesion_maps(seen.placed, models).items():
            peaks.setdefault((lesion, size_of(seen)), []).append(float(lesion_map.max()))
    return peaks


def threshold_of(lesion: Structure, size: str, curve: Array) -> float:
    """Chooses the middle of the thresholds that give the wanted precision and recall, or else that of the best F1.

    Coarse pixels have lost the faint lesions already, so for them it is the lowest that gives the precision.
    """
    precise = np.array([matching.precision(tally) >= WANTED_PRECISION[lesion] for tally in curve])
    good = THRESHOLDS[precise][:1] if size else THRESHOLDS[precise & [matching.recall(tally) >= 0.5 for tally in curve]]
    chosen = good[[0, -1]].mean() if len(good) else THRESHOLDS[np.argmax(list(map(metrics.f1, curve)))]
    return min(round(float(chosen), 2), HIGHEST_COARSE if size else 1)


def calibrate(name: str, data: Path | None, site: Site, models: Models) -> dict[str, float]:
    thresholds, eyes = Manifest.load(SHIPPED).models[name].thresholds, site.eyes("val")
    ways = curves_of(name, data, eyes, models)

    def merit(near: Structure | None) -> float:
        return sum(matching.best_f1(curve) for (lesion, _), curve in ways[near].items() if lesion in rcnn.RED)

    near = max(ways, key=merit, default=None)
    curves = {key: curve for key, curve in ways.get(near, {}).items() if curve[0, 2] >= FEWEST_LESIONS}
    if near and (MICROANEURYSM, "") in curves:
        thresholds[rcnn.NEAR_IS_MICROANEURYSM] = float(near is MICROANEURYSM)
    for (lesion, size), curve in curves.items():
        thresholds[lesion.key + size] = threshold_of(lesion, size, curve)
    # The paper draws each box on its own merit.
    for (lesion, size), peaks in ({} if name == rcnn.MODEL else clear_peaks(data, eyes, models)).items():
        if len(peaks) >= FEWEST_EYES and lesion.key + size in thresholds:
            thresholds[lesion.key + lesions.ALONE + size] = min(round(float(np.quantile(peaks, CLEAR_SHARE)), 2), 0.99)
    return dict(sorted(thresholds.items()))
