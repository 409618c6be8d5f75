"""What changed between two photographs of one eye."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from pipelines.followup.coverage import Coverage, coverage_of, in_earlier
from pipelines.followup.focus import made_alike
from pipelines.followup.matching import Other, regions_of
from pipelines.followup.overlap import agreement, shared_area
from pipelines.followup.picture import Picture, picture_of
from pipelines.followup.registration import register
from pipelines.imaging.arrays import Array, Mask
from pipelines.model.scan import Ungradable
from pipelines.model.structures import Structure

LEAST_AGREEMENT = 0.6
LEAST_SHARE = 0.15  # This is a share of the later picture's field.
NO_MATCH = (
    "The vessels of the two photographs do not match. They may show different eyes or different parts of one eye, "
    "or one may be too poor to line up."
)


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
    """A lesion and its fate, placed in the pixels of a `Change`'s pictures."""

    lesion: Structure
    fate: Fate
    x: float
    y: float
    radius_px: float


@dataclass(frozen=True)
class Change:
    earlier: Array  # RGB, warped onto the later
    later: Array
    shared: Mask  # Both show this area. Lesions outside it get no mark.
    shared_share: float  # This is a share of the later image's field.
    coverages: tuple[Coverage, Coverage]  # The earlier photograph's comes first.
    marks: list[Mark]
    too_faint: int  # So many are drawn at one visit only, but unmarked, since the pixels do not tell if they changed.


class NotRegistered(Exception):
    """The message says why, in words for a clinician."""


def compare(earlier: Visit, later: Visit) -> Change:
    unwarped, after = readable(earlier, "earlier"), readable(later, "later")
    places = register(unwarped, after)
    if places is None or agreement(before := unwarped.warped(places), after) < LEAST_AGREEMENT:
        raise NotRegistered(NO_MATCH)
    shared = shared_area(before, after)
    share = float(shared.sum() / after.field.sum())
    if share < LEAST_SHARE:
        raise NotRegistered("The two photographs show too little of the same retina clearly.")
    areas = before.field & after.field, shared
    areas_before = (in_earlier(area, places, unwarped.field.shape) for area in areas)
    coverages = coverage_of(unwarped, *areas_before), coverage_of(after, *areas)
    return Change(
        before.rgb, after.rgb, shared, share, coverages, *marks_of(*made_alike(before, after, shared), shared)
    )


def readable(visit: Visit, which: str) -> Picture:
    try:
        picture = picture_of(visit.pixels, visit.lesions, visit.anatomy)
    except Ungradable:
        raise NotRegistered(f"The {which} photograph is too dark to show a retina.") from None
    if not (picture.vessels & picture.field)[::4, ::4].any():
        raise NotRegistered(f"The {which} photograph shows no vessels to line it up by.")
    return picture


def marks_of(before: Picture, after: Picture, shared: Mask) -> tuple[list[Mark], int]:
    """A faint lesion crosses the network's threshold from take to take, so a change must be in the pixels too."""
    marks, too_faint = [], 0
    for lesion in (lesion for lesion in after.lesions if lesion in before.lesions):
        now = [(Fate.NEW, region) for region in regions_of(lesion, after, before, shared)]
        then = [(Fate.GONE, old) for old in regions_of(lesion, before, after, shared) if old.other is not Other.DRAWS]
        for if_lacking, (other, x, y, radius_px) in now + then:
            if other is Other.UNCLEAR:
                too_faint += 1
            else:
                marks.append(Mark(lesion, if_lacking if other is Other.LACKS else Fate.STILL, x, y, radius_px))
    return marks, too_faint
