"""Whether a B-scan could show foci. The limits lie just below the worst scans of the training sets."""

from collections.abc import Iterator

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.percentiles import percentile
from pipelines.imaging.regions import around, shrink
from pipelines.model.scan import RETAKE, Quality, Ungradable
from pipelines.oct.b_scan import BScan

THINNEST_MM = 0.08  # Even an atrophic retina is thicker.
LEAST_WIDTH_SHARE, USUAL_WIDTH_SHARE = 0.5, 0.85
MOST_CUT_OFF_SHARE = 0.15
STEP_MM, STEP_ACROSS_MM = 0.14, 0.06  # A thickness that jumps so far has, as a rule, a wrong surface.
LEAST_SIGNAL_TO_NOISE = 10
LEAST_SHARPNESS = 0.22
FINE_MM, MEDIUM_MM, COARSE_MM = 0.004, 0.01, 0.03  # These are blurs in depth.
MOST_LEFT_OUT_SHARE = 1 / 3

BLINK, CUT_OFF, WEAK, BLUR = "blink or no retina", "retina cut off", "weak signal", "blur"
PARTIAL, STEPPED = "retina over only part of their width", "uncertain layers"
REMEDIES = {
    BLINK: "have the patient blink first, and hold the lid open",
    CUT_OFF: "centre the retina in the scan's depth",
    WEAK: "centre the beam on the pupil, and wet the eye",
    BLUR: "focus again",
}


def shows_retina(b_scan: BScan) -> Mask:
    """Says for each column whether it shows retina."""
    return np.asarray(b_scan.thickness_mm >= THINNEST_MM)


def width_share(b_scan: BScan) -> float:
    return float(np.mean(shows_retina(b_scan) | b_scan.disc))


def fault_of(b_scan: BScan) -> str | None:
    """Gives the reason for leaving a B-scan out, or None if it can be read."""
    if b_scan.cut_off.mean() > MOST_CUT_OFF_SHARE:
        return CUT_OFF
    if width_share(b_scan) < LEAST_WIDTH_SHARE or not b_scan.band.any():
        return BLINK
    row_mm, column_mm = b_scan.spacing
    rows, _ = around(b_scan.band, round(4 * COARSE_MM / row_mm) + 1)
    band = b_scan.band[rows]

    def across(image: Array, sigma_mm: float) -> Array:
        return cv2.GaussianBlur(image, (0, 1), sigma_mm / column_mm)

    def in_depth(image: Array, sigma_mm: float) -> Array:
        return cv2.GaussianBlur(image, (1, 0), 0, sigmaY=sigma_mm / row_mm)

    layered = across(b_scan.image, 0.06)  # Averaging along the layers keeps them and removes speckle.
    whole, speckled = in_depth(layered, FINE_MM), in_depth(b_scan.image[rows], FINE_MM)
    fine, medium, coarse = whole[rows][band], *(in_depth(layered[rows], mm)[band] for mm in (MEDIUM_MM, COARSE_MM))
    noise = (across(speckled, 0.008) - across(speckled, 0.024))[band].std()
    if percentile(fine, 90) - percentile(whole, 10) <= LEAST_SIGNAL_TO_NOISE * noise:
        return WEAK
    return None if (fine - medium).std() > LEAST_SHARPNESS * (medium - coarse).std() else BLUR


def doubts_about(b_scan: BScan) -> Iterator[str]:
    """Gives the doubts about a B-scan that was good enough to read."""
    columns, column_mm = len(b_scan.disc), b_scan.spacing.column_mm
    shown = shows_retina(b_scan)
    unread_middle_mm = np.sum(~(shown | b_scan.disc)[columns // 4 : -columns // 4]) * column_mm
    if width_share(b_scan) < USUAL_WIDTH_SHARE or unread_middle_mm > 0.1:
        yield PARTIAL
    inside = shrink((shown & ~b_scan.disc)[None], 0.15 / column_mm)[0]
    apart, thickness_mm = max(round(STEP_ACROSS_MM / column_mm), 1), b_scan.thickness_mm
    if np.any((np.abs(thickness_mm[apart:] - thickness_mm[:-apart]) > STEP_MM) & inside[apart:] & inside[:-apart]):
        yield STEPPED


def assess(left_out: dict[int, str], doubted: dict[str, list[int]], b_scans: int) -> tuple[Quality, tuple[str, ...]]:
    """Gives the volume's quality, and warnings that name the B-scans at fault."""
    faults = [fault for fault in REMEDIES if fault in left_out.values()]
    by_fault = {fault: [index for index in left_out if left_out[index] == fault] for fault in faults}
    warnings = [f"B-scans left out ({fault}): {numbered(indices)}." for fault, indices in by_fault.items()]
    if len(left_out) > MOST_LEFT_OUT_SHARE * b_scans:
        raise Ungradable(
            f"No readable retina in {len(left_out)} of {b_scans} B-scans. {' '.join(warnings)} "
            f"{'; '.join(REMEDIES[fault] for fault in by_fault).capitalize()}. {RETAKE}",
            tuple(by_fault),
        )
    warnings += [f"B-scans with {doubt}: {numbered(indices)}." for doubt, indices in doubted.items()]
    return Quality("limited" if warnings else "good", (*by_fault, *doubted)), tuple(warnings)


def numbered(indices: list[int]) -> str:
    """Lists B-scans by their numbers from 1, with runs joined, as in "3, 7-12"."""
    runs = np.split(np.add(indices, 1), np.flatnonzero(np.diff(indices) > 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
