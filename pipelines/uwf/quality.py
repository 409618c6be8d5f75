"""Whether a wide-field image is good, limited or ungradable, and why."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Mask
from pipelines.model.scan import HIDDEN_MACULA, Quality
from pipelines.photograph.anatomy import Anatomy
from pipelines.photograph.grading import Fault, graded
from pipelines.uwf.lesions import COARSEST_MM
from pipelines.uwf.place.field import LEAST_SHARE
from pipelines.uwf.place.placing import Placed

MACULA_MM = 3
SHARP = 0.7  # This is in units of the view's contrast.
FAULTS = {
    "small field": Fault(0.35, LEAST_SHARE, "hold the lids open"),
    "few pixels": Fault(1 / 0.045, 1 / max(COARSEST_MM.values()), "export it at the device's own size"),
    "hidden vessels": Fault(0.5, 0.1, "check focus, exposure and pupil"),
    "blur or haze": Fault(0.04, 0.012, "focus again, and have the patient blink"),
    HIDDEN_MACULA: Fault(0.005, 0, "have the patient look around, so that a floater moves"),
}


def measures(placed: Placed, anatomy: Anatomy) -> dict[str, float]:
    """Blur and haze hide the fine vessels first. The periphery has few in any eye, so only the pole's count."""

    def share(shown: Mask, part: Mask) -> float:
        return float(shown[part].sum() / (placed.view.field[part].sum() + 1))

    measured = {
        "small field": placed.share,
        "few pixels": 1 / placed.pixel_mm,
        "hidden vessels": anatomy.readable,
        "blur or haze": share(anatomy.vessels, placed.pole()),
    }
    if placed.landmarks.fovea:  # The network can infer one from the disc, behind an opacity.
        green = placed.view.contrast[..., 1]
        sharp = np.abs(green - cv2.GaussianBlur(green, (0, 0), 3)) > SHARP  # Exudate covers vessels, but is in view.
        measured[HIDDEN_MACULA] = share(anatomy.vessels | sharp, placed.pole(MACULA_MM))
    return measured


def assess(placed: Placed, anatomy: Anatomy) -> Quality:
    return graded(measures(placed, anatomy), FAULTS)
