"""Where on the fundus each B-scan of a volume lies."""

from collections.abc import Sequence

import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes as standard

from dicom_io import codes
from dicom_io.header import Frame, codes_in, frames_in, functional_group, numbers, text, words
from dicom_io.read.geometry import (
    count_from_the_origin,
    has_invented_positions,
    stated_orientation,
    stated_position,
    stated_spacing,
)
from dicom_io.read.recognise import DESCRIPTIONS
from pipelines.imaging.arrays import Array
from pipelines.imaging.geometry import Line

DISC_WORDS = {"DISC", "DISK", "ONH", "RNFL", "OPTICNERVE", "PAPILLA", "PERIPAPILLARY"}
PERIPHERY_WORDS = {"PERIPHERY", "PERIPHERAL", "MIDPERIPHERY", "MIDPERIPHERAL", "EQUATOR", "EXTRAMACULAR"}
MACULA_WORDS = {"MACULA", "MACULAR", "FOVEA", "WIDE", "POSTERIORPOLE"}
OTHER_PATTERNS = [
    code for code in standard.CID4272.concepts.values() if code.meaning.startswith(("Radial", "Circle", "Concentric"))
]
LEAST_SPREAD = 0.002  # With less, the lines run in one direction only, and say nothing of the other.
SQUARE_WITHIN = 0.02
MOST_OBLONG = 4  # No localizer's pixels are so much higher than wide, or wider than high.


def scan_lines(datasets: Sequence[Dataset]) -> tuple[Line, ...]:
    """Returns each frame's line, or none if a place is unstated or made up, or the pattern's code names no raster.

    A protocol's name says little: one protocol can take a cube and radial lines.
    """
    frames, header = frames_in(datasets), datasets[0]
    spacings = np.array([spacing.column_mm for frame in frames if (spacing := stated_spacing(*frame))])
    is_other_pattern = any(code in OTHER_PATTERNS for code in codes_in(header, "ScanPatternTypeCodeSequence"))
    if len(spacings) < len(frames) or is_other_pattern:
        return ()
    invented = has_invented_positions(frames)
    # The localizer comes first: devices draw on it, whereas a position in the patient may be a placeholder.
    lines = on_localizer(frames, spacings, square=invented)
    if (lines is None or not np.isfinite(lines).all()) and not invented:
        lines = in_patient(frames, spacings)
    if lines is None or not np.isfinite(lines).all():
        return ()
    return tuple(Line(tuple(start), tuple(step)) for start, step in lines.tolist())


def is_aimed_elsewhere(header: Dataset) -> bool:
    """Tells whether the header names the disc or the periphery, and not the macula."""
    described = words(header, *DESCRIPTIONS)
    holders = header, functional_group(header, 0, "FrameAnatomySequence")
    keywords = "AnatomicRegionSequence", "PrimaryAnatomicStructureSequence"
    regions = [code for holder in holders for keyword in keywords for code in codes_in(holder, keyword)]
    return bool(codes.DISC in regions or described & (DISC_WORDS | PERIPHERY_WORDS)) and not described & MACULA_WORDS


def on_localizer(frames: list[Frame], spacings_mm: Array, square: bool) -> Array | None:
    """Reference Coordinates are the row and column of each end. The B-scans' length gives the localizer's scale."""
    locations = [functional_group(*frame, "OphthalmicFrameLocationSequence") for frame in frames]
    stated = [numbers(location, "ReferenceCoordinates") for location in locations]
    straight = all(text(location, "OphthalmicImageOrientation") in ("LINEAR", "") for location in locations)
    localizers = {text(location, "ReferencedSOPInstanceUID") for location in locations}
    if not straight or len(localizers) > 1 or any(len(coordinates) != 4 for coordinates in stated):
        return None
    starts, ends = np.reshape(stated, (-1, 2, 2))[..., ::-1].transpose(1, 0, 2)
    if not np.linalg.norm(ends - starts, axis=1).min() > 0:
        return None
    lengths_mm = spacings_mm * frames[0][0].Columns
    if not square:
        stretch = 1, height_of_pixel(frames, starts, ends, lengths_mm)
        starts, ends = starts * stretch, ends * stretch
    lengths = np.linalg.norm(ends - starts, axis=1)
    pixel_mm = np.median(lengths_mm / lengths)
    return np.stack([starts * pixel_mm, (ends - starts) * (spacings_mm / lengths)[:, None]], axis=1)


def height_of_pixel(frames: list[Frame], starts: Array, ends: Array, lengths_mm: Array) -> float:
    """Returns the height over width of a localizer's pixel that best fits the B-scans' lengths and distances."""
    spans, spans_mm = ends - starts, lengths_mm
    positions = [stated_position(*frame) for frame in frames]
    if all(len(position) == 3 for position in positions):
        apart_mm = np.linalg.norm(np.subtract(positions, positions[0]), axis=1)
        spans, spans_mm = np.vstack([spans, starts - starts[0]]), np.append(spans_mm, apart_mm)
    with np.errstate(all="ignore"):
        squares, squares_mm2 = np.square(spans), np.square(spans_mm)
    if not (np.isfinite(squares).all() and np.isfinite(squares_mm2).all()):
        return 1.0
    (width_mm2, height_mm2), _, rank, _ = np.linalg.lstsq(squares, squares_mm2, rcond=LEAST_SPREAD)
    if rank < 2 or min(width_mm2, height_mm2) <= 0:
        return 1.0
    height = float(np.sqrt(height_mm2 / width_mm2))
    is_placeholder = count_from_the_origin(frames) and not 1 / MOST_OBLONG < height < MOST_OBLONG
    return 1.0 if is_placeholder or abs(height - 1) < SQUARE_WITHIN else height


def in_patient(frames: list[Frame], spacings_mm: Array) -> Array | None:
    """The patient's x runs to their left, and z to their head. A-scans must run front to back."""
    positions, cosines = ([stated(*frame) for frame in frames] for stated in (stated_position, stated_orientation))
    spaces = {text(dataset, "FrameOfReferenceUID") for dataset, _ in frames}
    if len(spaces) > 1 or any(len(xyz) != 3 for xyz in positions) or any(len(axes) != 6 for axes in cosines):
        return None
    along, depth = np.reshape(cosines, (-1, 2, 3)).transpose(1, 0, 2)
    on_fundus = np.array([[1, 0], [0, 0], [0, -1]])
    if np.abs(depth[:, 1]).min() < 0.95 or not np.allclose(np.linalg.norm(along @ on_fundus, axis=1), 1, atol=0.02):
        return None
    return np.stack([np.array(positions) @ on_fundus, along @ on_fundus * spacings_mm[:, None]], axis=1)
