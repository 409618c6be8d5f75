"""What a pipeline takes and what it gives."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]


class Kind(StrEnum):
    """A kind of image, and the name of the pipeline that reads it."""

    FUNDUS = "fundus"
    OCT = "oct"
    UWF = "uwf"

    @property
    def words(self) -> str:
        return {"fundus": "fundus photograph", "oct": "OCT", "uwf": "ultra-widefield image"}[self]


class Eye(StrEnum):
    RIGHT = "R"
    LEFT = "L"

    def is_nasal(self, from_fovea_x: Array) -> Mask:
        """On the fundus as an examiner sees it, the nose is to the right in a right eye."""
        return np.asarray((from_fovea_x > 0) == (self is Eye.RIGHT))


class Structure(NamedTuple):
    """Something that is drawn: a lesion class or a part of the eye."""

    key: str
    code: tuple[str, str]  # value and coding scheme
    colour: tuple[int, int, int]

    @property
    def label(self) -> str:
        return self.key.replace("_", " ").capitalize()

    @property
    def hex_colour(self) -> str:
        return f"#{bytes(self.colour).hex()}"

    @classmethod
    def unknown(cls, key: str) -> "Structure":
        return cls(key, ("UNKNOWN", PRIVATE_SCHEME), (160, 160, 160))


PRIVATE_SCHEME = "99ORETINA"

# SNOMED's code for cotton-wool spots displays as "Retinal exudates", and the one that public lists give for
# microaneurysms says that they are diabetic. A receiver would misread both, so these classes have private codes.
# The colours stand out on orange and green, and stay apart under each kind of colour blindness.
HARD_EXUDATE = Structure("hard_exudate", ("HE", PRIVATE_SCHEME), (0, 220, 255))
COTTON_WOOL_SPOT = Structure("cotton_wool_spot", ("CWS", PRIVATE_SCHEME), (255, 255, 255))
DRUSEN = Structure("drusen", ("247153005", "SCT"), (200, 255, 0))
HEMORRHAGE = Structure("hemorrhage", ("50960005", "SCT"), (60, 0, 220))
MICROANEURYSM = Structure("microaneurysm", ("MA", PRIVATE_SCHEME), (140, 115, 255))
HYPERREFLECTIVE_FOCUS = Structure("hyperreflective_focus", ("HRF", PRIVATE_SCHEME), (255, 176, 0))
RETINA = Structure("retina", ("5665001", "SCT"), (86, 180, 233))
VESSELS = Structure("vessels", ("28758002", "SCT"), (0, 158, 115))
OPTIC_DISC = Structure("optic_disc", ("81016008", "SCT"), (240, 228, 66))

PHOTOGRAPH_LESIONS = (HARD_EXUDATE, COTTON_WOOL_SPOT, HEMORRHAGE, MICROANEURYSM, DRUSEN)  # the network's order
OUTLINED_LESIONS = PHOTOGRAPH_LESIONS[:4]  # no data set outlines drusen
BRIGHT_LESIONS = (HARD_EXUDATE, COTTON_WOOL_SPOT, DRUSEN)
ANATOMY = (RETINA, VESSELS, OPTIC_DISC)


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
Geometry = tuple[Spacing, ...] | Curved | None  # a spacing is given for each frame
USUAL_AXIAL_LENGTH_MM = 24.0
FIELDS_DEG = (15, 240)  # anything else is no field of view
CLARUS_DEG = 133.0


class Line(NamedTuple):
    """A B-scan on the fundus as an examiner sees it: x runs to the patient's left, and y to their feet."""

    start_mm: tuple[float, float]
    step_mm: tuple[float, float]  # from one column to the next


@dataclass(frozen=True)
class Scan:
    """One photograph (1, rows, columns, RGB) or one volume (B-scans, rows, columns), in 8 bits."""

    kind: Kind
    pixels: NDArray[np.uint8]
    geometry: Geometry = None
    field_of_view_deg: float | None = None
    lines: tuple[Line, ...] = ()  # of each B-scan, where all are stated
    takes: tuple[tuple[int, ...], ...] = ()  # The B-scans of each pass over the same places; one pass if empty.
    aimed_elsewhere: bool = False  # Its header names the disc or the periphery.
    eye: Eye | None = None  # This is the header's.

    @property
    def shape(self) -> tuple[int, int, int]:
        frames, rows, columns = self.pixels.shape[:3]
        return frames, rows, columns


class Lesions(NamedTuple):
    """One class in one scan. `score` (0 to 1) is the evidence that the scan holds the class at all."""

    mask: Mask
    score: float


HIDDEN_MACULA = "hidden macula"  # This fault leaves the macula unread.


@dataclass(frozen=True)
class Quality:
    grade: Literal["good", "limited", "ungradable"]
    faults: tuple[str, ...] = ()


@dataclass(frozen=True)
class Point:
    """In pixels of the source, from the centre of its top left one."""

    x: float
    y: float


@dataclass(frozen=True)
class Landmarks:
    """Each is None where it is not in view."""

    fovea: Point | None
    disc: Point | None
    disc_diameter_px: float | None

    def apparent_eye(self) -> Eye | None:
        """The disc is nasal, so to the right of the fovea in a right eye. This is never reported as the eye."""
        if not (self.fovea and self.disc) or abs(self.disc.x - self.fovea.x) < abs(self.disc.y - self.fovea.y):
            return None
        return Eye.RIGHT if self.disc.x > self.fovea.x else Eye.LEFT


class Scale(NamedTuple):
    """How a wide-field image was taken to lie on the eye. Only stated geometry gives reported millimetres."""

    projection: Curved
    source: Literal["geometry", "field of view", "disc", "assumed"]


REVIEW_FROM = 0.5  # for the score of a whole eye, unless a site sets another


RETAKE = "Retake it; if it stays so, a clinician should see the eye."


class Ungradable(Exception):
    """Our kind of image, but too poor to read. The message says what to retake."""

    def __init__(self, message: str, faults: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.quality = Quality("ungradable", faults)


class Unsupported(Exception):
    """A kind of image that no model was trained for. The message says which."""
