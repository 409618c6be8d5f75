"""How far counts, areas and thickness differ between simulated takes of an eye that has not changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from pipelines.imaging.arrays import Mask
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import CIRRUS_SPACING, foci_scans, odir_eyes, optos_images, samples
from pipelines.lab.data.eyes import NPDR, graded_wide_field
from pipelines.lab.evaluation.followup import retakes
from pipelines.lab.evaluation.threads import each
from pipelines.model.pipeline import DEFAULT
from pipelines.model.scan import Kind, Scan, Ungradable
from pipelines.model.structures import RETINA
from pipelines.oct.grid import RADII_MM
from pipelines.registry import METHODS

T = TypeVar("T")

TAKES = 3
SHIFT = 0.02  # This is a share of the width.
LEAST_IMAGES = 4
THICKNESS = "thickness_um"


class Limit(NamedTuple):
    value: float
    within: float  # This share of the pairs lies within it.
    pairs: int
    images: int


def spread(items: Sequence[T], count: int) -> Sequence[T]:
    return items[:: max(len(items) // count, 1)][:count]


def scans_of(kind: Kind, data: Path) -> list[Scan]:
    """Chooses eyes with lesions. The graded wide-field set has no validation part, and too few others have lesions."""
    if kind is Kind.OCT:
        marked = [sample for sample in foci_scans(data, "val") if int(sample.row["n_foci"])]
        return [Scan(kind, sample.read()[None], (CIRRUS_SPACING,)) for sample in spread(marked, 20)]
    if kind is Kind.UWF:
        graded = spread([eye for eye in graded_wide_field(data) if eye.grade == NPDR], 7)
        return [*(Scan(kind, s.photograph()[None]) for s in optos_images(data, "val")), *(e.scan() for e in graded)]
    eyes = [
        *spread(samples(data, "fundus/idrid_seg", "val"), 9),
        *spread(odir_eyes(data, "val", "retinopathy"), 4),
        *spread(odir_eyes(data, "val", "drusen"), 7),
    ]
    return [Scan(kind, sample.photograph()[None]) for sample in eyes]


def retaken(scan: Scan, rng: np.random.Generator) -> Scan:
    (image,) = scan.pixels
    if scan.kind is Kind.OCT:
        image = retakes.retaken_b_scan(image, rng)
    elif scan.kind is Kind.UWF:
        image = retakes.retaken_wide_field(image, rng, SHIFT)
    else:
        image = retakes.retaken_photograph(image, retakes.gaze(rng, image.shape, SHIFT), rng)
    return replace(scan, pixels=image[None])


def central_thickness_um(band: Mask) -> float:
    """The middle millimetre of a B-scan stands in for the central subfield, which needs a volume."""
    middle, half = band.shape[1] // 2, round(RADII_MM[0] / CIRRUS_SPACING.column_mm)
    return float(band[:, middle - half : middle + half].sum(axis=0).mean() * CIRRUS_SPACING.row_mm * 1000)


def numbers_of(scan: Scan, models: Models) -> dict[str, float]:
    try:
        findings = METHODS[scan.kind][DEFAULT].analyze(scan, models)
    except Ungradable:
        return {}
    numbers = {THICKNESS: central_thickness_um(findings.outlines.anatomy[RETINA][0])} if scan.kind is Kind.OCT else {}
    for key, found in findings.lesions.items():
        numbers |= {f"{key} count": found.count, f"{key} area": found.area_px}
    return numbers


def differences(first: dict[str, float], second: dict[str, float]) -> Iterator[tuple[str, float]]:
    """Gives each difference on a scale where it depends little on the amount. Two zeros would only flatter a count."""
    for key, a, b in ((key, first[key], second[key]) for key in first if key in second):
        if key == THICKNESS:
            yield key, abs(a - b)
        elif key.endswith("count") and (a or b):
            yield key, abs(a**0.5 - b**0.5)
        elif a and b:
            yield key, abs(float(np.log(a / b)))


def limits_of(images: Sequence[Sequence[dict[str, float]]]) -> dict[str, Limit]:
    """Gives Bland and Altman's coefficient over each image's takes, or the 95th centile where the tail is heavier."""
    by_key: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for number, takes in enumerate(images):
        for pair in combinations(takes, 2):
            for key, difference in differences(*pair):
                by_key[key].append((number, difference))
    limits = {}
    for key, pairs in sorted(by_key.items()):
        numbers, sizes = np.transpose(pairs)
        if (count := len(set(numbers))) >= LEAST_IMAGES:
            limit = max(1.96 * np.sqrt(np.mean(sizes**2)), np.quantile(sizes, 0.95, method="inverted_cdf"))
            value = np.exp(limit) if key.endswith("area") else limit
            limits[key] = Limit(float(value), float(np.mean(sizes <= limit)), len(pairs), count)
    return limits


def evaluate(kind: Kind, data: Path, models: Models) -> dict[str, Limit]:
    def takes(numbered: tuple[int, Scan]) -> list[dict[str, float]]:
        rng = np.random.default_rng(numbered[0])
        return [numbers_of(retaken(numbered[1], rng), models) for _ in range(TAKES)]

    return limits_of(each(takes, enumerate(scans_of(kind, data))))
