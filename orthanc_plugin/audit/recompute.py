"""A report's numbers, worked out again from its masks."""

import math
from collections.abc import Iterator
from typing import cast

from pydicom.sr.coding import Code

from dicom_io import codes
from dicom_io.read_back import Number, Report
from dicom_io.values import FIELD, LANDMARKS, PROVENANCE, Value, field_values, lesion_values
from dicom_io.wording import by_b_scan
from pipelines.measurements import measure_all
from pipelines.measurements.volume import Foci
from pipelines.regions import label
from pipelines.types import (
    HYPERREFLECTIVE_FOCUS,
    LESIONS,
    Findings,
    Geometry,
    Landmarks,
    Lesions,
    Mask,
    Point,
    Scale,
    Spacing,
    Stereographic,
    Structure,
)

Key = tuple[str, str, str]  # group, code and unit


def key_of(number: Number) -> Key:
    return number.group, number.name.value, number.unit.value


def stated(report: Report, group: str, names: tuple[Code, ...]) -> list[float]:
    """All of them, or none."""
    values = {number.name.value: number.value for number in report.numbers if number.group == group}
    return [values[name.value] for name in names] if all(name.value in values for name in names) else []


def frames_of(report: Report) -> int:
    return int(stated(report, PROVENANCE, (codes.FRAMES,))[0])


def stated_geometry(report: Report) -> Geometry:
    if projection := stated(report, PROVENANCE, codes.PROJECTION):
        return Stereographic(*projection)
    spacing = stated(report, PROVENANCE, codes.SPACINGS)
    return (Spacing(*spacing),) * frames_of(report) if spacing else None


def stated_landmarks(report: Report) -> Landmarks:
    fovea, disc = (stated(report, LANDMARKS, names) for names in (codes.FOVEA_PLACE, codes.DISC_PLACE))
    diameter = next(iter(stated(report, LANDMARKS, (codes.DISC_DIAMETER,))), None)
    return Landmarks(Point(*fovea) if fovea else None, Point(*disc) if disc else None, diameter)


def recomputed(report: Report, masks: dict[Structure, Mask], geometry: Geometry) -> dict[Key, Number]:
    """Quadrants, zones and distances rest on the landmarks that the report states."""
    source = report.text(codes.SCALE_FROM)
    scale = Scale(geometry, source) if source and geometry else None  # type: ignore[arg-type]
    lesions = {structure: Lesions(mask, 0) for structure, mask in masks.items() if structure in LESIONS}
    findings = Findings(lesions, masks, (), landmarks=stated_landmarks(report), scale=scale)
    measurements = measure_all(findings, geometry, report.eye)
    groups = {lesion.label: lesion_values(lesion, measurements) for lesion in lesions}
    if measurements.wide_field:
        groups[FIELD] = field_values(measurements.wide_field)
    if HYPERREFLECTIVE_FOCUS in masks:
        per_b_scan: Value = codes.PER_B_SCAN, foci_of(report, masks[HYPERREFLECTIVE_FOCUS]).per_b_scan, codes.LESIONS
        groups[HYPERREFLECTIVE_FOCUS.label].append(per_b_scan)
    numbers = (
        Number(group, name, cast(float, value), unit) for group, own in groups.items() for name, value, unit in own
    )
    return {key_of(own): own for own in numbers if own.value is not None and own.name != codes.SCORE}


def foci_of(report: Report, mask: Mask) -> Foci:
    left_out = [part.endswith("left out") for part in report.text(codes.BY_B_SCAN).split("; ")]
    counts = [None if skip and not frame.any() else label(frame)[0] for frame, skip in zip(mask, left_out, strict=True)]
    read = [count for count in counts if count is not None]
    return Foci(counts, round(sum(read) / len(read), 2), 0, 0)


def foci_differences(report: Report, mask: Mask) -> Iterator[str]:
    foci = foci_of(report, mask)
    if by_b_scan(foci) != report.text(codes.BY_B_SCAN):
        yield "The foci in each B-scan are not those of the SEG."
    depths = stated(report, HYPERREFLECTIVE_FOCUS.label, (codes.IN_INNER_RETINA, codes.IN_OUTER_RETINA))
    if sum(depths) != (total := sum(filter(None, foci.by_b_scan))):
        yield f"The foci of the inner and outer retina add up to {sum(depths):g}, and the SEG has {total}."


def in_words(number: Number) -> str:
    return f"{number.group}, {number.name.meaning.lower()} ({number.unit.meaning})"


def compare(report: Report, other: dict[Key, Number], name: str) -> Iterator[str]:
    """With each number of `other`."""
    own = {key_of(number): number for number in report.numbers}
    for key, number in other.items():
        if key not in own:
            yield f"{in_words(number)}: the report has none, and {name} gives {number.value:.10g}."
        elif not math.isclose(own[key].value, number.value, rel_tol=1e-9, abs_tol=1e-9):
            yield f"{in_words(number)}: the report says {own[key].value:.10g}, and {name} gives {number.value:.10g}."
