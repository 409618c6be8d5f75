"""Whether a B-scan could show foci. The limits lie just below the worst scans of the training sets."""

import cv2
import numpy as np

from pipelines.types import Array, Mask, Spacing

THINNEST_MM = 0.08  # thinner than any retina, atrophy included
LEAST_WIDTH_SHARE, USUAL_WIDTH_SHARE = 0.5, 0.85
LEAST_SIGNAL_TO_NOISE = 10
LEAST_SHARPNESS = 0.22


def width_share(band: Mask, spacing: Spacing) -> float:
    """The share of the A-scans that show a retina."""
    return float(np.mean(band.sum(axis=0) * spacing.row_mm >= THINNEST_MM))


def is_readable(b_scan: Array, band: Mask, spacing: Spacing) -> bool:
    if width_share(band, spacing) < LEAST_WIDTH_SHARE:
        return False

    def smoothed(depth_mm: float, across_mm: float) -> Array:
        return cv2.GaussianBlur(b_scan, (0, 0), across_mm / spacing.column_mm, sigmaY=depth_mm / spacing.row_mm)

    # Averaging along the layers keeps them and removes speckle.
    fine, medium, coarse = (smoothed(depth_mm, 0.06) for depth_mm in (0.004, 0.01, 0.03))
    signal = np.percentile(fine[band], 90) - np.percentile(fine, 10)
    noise = (smoothed(0.004, 0.008) - smoothed(0.004, 0.024))[band].std()
    sharp = (fine - medium)[band].std() > LEAST_SHARPNESS * (medium - coarse)[band].std()
    return bool(sharp and signal > LEAST_SIGNAL_TO_NOISE * noise)
