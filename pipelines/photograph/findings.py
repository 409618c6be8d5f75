"""Lesions against the fovea: in which quadrant they lie, and how near the exudates come."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.geometry import Curved, Geometry
from pipelines.imaging.regions import centres, places_in
from pipelines.imaging.sphere import distances_mm
from pipelines.model.facts import LESIONS, MM, PIXELS, Concept, Fact, Facts, Quantity, Statement, Subject
from pipelines.model.findings import COUNT, MACULA_UNREAD, Findings, Limits, Measurement, Outlines, subject_of
from pipelines.model.scan import HIDDEN_MACULA, Eye
from pipelines.model.structures import HARD_EXUDATE, PHOTOGRAPH_LESIONS, Landmarks, Point
from pipelines.model.triage import NO_MACULA, Level, Sign

NEAR_FOVEA_DISC_DIAMETERS = 1
USUAL_DISC_MM = 1.8  # This stands in where no disc is in view.

IN_QUADRANT = {
    "superior_temporal": Concept("COUNTST", "Superior temporal"),
    "superior_nasal": Concept("COUNTSN", "Superior nasal"),
    "inferior_temporal": Concept("COUNTIT", "Inferior temporal"),
    "inferior_nasal": Concept("COUNTIN", "Inferior nasal"),
}
EXUDATES, TO_FOVEA = subject_of(HARD_EXUDATE), Concept("TOFOVEA", "Nearest exudate to the fovea")
DISC_DIAMETERS = Concept("{disc_diameters}", "disc diameters", "UCUM")
LANDMARKS = Subject("Landmarks")
FOVEA_PLACE = Concept("FOVEAX", "Fovea, column"), Concept("FOVEAY", "Fovea, row")
DISC_PLACE = Concept("DISCX", "Optic disc, column"), Concept("DISCY", "Optic disc, row")
DISC_DIAMETER = Concept("DISCDIAMETER", "Optic disc, diameter")
CENTRAL_EXUDATE = Sign(Level.REFER, Concept("CENTRALEXUDATE", "Exudate near the fovea"))
UNPLACED_EXUDATE = Sign(Level.REFER, Concept("UNPLACEDEXUDATE", "Exudate at an unknown distance from the fovea"))


@dataclass(frozen=True)
class Distance:
    disc_diameters: float | None
    mm: float | None


class PhotographFindings(Findings):
    classes = PHOTOGRAPH_LESIONS

    nearest_exudate: Distance | None = None

    @classmethod
    def measure(cls, outlines: Outlines, **fields: Any) -> Self:
        findings = super().measure(outlines, **fields)
        if not (outlines.lesions and (landmarks := findings.landmarks)):
            return findings
        # Nasal is the disc's side wherever it shows, so that a wrong header cannot swap the quadrants.
        if landmarks.fovea and (eye := landmarks.apparent_eye() or outlines.eye):
            for lesion, found in outlines.lesions.items():
                findings.place(findings.lesions[lesion.key], centres(found.mask[0]), landmarks.fovea, eye)
        else:
            findings.not_assessed.append("quadrants and zones" if outlines.scale else "quadrants")
        if (exudates := outlines.lesions.get(HARD_EXUDATE)) and exudates.mask.any():
            findings.nearest_exudate = distance_to_fovea(exudates.mask[0], landmarks, outlines.geometry)
            findings.not_assessed += [] if findings.nearest_exudate else ["the exudates' distance to the fovea"]
        return findings

    def place(self, measurement: Measurement, places: Array, fovea: Point, eye: Eye) -> None:
        measurement.quadrants = by_quadrant(places, fovea, eye)

    @classmethod
    def measure_again(cls, outlines: Outlines, stated: Facts) -> Self:
        def point(names: tuple[Concept, Concept]) -> Point | None:
            x, y = (stated.value(LANDMARKS, name, PIXELS) for name in names)
            return None if x is None or y is None else Point(x, y)

        diameter_px = stated.value(LANDMARKS, DISC_DIAMETER, PIXELS)
        return cls.measure(outlines, landmarks=Landmarks(point(FOVEA_PLACE), point(DISC_PLACE), diameter_px))

    def describe(self) -> Iterator[Fact]:
        yield from super().describe()
        for lesion, found in self.by_class().items():
            for quadrant, count in (found.quadrants or {}).items():
                yield Quantity(subject_of(lesion), IN_QUADRANT[quadrant], count, LESIONS, follows_from_masks=True)
        if nearest := self.nearest_exudate:
            distances = (nearest.disc_diameters, DISC_DIAMETERS, "disc diameters"), (nearest.mm, MM, "mm")
            known = [(value, unit, words) for value, unit, words in distances if value is not None]
            yield from (Quantity(EXUDATES, TO_FOVEA, value, unit, follows_from_masks=True) for value, unit, _ in known)
            yield Statement(TO_FOVEA, ", ".join(f"{value:g} {words}" for value, _, words in known))
        if landmarks := self.landmarks:
            for (column, row), point in ((FOVEA_PLACE, landmarks.fovea), (DISC_PLACE, landmarks.disc)):
                if point:
                    yield from (Quantity(LANDMARKS, column, point.x, PIXELS), Quantity(LANDMARKS, row, point.y, PIXELS))
            if landmarks.disc_diameter_px:
                yield Quantity(LANDMARKS, DISC_DIAMETER, landmarks.disc_diameter_px, PIXELS)
        if self.quality and HIDDEN_MACULA in self.quality.faults:
            yield MACULA_UNREAD

    @classmethod
    def signs(cls, facts: Facts, limits: Limits) -> Iterator[Sign]:
        yield from super().signs(facts, limits)
        if facts.value(LANDMARKS, FOVEA_PLACE[0], PIXELS) is None:
            yield NO_MACULA
        diameters, mm = (facts.value(EXUDATES, TO_FOVEA, unit) for unit in (DISC_DIAMETERS, MM))
        if diameters is None and mm is not None:
            diameters = mm / USUAL_DISC_MM
        if diameters is None and facts.value(EXUDATES, COUNT, LESIONS):
            yield UNPLACED_EXUDATE
        if diameters is not None and diameters <= NEAR_FOVEA_DISC_DIAMETERS:
            yield CENTRAL_EXUDATE


def by_quadrant(places: Array, fovea: Point, eye: Eye) -> dict[str, int]:
    """Each lesion counts by its centre."""
    x, y = (places - (fovea.x, fovea.y)).T
    return dict(zip(IN_QUADRANT, np.bincount(2 * (y > 0) + eye.is_nasal(x), minlength=4).tolist(), strict=True))


def distance_to_fovea(mask: Mask, landmarks: Landmarks, geometry: Geometry) -> Distance | None:
    """It is measured from the nearest pixel of the mask."""
    if not (fovea := landmarks.fovea):
        return None
    places = places_in(mask)
    steps_px, diameter_px = places - (fovea.x, fovea.y), landmarks.disc_diameter_px
    if isinstance(geometry, Curved):
        mm = np.fmin.reduce(distances_mm(geometry, mask.shape, (fovea.x, fovea.y), places))
    else:
        mm = np.hypot(*(steps_px * geometry[0][::-1]).T).min() if geometry else np.nan
    diameters = np.hypot(*steps_px.T).min() / diameter_px if diameter_px else np.nan
    distance = Distance(*(None if np.isnan(value) else round(float(value), 2) for value in (diameters, mm)))
    return None if distance == Distance(None, None) else distance
