"""What is drawn or placed: the classes of lesion, and the parts of the eye."""

from dataclasses import dataclass
from typing import NamedTuple

from pipelines.imaging.arrays import Mask
from pipelines.model.scan import Eye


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

PHOTOGRAPH_LESIONS = (HARD_EXUDATE, COTTON_WOOL_SPOT, HEMORRHAGE, MICROANEURYSM, DRUSEN)  # This is the network's order.
OUTLINED_LESIONS = PHOTOGRAPH_LESIONS[:4]  # No data set outlines drusen.
BRIGHT_LESIONS = (HARD_EXUDATE, COTTON_WOOL_SPOT, DRUSEN)
ANATOMY = (RETINA, VESSELS, OPTIC_DISC)


class Lesions(NamedTuple):
    """One class in one scan. `score` (0 to 1) is the evidence that the scan holds the class at all."""

    mask: Mask
    score: float


@dataclass(frozen=True)
class Point:
    """A place in pixels of the source, counted from the centre of its top left one."""

    x: float
    y: float


@dataclass(frozen=True)
class Landmarks:
    """The fovea and the disc. Each is None where it is not in view."""

    fovea: Point | None
    disc: Point | None
    disc_diameter_px: float | None

    def apparent_eye(self) -> Eye | None:
        """The disc is nasal, so to the right of the fovea in a right eye. This is never reported as the eye."""
        if not (self.fovea and self.disc) or abs(self.disc.x - self.fovea.x) < abs(self.disc.y - self.fovea.y):
            return None
        return Eye.RIGHT if self.disc.x > self.fovea.x else Eye.LEFT


REVIEW_FROM = 0.5  # This is for the score of a whole eye, unless a site sets another.
