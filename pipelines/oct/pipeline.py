"""The retina band and its hyperreflective foci, B-scan by B-scan."""

from collections.abc import Iterator

import numpy as np

from pipelines.oct import foci, retina
from pipelines.oct.b_scan import normalise, usual_spacing
from pipelines.runner import Models
from pipelines.types import (
    HYPERREFLECTIVE_FOCUS,
    RETAKE,
    RETINA,
    Array,
    Findings,
    Lesions,
    Mask,
    Scan,
    Stereographic,
    Ungradable,
)

MODELS = (retina.MODEL, foci.MODEL)
NOT_ASSESSED = ("fluid", "holes")
MOST_UNREADABLE_SHARE = 1 / 3


def readable_b_scans(scan: Scan, models: Models) -> Iterator[tuple[int, Mask, Array]]:
    """The index, band and foci map of each B-scan that shows a retina."""
    stated = None if isinstance(scan.geometry, Stereographic) else scan.geometry
    for index, pixels in enumerate(scan.pixels):
        spacing = stated[index] if stated else usual_spacing(*pixels.shape)
        b_scan = normalise(pixels)
        band = retina.find_band(b_scan, spacing, models)
        if retina.is_readable(band, spacing):
            yield index, band, foci.foci_map(b_scan, band, spacing, models)


def analyze(scan: Scan, models: Models) -> Findings:
    threshold = models.thresholds(foci.MODEL)[HYPERREFLECTIVE_FOCUS.key]
    bands, found, score = np.zeros(scan.shape, bool), np.zeros(scan.shape, bool), 0.0
    for index, band, foci_map in readable_b_scans(scan, models):
        bands[index], found[index] = band, foci.draw(foci_map, threshold)
        score = max(score, float(foci_map.max()))
    unreadable = [str(index + 1) for index in np.flatnonzero(~bands.any(axis=(1, 2)))]
    if len(unreadable) > MOST_UNREADABLE_SHARE * len(bands):
        raise Ungradable(
            f"No readable retina in {len(unreadable)} of {len(bands)} B-scans: a blink, a weak signal or a retina "
            f"outside the scan's depth. {RETAKE}"
        )
    warnings = (f"B-scans left out, with no readable retina: {', '.join(unreadable)}.",) if unreadable else ()
    return Findings({HYPERREFLECTIVE_FOCUS: Lesions(found, score)}, {RETINA: bands}, NOT_ASSESSED, warnings)
