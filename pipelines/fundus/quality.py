"""Whether a photograph is good, limited or ungradable, and why."""

import cv2
import numpy as np

from pipelines.fundus.plausibility import expected_macula
from pipelines.imaging.regions import circle, grow, shrink
from pipelines.model.scan import HIDDEN_MACULA, Quality
from pipelines.photograph.anatomy import Anatomy
from pipelines.photograph.grading import BRIGHTEST_GREEN, DARKEST_GREEN, Fault, graded
from pipelines.photograph.view import FIELD_PX, View

LOW_VESSEL_SHARE = 0.025  # This is a share of a field that holds the arcades.
AROUND_FOVEA_PX = 220  # 2.5 mm
MACULA_RADIUS_PX = 130  # 1.5 mm
LEAST_MACULA_SHARE = 0.75
SHADED_MACULA = "macula in shadow"
NO_DISC = "No optic disc was found. If this is a wide-field image, its counts are wrong: analyse it as one."


FAULTS = {
    "clipped field": Fault(0.9, 0.6, "centre the camera on the pupil, and hold the lid open"),
    "darkness": Fault(0.9, 0.4, "raise the flash, or widen the pupil"),
    "glare": Fault(0.95, 0.6, "lower the flash, and correct the working distance"),
    "blur": Fault(1.85, 1.4, "focus again"),
    "haze": Fault(0.085, 0.04, "clean the lens, and have the patient blink"),
    "hidden vessels": Fault(0.85, 0.5, "check focus, exposure and pupil"),
    HIDDEN_MACULA: Fault(0.003, 0, "have the patient look around, so that a floater moves"),
    SHADED_MACULA: Fault(0.6, 0, "widen the pupil, or wait in the dark"),
}


def vessel_measures(view: View, anatomy: Anatomy) -> dict[str, float]:
    """Vessels are the one thing that every retina shows: blur softens their edges, and haze pales them."""
    vessels = anatomy.vessels & shrink(view.field, 16) & ~anatomy.disc
    expected = LOW_VESSEL_SHARE * min(max(view.field.shape) / FIELD_PX, 1) * view.field.sum()
    shown = min(anatomy.readable / view.lit, float(vessels.sum() / expected))
    if shown < FAULTS["hidden vessels"].ungradable_below:
        return {"hidden vessels": shown}
    green = view.green.astype(np.float32)
    fine, coarse, ground = (cv2.GaussianBlur(green, (0, 0), sigma_px) for sigma_px in (1.2, 4, 12))
    # Summed over a vessel, the Laplacian is the slope at its edges, and noise cancels.
    fine_slope, coarse_slope = (cv2.Laplacian(image, cv2.CV_32F)[vessels].mean() for image in (fine, coarse))
    return {
        "blur": float(fine_slope / max(coarse_slope, 1e-6)),
        "haze": float(np.percentile(1 - fine[vessels] / (ground[vessels] + 1e-3), 90)),
        "hidden vessels": shown,
    }


def is_in_aperture(view: View, place: tuple[float, float]) -> bool:
    """A black shadow is no part of the field, so this asks only whether the place is inside the camera's circle."""
    shape = np.array(view.field.shape)
    return bool(np.hypot(*(place - shape / 2)) < shape.max() / 2 - MACULA_RADIUS_PX)


def light_on_macula(view: View, macula: tuple[float, float]) -> float:
    """Compares its red with the field's. The macula's pigment darkens green and blue, but only a shadow darkens red."""
    red, around = view.rgb[..., 0], circle(view.field.shape, macula, MACULA_RADIUS_PX)
    return float(np.median(red[around]) / max(np.median(red[::4, ::4][view.field[::4, ::4]]), 1))


def measures(view: View, anatomy: Anatomy, fovea: tuple[float, float] | None) -> dict[str, float]:
    green = view.exposure[view.field & ~grow(anatomy.disc, 20)]
    measured = {
        "clipped field": view.lit,
        "darkness": float(np.mean(green >= DARKEST_GREEN)),
        "glare": float(np.mean(green <= BRIGHTEST_GREEN)),
        **vessel_measures(view, anatomy),
    }
    if fovea:  # A floater can blur the one part that matters most, and leave the rest sharp.
        around = view.field & circle(view.field.shape, fovea, AROUND_FOVEA_PX)
        measured[HIDDEN_MACULA] = float(anatomy.vessels[around].mean())
    macula = fovea or expected_macula(view, anatomy.disc)
    if is_in_aperture(view, macula):
        measured[SHADED_MACULA] = light_on_macula(view, macula)
    return measured


def assess(view: View, anatomy: Anatomy, fovea: tuple[float, float] | None) -> Quality:
    return graded(measures(view, anatomy, fovea), FAULTS)


def shows_macula(view: View, fovea: tuple[float, float], quality: Quality) -> bool:
    """Says whether most of the macula is in the field, and neither shaded nor burnt out."""
    if SHADED_MACULA in quality.faults:
        return False
    green = view.exposure
    seen = view.field & (green >= DARKEST_GREEN / 2) & (green <= BRIGHTEST_GREEN)  # A macula is dark by nature.
    shown_px = np.sum(seen & circle(seen.shape, fovea, MACULA_RADIUS_PX))
    return bool(shown_px >= LEAST_MACULA_SHARE * np.pi * MACULA_RADIUS_PX**2)
