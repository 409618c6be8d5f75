"""Names the fault of an export that turned or inverted its B-scans, which no retake would mend."""

from collections.abc import Callable

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.inference.models import Models
from pipelines.model.scan import Ungradable
from pipelines.oct import quality, retina
from pipelines.oct.b_scan import usual_spacing

# Each way in which a B-scan is stored wrongly, with what undoes it. A mirrored B-scan reads like any other.
UNDOINGS: tuple[tuple[str, Callable[[Array], Array]], ...] = (
    ("turned upside down", np.flipud),
    ("turned on their side", np.transpose),
    ("turned on their side", np.rot90),
    ("inverted, black on white", np.invert),
    ("turned upside down and inverted", lambda pixels: np.invert(np.flipud(pixels))),
)


def require_upright(pixels: Array, models: Models) -> None:
    """Examines a B-scan that shows little retina. The fault is certain only if undoing it shows a whole retina."""
    for fault, undo in UNDOINGS:
        undone = np.ascontiguousarray(undo(pixels))
        b_scan = retina.segment(undone, usual_spacing(*undone.shape), models)
        if quality.fault_of(b_scan) is None and quality.width_share(b_scan) >= quality.USUAL_WIDTH_SHARE:
            raise Ungradable(
                f"The B-scans are {fault}. Export them again, white on black with the vitreous at the top.", (fault,)
            )
