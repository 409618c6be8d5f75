"""What a volume gives beside its count of foci: where they lie, and the thickness of the macula."""

from collections.abc import Iterator
from typing import ClassVar, Self

from pipelines.imaging.regions import Regions
from pipelines.model.facts import LESIONS, PIXELS, Charted, Concept, Fact, Facts, Flag, Quantity, Statement, Subject
from pipelines.model.findings import MACULA_UNREAD, Findings, Limits, Outlines, subject_of
from pipelines.model.structures import HYPERREFLECTIVE_FOCUS, RETINA, Structure
from pipelines.model.triage import NO_MACULA, Level, Sign, Triage
from pipelines.oct.grid import CENTRAL, OFF_THE_MACULA, SECTORS, Foci, Macula

THICKENED_FROM, THICKENED_FROM_UM = "thickened from um", 305
THICKNESS_NOTE = "From the ILM to Bruch's membrane. It is not interchangeable with the device's own figure."

UM, NUMBER = Concept("um", "micrometer", "UCUM"), Concept("{number}", "number", "UCUM")
FOCI, MACULA = subject_of(HYPERREFLECTIVE_FOCUS), Subject("Macular thickness", RETINA)
PER_B_SCAN = Concept("PERBSCAN", "Foci per B-scan")
BY_B_SCAN = Concept("BYBSCAN", "Foci in each B-scan")
IN_INNER_RETINA = Concept("COUNTINNER", "Foci in the inner retina")
IN_OUTER_RETINA = Concept("COUNTOUTER", "Foci in the outer retina")
IN_SECTOR = {
    sector: Concept(f"COUNTETDRS{number}", f"Foci in the {sector.replace('_', ' ')} subfield")
    for number, sector in enumerate(SECTORS, 1)
}
LOINC_CODES = "57109-1", "57110-9", "57111-7", "57112-5", "57113-3", "57114-1", "57115-8", "57116-6", "57117-4"
SECTOR_THICKNESS = {
    sector: Concept(code, f"{sector.replace('_', ' ').capitalize()} subfield thickness", "LN")
    for sector, code in zip(SECTORS, LOINC_CODES, strict=True)
}
ILM_TO_BRUCH = Concept("111929", "Total retinal thickness (ILM to BM)", "DCM")
THICKNESS, FOVEA = Concept("THICKNESS", "Thickness"), Concept("67046006", "Fovea", "SCT")
FOVEA_B_SCAN, FOVEA_COLUMN = Concept("FOVEABSCAN", "B-scan of the fovea"), Concept("FOVEACOLUMN", "Column of the fovea")
CERTAINTY = Concept("FOVEAPLACE", "Place of the fovea")
CLEAR = Flag(MACULA, CERTAINTY, Concept("CLEAR", "Clear"))
UNCERTAIN = Flag(MACULA, CERTAINTY, Concept("UNCERTAIN", "Uncertain"))
THICKENING = Sign(Level.REFER, Concept("THICKENING", "Central thickening"))


def describe_foci(foci: Foci) -> Iterator[Fact]:
    yield Quantity(FOCI, PER_B_SCAN, foci.per_b_scan, LESIONS, follows_from_masks=True)
    yield Quantity(FOCI, IN_INNER_RETINA, foci.inner_retina, LESIONS)
    # The masks give the sum of the two, so the second follows once the first is believed.
    yield Quantity(FOCI, IN_OUTER_RETINA, foci.outer_retina, LESIONS, follows_from_masks=True)
    if foci.inner_retina or foci.outer_retina:
        depths = f"{foci.inner_retina} in the inner retina and {foci.outer_retina} in the outer"
        yield Statement(PER_B_SCAN, f"{foci.per_b_scan:g}; in all, {depths}")
    counts = (f"{number}: {'left out' if n is None else n}" for number, n in enumerate(foci.by_b_scan, 1))
    yield Statement(BY_B_SCAN, "; ".join(counts), is_remark=False, follows_from_masks=True)


def describe_macula(macula: Macula) -> Iterator[Fact]:
    fovea, central_um = macula.fovea, macula.central_subfield_thickness_um
    yield Quantity(MACULA, FOVEA_B_SCAN, fovea.b_scan, NUMBER)
    yield Quantity(MACULA, FOVEA_COLUMN, fovea.column, PIXELS)
    yield UNCERTAIN if fovea.uncertain else CLEAR
    yield Statement(FOVEA, f"B-scan {fovea.b_scan}, column {fovea.column}{' (uncertain)' * fovea.uncertain}")
    for name, sector in macula.sectors.items():
        charted = Charted("Central thickness, µm", "thickness_um") if name == CENTRAL else None
        yield Quantity(MACULA, SECTOR_THICKNESS[name], sector.thickness_um, UM, method=ILM_TO_BRUCH, charted=charted)
        yield Quantity(FOCI, IN_SECTOR[name], sector.foci, LESIONS)
    if macula.sectors:
        central = f"Central subfield {central_um:.0f} micrometres. " if central_um else ""
        yield Statement(THICKNESS, central + THICKNESS_NOTE)


class VolumeFindings(Findings):
    classes = (HYPERREFLECTIVE_FOCUS,)
    default_limits: ClassVar[Limits] = {THICKENED_FROM: THICKENED_FROM_UM}

    foci: Foci | None = None
    macula: Macula | None = None

    @classmethod
    def measure_again(cls, outlines: Outlines, stated: Facts) -> Self:
        """A B-scan that was left out has no retina in the SEG."""
        frames = zip(outlines.lesions[HYPERREFLECTIVE_FOCUS].mask, outlines.anatomy[RETINA], strict=True)
        counts = [Regions(foci).count if foci.any() else 0 if band.any() else None for foci, band in frames]
        return cls.measure(outlines, foci=Foci.of(counts, int(stated.value(FOCI, IN_INNER_RETINA, LESIONS) or 0)))

    def describe(self) -> Iterator[Fact]:
        yield from super().describe()
        yield from describe_foci(self.foci) if self.foci else ()
        yield from describe_macula(self.macula) if self.macula else ()
        if any(gap in self.not_assessed for gap in OFF_THE_MACULA):
            yield MACULA_UNREAD

    @classmethod
    def signs(cls, facts: Facts, limits: Limits) -> Iterator[Sign]:
        yield from super().signs(facts, limits)
        central_um = facts.value(MACULA, SECTOR_THICKNESS[CENTRAL], UM)
        if central_um is not None and central_um >= limits[THICKENED_FROM]:
            yield THICKENING
        if UNCERTAIN in facts or (CLEAR in facts and central_um is None):
            yield NO_MACULA

    def evidence(self) -> float:
        """A healthy volume has many foci, so only its thickness counts."""
        central_um = self.macula and self.macula.central_subfield_thickness_um
        return min(max((central_um or 0) / THICKENED_FROM_UM - 0.5, 0), 1)

    def counts_by_frame(self) -> dict[int, int]:
        return {index: n for index, n in enumerate(self.foci.by_b_scan if self.foci else ()) if n is not None}

    def frames(self) -> int:
        return len(self.foci.by_b_scan) if self.foci else 0

    def frames_read(self) -> set[int]:
        return set(self.counts_by_frame())

    def count_in(self, lesion: Structure, frames: set[int]) -> int:
        return sum(count for index, count in self.counts_by_frame().items() if index in frames)

    def frame_to_show(self, decided: Triage | None = None) -> int | None:
        """Thickening is judged at the fovea. Otherwise it has most foci, and of several such is nearest the fovea."""
        if not self.foci:
            return None
        middle = self.macula.fovea.b_scan - 1 if self.macula else self.frames() // 2
        if decided and THICKENING.reason.words in decided.reasons:
            return middle
        return max((count, -abs(index - middle), index) for index, count in self.counts_by_frame().items())[-1]

    def caption(self) -> str:
        number = (self.frame_to_show() or 0) + 1
        return f"B-scan {number} of {self.frames()}, with its foci ringed. The counts are of all."

    def summary(self) -> list[str]:
        return [*super().summary(), *["Fovea uncertain: review"] * bool(self.macula and self.macula.fovea.uncertain)]
