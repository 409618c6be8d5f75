"""How soon an eye should be seen. Pipelines give the signs, and every level that is shown is decided here."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from pipelines.model.facts import Concept


class Level(StrEnum):
    """They stand in rising order."""

    ROUTINE = "routine"
    UNREAD = "unread"
    REFER = "refer"
    URGENT = "urgent"

    @property
    def rank(self) -> int:
        return list(Level).index(self)


class Sign(NamedTuple):
    level: Level
    reason: Concept


UNGRADABLE = Sign(Level.UNREAD, Concept("UNGRADABLE", "Ungradable"))
FAILED = Sign(Level.UNREAD, Concept("FAILED", "Failed"))
NO_MACULA = Sign(Level.UNREAD, Concept("NOMACULA", "Macula not read"))


@dataclass(frozen=True)
class Triage:
    level: Level
    reasons: tuple[str, ...] = ()

    @property
    def words(self) -> str:
        return ": ".join(filter(None, (self.level.capitalize(), "; ".join(self.reasons))))


def decide(signs: Iterable[Sign]) -> Triage:
    """A sign of disease counts even where the macula was not read, so an unread image never precedes a sick one."""
    worst_first = sorted(signs, key=lambda sign: -sign.level.rank)
    deciding = [sign for sign in worst_first if sign.level is not Level.UNREAD] or worst_first[:1]
    return Triage(deciding[0].level if deciding else Level.ROUTINE, tuple(sign.reason.words for sign in deciding))
