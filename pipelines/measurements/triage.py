"""How soon an eye should be seen. Every level that is shown anywhere is decided here."""

from dataclasses import dataclass, field
from enum import StrEnum

from pipelines.measurements import Distance
from pipelines.types import COTTON_WOOL_SPOT, HARD_EXUDATE, HEMORRHAGE

NEAR_FOVEA_DISC_DIAMETERS = 1
USUAL_DISC_MM = 1.8  # This stands in where no disc is in view.
THICKENED_FROM_UM = 305
# On the international scale, any of these makes retinopathy moderate or worse.
BEYOND_MICROANEURYSMS = (HARD_EXUDATE, COTTON_WOOL_SPOT, HEMORRHAGE)


class Level(StrEnum):
    """They stand in rising order."""

    ROUTINE = "routine"
    UNREAD = "unread"
    REFER = "refer"
    URGENT = "urgent"

    @property
    def rank(self) -> int:
        return list(Level).index(self)


class Reason(StrEnum):
    PROLIFERATIVE = "Possible proliferative disease"
    RETINOPATHY = "Moderate or worse retinopathy"
    WIDE_FIELD = "Haemorrhage, exudate or cotton-wool spot"
    CENTRAL_EXUDATE = "Exudate near the fovea"
    UNPLACED_EXUDATE = "Exudate at an unknown distance from the fovea"
    THICKENING = "Central thickening"
    UNGRADABLE = "Ungradable"
    FAILED = "Failed"
    NO_MACULA = "Macula not read"


@dataclass(frozen=True)
class Triage:
    level: Level
    reasons: tuple[str, ...] = ()

    @property
    def words(self) -> str:
        return ": ".join(filter(None, (self.level.capitalize(), "; ".join(self.reasons))))


@dataclass(frozen=True)
class Signs:
    """All that the level rests on. A result states these, and so does its report."""

    unread: Reason | None = None  # This says why the image, or its macula, was not read.
    counts: dict[str, int] = field(default_factory=dict)  # Each class that was looked for has one, by its key.
    is_proliferative: bool = False
    has_retinopathy: bool | None = None  # It is None for a kind of image that has no such score.
    nearest_exudate: Distance | None = None
    is_thickened: bool = False


def is_central(distance: Distance) -> bool:
    diameters = (distance.mm or 0) / USUAL_DISC_MM if distance.disc_diameters is None else distance.disc_diameters
    return diameters <= NEAR_FOVEA_DISC_DIAMETERS


def decide(signs: Signs) -> Triage:
    """A sign counts even where the macula was not read: an unread image is never put before a sick one."""
    counts, nearest = signs.counts, signs.nearest_exudate
    shown = {
        Reason.PROLIFERATIVE: signs.is_proliferative,
        Reason.RETINOPATHY: signs.has_retinopathy,
        Reason.WIDE_FIELD: signs.has_retinopathy is None and any(counts.get(c.key) for c in BEYOND_MICROANEURYSMS),
        Reason.CENTRAL_EXUDATE: nearest and is_central(nearest),
        Reason.UNPLACED_EXUDATE: counts.get(HARD_EXUDATE.key) and not nearest,
        Reason.THICKENING: signs.is_thickened,
    }
    if reasons := tuple(reason.value for reason, is_shown in shown.items() if is_shown):
        return Triage(Level.URGENT if signs.is_proliferative else Level.REFER, reasons)
    return Triage(Level.UNREAD, (signs.unread.value,)) if signs.unread else Triage(Level.ROUTINE)
