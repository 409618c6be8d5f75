"""Whether a wide-field image is good, limited or ungradable, and why."""

from pipelines.fundus.anatomy import Anatomy
from pipelines.fundus.quality import Fault, graded
from pipelines.types import Mask, Quality
from pipelines.uwf.field import LEAST_SHARE
from pipelines.uwf.lesions import COARSEST_MM
from pipelines.uwf.placing import Placed

HIDDEN_MACULA, MACULA_MM = "hidden macula", 3
FAULTS = {
    "small field": Fault(0.35, LEAST_SHARE, "hold the lids open"),
    "few pixels": Fault(1 / 0.045, 1 / max(COARSEST_MM.values()), "export it at the device's own size"),
    "hidden vessels": Fault(0.5, 0.1, "check focus, exposure and pupil"),
    "blur or haze": Fault(0.04, 0.012, "focus again, and have the patient blink"),
    HIDDEN_MACULA: Fault(0.005, 0, "have the patient look around, so that a floater moves"),
}


def measures(placed: Placed, anatomy: Anatomy) -> dict[str, float]:
    """Blur and haze hide the fine vessels first. The periphery has few in any eye, so only the pole's count."""

    def vessel_share(part: Mask) -> float:
        return float(anatomy.vessels[part].sum() / (placed.view.field[part].sum() + 1))

    measured = {
        "small field": placed.share,
        "few pixels": 1 / placed.pixel_mm,
        "hidden vessels": anatomy.readable,
        "blur or haze": vessel_share(placed.pole()),
    }
    # The network can infer a fovea from the disc, behind an opacity.
    return measured | ({HIDDEN_MACULA: vessel_share(placed.pole(MACULA_MM))} if placed.landmarks.fovea else {})


def assess(placed: Placed, anatomy: Anatomy) -> Quality:
    return graded(measures(placed, anatomy), FAULTS)
