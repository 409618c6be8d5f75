"""Whether two photographs of one eye are alike enough for a difference between them to be the eye's."""

import math

from pipelines.model.scan import Quality
from pipelines.model.structures import Landmarks

# This is a share of each one's field. Views of 45 or 50 degrees centred on the macula and the disc have 0.6.
LEAST_COMMON_FIELD = 0.75
CENTRED = 0.12  # This is a share of the width. The disc lies about 0.35 from the fovea.


def alike_in_quality(first: Quality | None, second: Quality | None) -> bool:
    """A fault that only one of them has hides lesions in that one alone."""
    return set(first.faults if first else ()) == set(second.faults if second else ())


def centre_of(landmarks: Landmarks | None, size_px: tuple[int, int]) -> str | None:
    """The landmark that a photograph of these columns and rows is centred on, if it is on one."""
    middle = size_px[0] / 2, size_px[1] / 2
    for name, point in (("macula", landmarks.fovea), ("optic disc", landmarks.disc)) if landmarks else ():
        if point and math.dist((point.x, point.y), middle) < CENTRED * max(size_px):
            return name
    return None


def gaze_shift_px(first: Landmarks | None, second: Landmarks | None) -> float:
    """Measures how far the disc, or else the fovea, has moved in the picture. It is infinite if neither is in both."""
    points = ((first.disc, second.disc), (first.fovea, second.fovea)) if first and second else ()
    return next((math.dist((a.x, a.y), (b.x, b.y)) for a, b in points if a and b), math.inf)
