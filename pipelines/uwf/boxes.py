"""From boxes to masks."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import label
from pipelines.model.structures import BRIGHT_LESIONS, Structure


def lesion_in(green: Array, lesion: Structure) -> Mask:
    """Outlines the one region that stands out most in a box of the green channel, so that a box is counted once."""
    signed = green.astype(np.float32) * (1 if lesion in BRIGHT_LESIONS else -1)
    levels = cv2.normalize(cv2.GaussianBlur(signed, (0, 0), 0.7), np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    threshold, _ = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)
    _, labels = label(levels >= min(threshold + 1, levels.max()))
    # A vessel that crosses the box's corner must not win over the lesion in its middle.
    middle = np.outer(*(np.hanning(side + 2)[1:-1] for side in levels.shape))
    return np.asarray(labels == np.bincount(labels.ravel(), (middle * (labels > 0)).ravel()).argmax())
