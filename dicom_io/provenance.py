"""Where an image came from, and digests by which a report knows its image, its masks and itself."""

import datetime
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from pydicom import DataElement, Dataset

from dicom_io import codes
from dicom_io.header import text, valid_date, valid_time
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.geometry import Geometry, Spacing, Stereographic, Surface
from pipelines.model.facts import MM, Concept, Facts, Quantity, Subject
from pipelines.model.scan import Scan

NOT_STATED = "Not stated"
PROVENANCE = Subject("Provenance")
FRAMES = Concept("FRAMES", "Frames"), Concept("{frames}", "frames", "UCUM")  # Each of these is a name and a unit.
DEGREES = Concept("deg", "degree", "UCUM")
SPACING = (
    (Concept("111066", "Vertical Pixel Spacing", "DCM"), MM),
    (Concept("111026", "Horizontal Pixel Spacing", "DCM"), MM),
)
PROJECTION = (
    (Concept("AXIALLENGTH", "Axial length"), MM),
    (Concept("XANGLE", "Width of the centre pixel"), DEGREES),
    (Concept("YANGLE", "Height of the centre pixel"), DEGREES),
)

SIZE = re.compile(r"(\d+) x (\d+) pixels")
MOST_CROPPED = 0.02  # This is a share of a picture's width or height.


def device_of(header: Dataset) -> str:
    return " ".join(filter(None, (text(header, "Manufacturer"), text(header, "ManufacturerModelName"))))


def in_iso(date: str) -> str:
    """Returns a DICOM date as YYYY-MM-DD, or "" if it is not valid."""
    return valid_date(date) and datetime.date.fromisoformat(valid_date(date)).isoformat()


def acquired(header: Dataset) -> str | None:
    """Returns when the image was taken, in ISO 8601 and the device's local time. It may be a date alone."""
    moment = text(header, "AcquisitionDateTime")
    stated = [(moment[:8], moment[8:14])]
    stated += [
        (text(header, f"{event}Date"), text(header, f"{event}Time")) for event in ("Acquisition", "Content", "Study")
    ]
    for date, time in stated:
        if day := valid_date(date):
            clock = valid_time(time)[:6]
            whole = datetime.datetime.fromisoformat(f"{day}T{clock or '00'}")
            return whole.isoformat() if clock else whole.date().isoformat()
    return None


def scan_pattern(scan: Scan) -> str:
    """Describes how the image was scanned. Two images can be compared only if theirs `are_one_pattern`."""
    frames, rows, columns = scan.shape
    parts = [f"{columns} x {rows} pixels"]
    if scan.pixels.ndim == 3:
        parts.insert(0, f"{frames} B-scan{'s' * (frames > 1)}")
        if len(scan.lines) > 1:
            steps = np.array([line.step_mm for line in scan.lines])
            across = np.abs(steps[:, 0]) > np.abs(steps[:, 1])
            parts.append("horizontal" if across.all() else "radial" if across.any() else "vertical")
        if isinstance(scan.geometry, tuple) and not isinstance(scan.geometry, Stereographic):
            # The width varies a little with the eye.
            parts.append(f"{scan.geometry[0].column_mm * columns:.0f} mm wide")
    elif scan.field_of_view_deg:
        parts.append(f"{scan.field_of_view_deg:g} degrees")
    return ", ".join(parts)


def size_in(pattern: str) -> tuple[int, int]:
    """Returns the columns and rows that a `scan_pattern` states."""
    columns, rows = SIZE.findall(pattern)[0]
    return int(columns), int(rows)


def are_one_pattern(first: str, second: str) -> bool:
    """An export that crops each picture to its field gives sizes that differ by a few pixels."""
    if SIZE.sub("its size", first) != SIZE.sub("its size", second):
        return False
    return first == second or np.allclose(size_in(first), size_in(second), rtol=MOST_CROPPED)


def geometry_quantities(geometry: Geometry) -> list[Quantity]:
    """Returns the geometry as numbers for the report. A 3D map, or a spacing for each frame, stays in the image."""
    if geometry is None or isinstance(geometry, Surface):
        return []
    if isinstance(geometry, Stereographic):
        stated = list(zip(PROJECTION, geometry, strict=True))
    else:
        stated = list(zip(SPACING, geometry[0], strict=True)) if len(set(geometry)) == 1 else []
    return [Quantity(PROVENANCE, name, float(value), unit) for (name, unit), value in stated]


def frame_count_in(facts: Facts) -> int:
    return int(facts.value(PROVENANCE, *FRAMES) or 0)


def geometry_in(facts: Facts) -> Geometry:
    projection, spacing = (
        [value for key in keys if (value := facts.value(PROVENANCE, *key))] for keys in (PROJECTION, SPACING)
    )
    if projection:
        return Stereographic(*projection)
    return (Spacing(*spacing),) * frame_count_in(facts) if spacing else None


def millimetres_from(geometry: Geometry) -> str:
    if geometry is None:
        return "Nowhere: the image states no geometry that is plausible, so areas are in pixels"
    if isinstance(geometry, Surface):
        return "The image's map of 3D coordinates, on the curved retina"
    if isinstance(geometry, Stereographic):
        return "The image's stereographic projection and axial length, on the curved retina"
    return "The image's Pixel Spacing" + ", which differs between its frames" * (len(set(geometry)) > 1)


def digest_of_pixels(pixels: Array) -> str:
    """Hashes the decoded pixels, so that a lossless change of transfer syntax leaves the digest as it is."""
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()


def digest_of_masks(masks: Iterable[Mask]) -> str:
    digest = hashlib.sha256()
    for mask in masks:
        digest.update(np.packbits(mask).data)
    return digest.hexdigest()


def digest_of_content(items: Sequence[Dataset]) -> str:
    return hashlib.sha256("\n".join(lines_of(items)).encode()).hexdigest()


def lines_of(items: Sequence[Dataset]) -> Iterator[str]:
    for item in items:
        if text(item.ConceptNameCodeSequence[0], "CodeValue") != codes.CONTENT_DIGEST.value:
            for element in item:
                if element.VR == "SQ" and element.keyword != "ContentSequence":
                    yield from (
                        line_of(inner) for nested in element.value for inner in nested.iterall() if is_value(inner)
                    )
                elif is_value(element):
                    yield line_of(element)
            yield from lines_of(item.get("ContentSequence", ()))


def is_value(element: DataElement) -> bool:
    """An archive may add the lengths of groups."""
    return element.VR != "SQ" and element.tag.element != 0


def line_of(element: DataElement) -> str:
    value = f"{float(element.value):.9g}" if element.VR in ("DS", "FD") else str(element.value).strip("\0 ")
    return f"{element.tag} {value}"
