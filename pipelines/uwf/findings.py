"""What a wide field gives beside its lesions: the gate's verdict, the gradable area, and counts by zone."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from pipelines.imaging.arrays import Array
from pipelines.imaging.geometry import Scale
from pipelines.imaging.sphere import centre_pixel_mm, distances_mm
from pipelines.model.facts import LESIONS, PIXELS, SQUARE_MM, Concept, Fact, Facts, Flag, Quantity, Statement, Subject
from pipelines.model.findings import COUNT, Limits, Measurement, Outlines, Score, area_mm2, subject_of
from pipelines.model.scan import Eye
from pipelines.model.structures import COTTON_WOOL_SPOT, HARD_EXUDATE, HEMORRHAGE, RETINA, REVIEW_FROM, Point
from pipelines.model.triage import Level, Sign
from pipelines.photograph.findings import IN_QUADRANT, PhotographFindings, by_quadrant

POSTERIOR_POLE_MM = 10  # This is measured from the fovea, along the retina.
# On the international scale, any of these makes retinopathy moderate or worse.
BEYOND_MICROANEURYSMS = (HARD_EXUDATE, COTTON_WOOL_SPOT, HEMORRHAGE)

IN_ZONE = {
    (zone, quadrant): Concept(name.code + suffix, f"{words}, {name.words.lower()}")
    for zone, words, suffix in (("posterior_pole", "Posterior pole", "POLE"), ("periphery", "Periphery", "PERI"))
    for quadrant, name in IN_QUADRANT.items()
}
FIELD, GRADABLE_AREA = Subject("Gradable retina", RETINA), Concept("GRADABLEAREA", "Gradable area")
GATE, GATE_VERDICT = Subject("Proliferative retinopathy"), Concept("PDR", "Proliferative or laser-treated retinopathy")
POSSIBLE = Flag(GATE, GATE_VERDICT, Concept("POSSIBLE", "Possible"))
NOT_EXCLUDED = Flag(GATE, GATE_VERDICT, Concept("NOTEXCLUDED", "Not excluded"))
PROLIFERATIVE = Sign(Level.URGENT, Concept("PROLIFERATIVE", "Possible proliferative disease"))
BEYOND_MILD = Sign(Level.REFER, Concept("WIDEFIELD", "Haemorrhage, exudate or cotton-wool spot"))


class Proliferative(BaseModel):
    """The gate's score for proliferative or laser-treated retinopathy."""

    score: Score
    threshold: Score = REVIEW_FROM

    @property
    def is_possible(self) -> bool:
        return self.score > self.threshold

    def in_words(self) -> str:
        """A low score is no all-clear, since the gate misses some proliferative eyes."""
        if self.is_possible:
            return "Possible proliferative or laser-treated retinopathy: review"
        return "Proliferative retinopathy not excluded"


class WideField(BaseModel):
    gradable_area_px: int
    gradable_area_mm2: float | None
    scale_from: str
    centre_pixel_deg: float  # The angle is at the eye's centre. Without stated geometry, the zones rest on it.

    @classmethod
    def of(cls, outlines: Outlines, scale: Scale) -> Self:
        field, projection = outlines.anatomy[RETINA], scale.projection
        area = area_mm2(field, outlines.geometry)
        radians = centre_pixel_mm(projection, field.shape[1:]) / (projection.axial_length_mm / 2)
        return cls(
            gradable_area_px=int(np.count_nonzero(field)),
            gradable_area_mm2=None if area is None else round(area, 1),
            scale_from=scale.source,
            centre_pixel_deg=round(math.degrees(radians), 8),
        )

    def describe(self) -> Iterator[Fact]:
        words = f"{self.gradable_area_px:,} pixels; there is no sound geometry for a true area"
        if self.gradable_area_mm2 is not None:
            words = f"{self.gradable_area_mm2:.0f} square mm"
            yield Quantity(FIELD, GRADABLE_AREA, self.gradable_area_mm2, SQUARE_MM, follows_from_masks=True)
        yield Quantity(FIELD, GRADABLE_AREA, self.gradable_area_px, PIXELS, follows_from_masks=True)
        yield Statement(GRADABLE_AREA, words)


class WideFindings(PhotographFindings):
    pdr: Proliferative | None = None
    wide_field: WideField | None = None

    @classmethod
    def measure(cls, outlines: Outlines, **fields: Any) -> Self:
        return super().measure(outlines, wide_field=outlines.scale and WideField.of(outlines, outlines.scale), **fields)

    def place(self, measurement: Measurement, places: Array, fovea: Point, eye: Eye) -> None:
        super().place(measurement, places, fovea, eye)
        if not (scale := self.outlines.scale):
            return
        _, rows, columns = self.outlines.anatomy[RETINA].shape
        # A projection that is only assumed is centred on the fovea, which a crop or a margin does not move.
        x, y = (0, 0) if scale.source == "geometry" else ((columns - 1) / 2 - fovea.x, (rows - 1) / 2 - fovea.y)
        from_fovea_mm = distances_mm(
            scale.projection, (rows, columns), (fovea.x + x, fovea.y + y), np.add(places, (x, y))
        )
        in_pole = from_fovea_mm <= POSTERIOR_POLE_MM
        measurement.zones = {
            "posterior_pole": by_quadrant(places[in_pole], fovea, eye),
            "periphery": by_quadrant(places[~in_pole], fovea, eye),
        }

    def describe(self) -> Iterator[Fact]:
        yield from super().describe()
        for lesion, found in self.by_class().items():
            if zones := found.zones:
                for (zone, quadrant), name in IN_ZONE.items():
                    yield Quantity(subject_of(lesion), name, zones[zone][quadrant], LESIONS, follows_from_masks=True)
        yield from self.wide_field.describe() if self.wide_field else ()
        if self.pdr:
            yield POSSIBLE if self.pdr.is_possible else NOT_EXCLUDED

    @classmethod
    def signs(cls, facts: Facts, limits: Limits) -> Iterator[Sign]:
        if POSSIBLE in facts:
            yield PROLIFERATIVE
        if any(facts.value(subject_of(lesion), COUNT, LESIONS) for lesion in BEYOND_MICROANEURYSMS):
            yield BEYOND_MILD
        yield from super().signs(facts, limits)

    def evidence(self) -> float:
        return self.pdr.score if self.pdr and self.pdr.is_possible else self.burden()

    def summary(self) -> list[str]:
        return [*([self.pdr.in_words()] if self.pdr else []), *super().summary()]

    def remarks(self) -> list[str]:
        return [*([self.pdr.in_words()] if self.pdr else []), *super().remarks()]
