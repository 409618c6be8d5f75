"""What a pipeline finds in one scan. A pipeline that finds more than lesions describes that in a subclass."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, InstanceOf, NonNegativeInt

from pipelines.imaging.arrays import Mask
from pipelines.imaging.geometry import Curved, Geometry, Scale
from pipelines.imaging.regions import Regions
from pipelines.imaging.sphere import true_area_mm2
from pipelines.imaging.stages import stage
from pipelines.model import triage
from pipelines.model.facts import (
    LESIONS,
    OUT_OF_ONE,
    PIXELS,
    SQUARE_MM,
    Concept,
    Fact,
    Facts,
    Flag,
    Quantity,
    Statement,
    Subject,
)
from pipelines.model.scan import Eye, Quality
from pipelines.model.structures import Landmarks, Lesions, Structure

Score = Annotated[float, Field(ge=0, le=1)]
Limits = Mapping[str, float]  # A site sets these for the triage, and each report records them.

HALF_BURDEN = 10  # So many lesions weigh as much as a score of 0.5.

COUNT = Concept("246206008", "Number of lesions", "SCT")
AREA = Concept("42798000", "Area", "SCT")
SCORE = Concept("SCORE", "Score")
QUALITY, IMAGE_QUALITY = Subject("Image quality"), Concept("111101", "Image Quality", "DCM")
GRADES = {
    "good": Flag(QUALITY, IMAGE_QUALITY, Concept("111237", "Usable - Meets the quality control standard", "DCM")),
    "limited": Flag(
        QUALITY, IMAGE_QUALITY, Concept("111236", "Usable - Does not meet the quality control standard", "DCM")
    ),
    "ungradable": Flag(QUALITY, IMAGE_QUALITY, Concept("111235", "Unusable - Quality renders image unusable", "DCM")),
}
MACULA_UNREAD = Flag(QUALITY, Concept("MACULA", "Macula"), Concept("NOTREAD", "Not read"))


@dataclass(frozen=True)
class Outlines:
    """The masks, each of the scan's shape, and all else that measuring rests on."""

    lesions: dict[Structure, Lesions] = field(default_factory=dict)  # A class that was not looked for is absent.
    anatomy: dict[Structure, Mask] = field(default_factory=dict)
    geometry: Geometry = None
    eye: Eye | None = None  # This is the header's.
    scale: Scale | None = None
    apparent_eye: Eye | None = None  # This is what the landmarks suggest. It is never reported as the eye.
    panel: Callable[[int], Image.Image] | None = None  # It draws what is shown beside a frame.


def area_mm2(mask: Mask, geometry: Geometry) -> float | None:
    if geometry is None:
        return None
    if isinstance(geometry, Curved):
        return true_area_mm2(mask[0], geometry)
    return float(sum(np.count_nonzero(frame) * s.row_mm * s.column_mm for frame, s in zip(mask, geometry, strict=True)))


class Measurement(BaseModel):
    """One class of lesion in one scan."""

    count: NonNegativeInt
    area_px: NonNegativeInt
    area_mm2: float | None
    score: Score
    quadrants: dict[str, int] | None = None
    zones: dict[str, dict[str, int]] | None = None  # A wide field has these, each by quadrant.

    @classmethod
    def of(cls, lesions: Lesions, geometry: Geometry) -> Self:
        area = area_mm2(lesions.mask, geometry)
        return cls(
            count=sum(Regions(frame).count for frame in lesions.mask if frame.any()),
            area_px=int(np.count_nonzero(lesions.mask)),
            area_mm2=None if area is None else round(area, 6),
            score=round(lesions.score, 4),
        )

    def area_in_words(self, square: str = "square mm") -> str:
        if self.area_mm2 is None:
            return f"{self.area_px:,} pixels"
        return f"{self.area_mm2:.{2 if self.area_mm2 >= 0.1 else 4}f} {square}"

    def in_words(self) -> str:
        where = ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in (self.quadrants or {}).items() if n)
        return f"{self.count}, covering {self.area_in_words()}" + (f": {where}" if where else "")


def subject_of(lesion: Structure) -> Subject:
    return Subject(lesion.label, lesion)


class Findings(BaseModel):
    """Its fields are those of `result.json`, and `describe` says what they mean."""

    classes: ClassVar[tuple[Structure, ...]] = ()
    default_limits: ClassVar[Limits] = {}

    outlines: InstanceOf[Outlines] = Field(default_factory=Outlines, exclude=True, repr=False)
    lesions: dict[str, Measurement] = {}
    quality: Quality | None = None
    landmarks: Landmarks | None = None
    not_assessed: list[str] = []
    warnings: list[str] = []

    @classmethod
    def measure(cls, outlines: Outlines, **fields: Any) -> Self:
        """Adds to the given fields all that follows from the masks."""
        with stage("measuring"):
            lesions = {name.key: Measurement.of(found, outlines.geometry) for name, found in outlines.lesions.items()}
        return cls(outlines=outlines, lesions=lesions, **fields)

    @classmethod
    def measure_again(cls, outlines: Outlines, stated: Facts) -> Self:
        """Measures from a stored SEG and the facts of its report. Only what follows from the masks need be right."""
        return cls.measure(outlines)

    def describe(self) -> Iterator[Fact]:
        for lesion, found in self.by_class().items():
            subject = subject_of(lesion)
            yield Quantity(subject, COUNT, found.count, LESIONS, follows_from_masks=True)
            if found.area_mm2 is not None:
                yield Quantity(subject, AREA, found.area_mm2, SQUARE_MM, follows_from_masks=True)
            yield Quantity(subject, AREA, found.area_px, PIXELS, follows_from_masks=True)
            yield Quantity(subject, SCORE, found.score, OUT_OF_ONE)
            if found.count:
                yield Statement(Concept.of(lesion), found.in_words(), is_remark=False)
        if self.quality:
            yield GRADES[self.quality.grade]

    @classmethod
    def signs(cls, facts: Facts, limits: Limits) -> Iterator[triage.Sign]:
        """These rest on facts alone, so that `verify` can decide a stored report's level again."""
        if GRADES["ungradable"] in facts:
            yield triage.UNGRADABLE
        if MACULA_UNREAD in facts:
            yield triage.NO_MACULA

    @property
    def facts(self) -> Facts:
        return Facts(self.describe())

    def by_class(self) -> dict[Structure, Measurement]:
        """A stored class whose pipeline is no longer installed keeps its name, in grey."""
        known = {lesion.key: lesion for lesion in self.classes}
        return {known.get(key) or Structure.unknown(key): found for key, found in self.lesions.items()}

    def burden(self) -> float:
        lesions = sum(found.count for found in self.lesions.values())
        return lesions / (lesions + HALF_BURDEN)

    def evidence(self) -> float:
        """Says how sick the eye looks, from 0 to 1 with 0.5 at the usual threshold. It orders the eyes of one level."""
        return self.burden()

    def patient_score(self) -> float | None:
        """The worklist shows the highest of a patient's images."""
        return None

    def frames(self) -> int:
        """A volume has so many B-scans, read or not."""
        return 0

    def frames_read(self) -> set[int]:
        """Follow-up compares volumes in the frames that were read in each. A photograph has none to choose from."""
        return set()

    def count_in(self, lesion: Structure, frames: set[int]) -> int:
        return self.lesions[lesion.key].count

    def frame_to_show(self, decided: triage.Triage | None = None) -> int | None:
        """It counts from 0, and is None for a photograph. With a triage it is the frame that decided that."""
        return None

    def caption(self) -> str:
        return "Lesions are ringed." + " A cross marks the fovea." * bool(self.landmarks and self.landmarks.fovea)

    def counts_in_words(self) -> list[str]:
        return [f"{lesion.label}: {found.count or 'none detected'}" for lesion, found in self.by_class().items()]

    def summary(self) -> list[str]:
        """The report opens with these sentences."""
        return self.counts_in_words() or ["Lesions were not looked for"]

    def remarks(self) -> list[str]:
        said = (statement for statement in self.facts.statements if statement.is_remark)
        return [*self.warnings, *(f"{statement.name.words}: {statement.words}" for statement in said)]

    def table(self) -> list[tuple[Structure, str, str]]:
        """Each class stands with its count and its area, in words."""
        return [
            (lesion, str(found.count or "none detected"), found.area_in_words("mm²") if found.count else "")
            for lesion, found in self.by_class().items()
        ]
