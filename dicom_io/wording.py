"""Measurements in words, the same in the report, on the overlay and at the command line."""

import math
from collections.abc import Iterator

from pydicom.sr.coding import Code

from dicom_io import codes
from pipelines.measurements import Distance, Measurement, Retinopathy, WideField
from pipelines.measurements.volume import Foci, Macula
from pipelines.types import Proliferative

Statement = tuple[Code, str]

INTENDED_USE = (
    "Research on retinal images, by people who are trained to read them. It is not a cleared medical device, and must "
    'not decide on diagnosis, referral or treatment. "None detected" does not mean normal.'
)
OVER_THRESHOLD = "at or above"
POSSIBLY_PROLIFERATIVE = "Possible proliferative or laser-treated retinopathy: review"
THICKNESS_NOTE = "From the ILM to Bruch's membrane. It is not interchangeable with the device's own figure."
UNCERTAIN_FOVEA = (
    "The fovea is uncertain: no clear pit shows near the centre, or it was not read whole. "
    "The grid may be misplaced. Review it."
)


def in_words(label: str, count: int) -> str:
    return f"{label}: {count or 'none detected'}"


def area_in_words(measurement: Measurement, square: str = "square mm") -> str:
    if measurement.area_mm2 is None:
        return f"{measurement.area_px:,} pixels"
    return f"{measurement.area_mm2:.{2 if measurement.area_mm2 >= 0.1 else 4}f} {square}"


def lesions_in_words(measurement: Measurement) -> str:
    quadrants = (f"{count} {name.replace('_', ' ')}" for name, count in (measurement.quadrants or {}).items() if count)
    where = ", ".join(quadrants)
    return f"{measurement.count}, covering {area_in_words(measurement)}" + (f": {where}" if where else "")


def retinopathy_in_words(retinopathy: Retinopathy) -> str:
    verdict = OVER_THRESHOLD + " {:g}: review" if retinopathy.score >= retinopathy.threshold else "below {:g}"
    shown = math.floor(retinopathy.score * 100) / 100  # so that 0.498 does not read as the threshold
    return f"{shown:.2f}, {verdict.format(retinopathy.threshold)}. It assumes {retinopathy.assumes}."


def distance_in_words(distance: Distance) -> str:
    values = {"disc diameters": distance.disc_diameters, "mm": distance.mm}
    return ", ".join(f"{value:g} {unit}" for unit, value in values.items() if value is not None)


def statements_of(
    nearest_exudate: Distance | None,
    retinopathy: Retinopathy | None,
    foci: Foci | None,
    macula: Macula | None,
    field: WideField | None,
) -> Iterator[Statement]:
    if nearest_exudate:
        yield codes.TO_FOVEA, distance_in_words(nearest_exudate)
    if field:
        yield codes.GRADABLE_AREA, gradable_in_words(field)
    if retinopathy:
        yield codes.RETINOPATHY, retinopathy_in_words(retinopathy)
    if foci and (foci.inner_retina or foci.outer_retina):
        depths = f"{foci.inner_retina} in the inner retina and {foci.outer_retina} in the outer"
        yield codes.PER_B_SCAN, f"{foci.per_b_scan:g}; in all, {depths}"
    if macula:
        doubt = " (uncertain)" if macula.fovea.uncertain else ""
        yield codes.FOVEA, f"B-scan {macula.fovea.b_scan}, column {macula.fovea.column}{doubt}"
    if macula and macula.sectors:
        central = macula.central_subfield_thickness_um
        yield codes.THICKNESS, (f"Central subfield {central:.0f} micrometres. " if central else "") + THICKNESS_NOTE


def proliferative_in_words(pdr: Proliferative) -> str:
    """A low score is no all-clear: the gate misses some proliferative eyes."""
    if pdr.is_possible:
        return POSSIBLY_PROLIFERATIVE
    return "Proliferative retinopathy not excluded"


def gradable_in_words(field: WideField) -> str:
    if field.gradable_area_mm2 is None:
        return f"{field.gradable_area_px:,} pixels; there is no sound geometry for a true area"
    return f"{field.gradable_area_mm2:.0f} square mm"


def by_b_scan(foci: Foci) -> str:
    counts = ("left out" if count is None else count for count in foci.by_b_scan)
    return "; ".join(f"{number}: {count}" for number, count in enumerate(counts, 1))
