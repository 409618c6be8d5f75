"""What a pipeline takes, and the two ways in which it may refuse it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.geometry import Geometry, Line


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


@dataclass(frozen=True)
class Scan:
    """One photograph (1, rows, columns, RGB) or one volume (B-scans, rows, columns), in 8 bits."""

    kind: Kind
    pixels: NDArray[np.uint8]
    geometry: Geometry = None
    field_of_view_deg: float | None = None
    lines: tuple[Line, ...] = ()  # Each B-scan has one if all are stated.
    takes: tuple[tuple[int, ...], ...] = ()  # The B-scans of each pass over the same places; one pass if empty.
    aimed_elsewhere: bool = False  # Its header names the disc or the periphery.
    eye: Eye | None = None  # This is the header's.

    @property
    def shape(self) -> tuple[int, int, int]:
        frames, rows, columns = self.pixels.shape[:3]
        return frames, rows, columns


HIDDEN_MACULA = "hidden macula"  # This fault leaves the macula unread.


@dataclass(frozen=True)
class Quality:
    grade: Literal["good", "limited", "ungradable"]
    faults: tuple[str, ...] = ()


RETAKE = "Retake it; if it stays so, a clinician should see the eye."


class Ungradable(Exception):
    """The image is of our kind, but too poor to read. The message says what to retake."""

    def __init__(self, message: str, faults: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.quality = Quality("ungradable", faults)


class Unsupported(Exception):
    """No model was trained for this kind of image. The message says which kind it is."""
