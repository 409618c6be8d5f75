"""How the pixels of an image lie on the eye."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pipelines.imaging.arrays import Array


class Spacing(NamedTuple):
    """The distance between rows and between columns. In a B-scan, rows run into depth."""

    row_mm: float
    column_mm: float


class Stereographic(NamedTuple):
    """A stereographic projection of the eye; the angles are the centre pixel's, at the sphere's centre."""

    axial_length_mm: float
    x_angle_deg: float
    y_angle_deg: float


@dataclass(frozen=True)
class Surface:
    """Where an even grid over the image, from its top left corner to its bottom right one, lies in the eye."""

    points_mm: Array  # rows, columns, x y z; NaN outside the part that the file maps
    axial_length_mm: float


Curved = Stereographic | Surface
Geometry = tuple[Spacing, ...] | Curved | None  # A spacing is given for each frame.
USUAL_AXIAL_LENGTH_MM = 24.0
FIELDS_DEG = (15, 240)  # Anything else is no field of view.
CLARUS_DEG = 133.0


class Line(NamedTuple):
    """A B-scan on the fundus as an examiner sees it: x runs to the patient's left, and y to their feet."""

    start_mm: tuple[float, float]
    step_mm: tuple[float, float]  # This leads from one column to the next.


class Scale(NamedTuple):
    """How a wide-field image was taken to lie on the eye. Only stated geometry gives reported millimetres."""

    projection: Curved
    source: Literal["geometry", "field of view", "disc", "assumed"]
