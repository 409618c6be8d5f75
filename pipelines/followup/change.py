"""What changed between two photographs of one eye."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from pipelines.types import Array, Mask, Structure


@dataclass(frozen=True)
class Visit:
    pixels: Array  # rows, columns, RGB, 8 bits
    lesions: dict[Structure, Mask]  # 2-D, as stored in the SEG
    anatomy: dict[Structure, Mask]  # 2-D: VESSELS, OPTIC_DISC, and on a wide field RETINA (the gradable part)


class Fate(StrEnum):
    NEW = "newly detected"
    STILL = "still detected"
    GONE = "no longer detected"


class Mark(NamedTuple):
    """In the pixels of a `Change`'s pictures."""

    lesion: Structure
    fate: Fate
    x: float
    y: float
    radius_px: float


@dataclass(frozen=True)
class Change:
    earlier: Array  # RGB, warped onto the later
    later: Array
    shared: Mask  # the area that both show; lesions outside it get no mark
    shared_share: float  # of the later image's field
    marks: list[Mark]


class NotRegistered(Exception):
    """The message says why, in words for a clinician."""


def compare(earlier: Visit, later: Visit) -> Change:
    raise NotRegistered("The vessels of the two photographs do not match.")
