"""The retina band and its hyperreflective foci, B-scan by B-scan."""

from collections.abc import Iterator

import numpy as np

from pipelines.oct import foci, quality, retina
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
    Spacing,
    Stereographic,
    Ungradable,
)

MODELS = (retina.MODEL, foci.MODEL)
NOT_ASSESSED = ("fluid", "holes")
MOST_UNREADABLE_SHARE = 1 / 3


def spacing_of(scan: Scan, index: int) -> Spacing:
    stated = None if isinstance(scan.geometry, Stereographic) else scan.geometry
    return stated[index] if stated else usual_spacing(*scan.shape[1:])


def readable_b_scans(scan: Scan, models: Models) -> Iterator[tuple[int, Mask, Array]]:
    """The index, band and foci map of each."""
    for index, pixels in enumerate(scan.pixels):
        spacing, b_scan = spacing_of(scan, index), normalise(pixels)
        band = retina.find_band(b_scan, spacing, models)
        if quality.is_readable(b_scan, band, spacing):
            yield index, band, foci.foci_map(b_scan, band, spacing, models)


def analyze(scan: Scan, models: Models) -> Findings:
    threshold = models.thresholds(foci.MODEL)[HYPERREFLECTIVE_FOCUS.key]
    bands, found, peak = np.zeros(scan.shape, bool), np.zeros(scan.shape, bool), 0.0
    for index, band, foci_map in readable_b_scans(scan, models):
        bands[index], found[index] = band, foci.draw(foci_map, threshold)
        peak = max(peak, float(foci_map.max()))
    lesions = {HYPERREFLECTIVE_FOCUS: Lesions(found, foci.score(peak, threshold))}
    return Findings(lesions, {RETINA: bands}, NOT_ASSESSED, tuple(gaps(scan, bands)))


def gaps(scan: Scan, bands: Mask) -> Iterator[str]:
    """Names the B-scans that were not read whole. With too many left out, the volume is ungradable."""
    shares = np.array([quality.width_share(band, spacing_of(scan, index)) for index, band in enumerate(bands)])
    unread = shares == 0
    if unread.mean() > MOST_UNREADABLE_SHARE:
        raise Ungradable(
            f"No readable retina in {unread.sum()} of {len(bands)} B-scans: a blink, blur, a weak signal or a retina "
            f"outside the scan's depth. {RETAKE}"
        )
    faults = {
        "left out, with no readable retina": unread,
        "with retina over only part of their width": ~unread & (shares < quality.USUAL_WIDTH_SHARE),
    }
    for fault, which in faults.items():
        if which.any():
            yield f"B-scans {fault}: {', '.join(str(index + 1) for index in np.flatnonzero(which))}."
