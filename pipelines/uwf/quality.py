"""Whether a wide-field image is good, limited or ungradable, and why."""

from pipelines.fundus.anatomy import Anatomy
from pipelines.fundus.quality import Fault, graded
from pipelines.types import Quality
from pipelines.uwf.field import LEAST_SHARE
from pipelines.uwf.lesions import COARSEST_MM
from pipelines.uwf.placing import Placed

FAULTS = {
    "small field": Fault(0.35, LEAST_SHARE, "hold the lids open"),
    "few pixels": Fault(1 / 0.045, 1 / max(COARSEST_MM.values()), "export it at the device's own size"),
    "hidden vessels": Fault(0.5, 0.1, "check focus, exposure and pupil"),
    "blur or haze": Fault(0.04, 0.012, "focus again, and have the patient blink"),
}


def measures(placed: Placed, anatomy: Anatomy) -> dict[str, float]:
    """Blur and haze hide the fine vessels first. The periphery has few in any eye, so only the pole's count."""
    pole = placed.view.field & placed.pole()
    return {
        "small field": float(placed.field.mean()),
        "few pixels": 1 / placed.pixel_mm,
        "hidden vessels": anatomy.readable,
        "blur or haze": float(anatomy.vessels[pole].sum() / (pole.sum() + 1)),
    }


def assess(placed: Placed, anatomy: Anatomy) -> Quality:
    return graded(measures(placed, anatomy), FAULTS)
