"""Coded quantities, flags and statements. Every output loops over these, so none needs to know a pipeline."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from pipelines.model.structures import PRIVATE_SCHEME, Structure

LONGEST_CODE, LONGEST_MEANING = 16, 64  # DICOM sets these limits.


@dataclass(frozen=True)
class Concept:
    """A code with its words. Two are equal if their codes are, so the words may be improved."""

    code: str
    words: str = field(compare=False)
    scheme: str = PRIVATE_SCHEME

    def __post_init__(self) -> None:
        if not (0 < len(self.code) <= LONGEST_CODE and 0 < len(self.words) <= LONGEST_MEANING):
            raise ValueError(f"{self} needs a code of up to {LONGEST_CODE} characters, and words of {LONGEST_MEANING}")

    @classmethod
    def of(cls, structure: Structure) -> "Concept":
        return cls(structure.code[0], structure.label, structure.code[1])


# Viewers print a unit's code, and in UCUM a word in braces equals 1.
LESIONS = Concept("{lesions}", "lesions", "UCUM")
PIXELS = Concept("{pixels}", "pixels", "UCUM")
OUT_OF_ONE = Concept("{0:1}", "range: 0:1", "UCUM")
MM = Concept("mm", "millimeter", "UCUM")
SQUARE_MM = Concept("mm2", "square millimeter", "UCUM")


@dataclass(frozen=True)
class Subject:
    """What facts are about. In a report each subject is a group, which cites the segment of its structure."""

    name: str
    structure: Structure | None = field(default=None, compare=False)


class Charted(NamedTuple):
    """How follow-up shows a quantity."""

    title: str
    repeatability: str  # This key of the model's repeatability gives the change that two takes may show.


@dataclass(frozen=True)
class Quantity:
    subject: Subject
    name: Concept
    value: float
    unit: Concept
    follows_from_masks: bool = False  # If so, `verify` recomputes it from the SEG.
    method: Concept | None = None
    charted: Charted | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.value):
            raise ValueError(f"{self.title} is {self.value}")

    @property
    def key(self) -> tuple[Subject, Concept, Concept]:
        return self.subject, self.name, self.unit

    @property
    def title(self) -> str:
        return f"{self.subject.name}, {self.name.words.lower()} ({self.unit.words})"


@dataclass(frozen=True)
class Flag:
    """A coded answer to a coded question."""

    subject: Subject
    name: Concept
    value: Concept


@dataclass(frozen=True)
class Statement:
    """Words for a reader of the report. No program reads them back."""

    name: Concept
    words: str
    is_remark: bool = True  # If so, the pages and the PDF show it too.
    follows_from_masks: bool = False


Fact = Quantity | Flag | Statement


class Facts(list[Fact]):
    """They are the same whether they come from a pipeline, from `result.json` or from a stored report."""

    @property
    def quantities(self) -> list[Quantity]:
        return [fact for fact in self if isinstance(fact, Quantity)]

    @property
    def flags(self) -> list[Flag]:
        return [fact for fact in self if isinstance(fact, Flag)]

    @property
    def statements(self) -> list[Statement]:
        return [fact for fact in self if isinstance(fact, Statement)]

    def value(self, subject: Subject, name: Concept, unit: Concept) -> float | None:
        return next((quantity.value for quantity in self.quantities if quantity.key == (subject, name, unit)), None)
