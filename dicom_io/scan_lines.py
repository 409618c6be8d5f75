"""Where on the fundus each B-scan of a macular volume lies."""

from collections.abc import Sequence

import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes as standard

from dicom_io import codes
from dicom_io.geometry import stated_orientation, stated_position, stated_spacing
from dicom_io.header import codes_in, frame_count, functional_group, numbers, text, words
from dicom_io.recognise import DESCRIPTIONS
from pipelines.types import Array, Line

DISC_WORDS = {"DISC", "DISK", "ONH", "RNFL", "OPTICNERVE", "PAPILLA", "PERIPAPILLARY"}
MACULA_WORDS = {"MACULA", "MACULAR", "FOVEA", "WIDE", "POSTERIORPOLE"}
OTHER_PATTERN_WORDS = {"RADIAL", "STAR", "CIRCLE", "CIRCULAR"}
OTHER_PATTERNS = [
    code for code in standard.CID4272.concepts.values() if code.meaning.startswith(("Radial", "Circle", "Concentric"))
]

Frame = tuple[Dataset, int]


def scan_lines(datasets: Sequence[Dataset]) -> tuple[Line, ...]:
    """Empty where a frame's place is not stated, or the header says that this is no macular raster."""
    frames = [(dataset, frame) for dataset in datasets for frame in range(frame_count(dataset))]
    spacings = [spacing.column_mm for frame in frames if (spacing := stated_spacing(*frame))]
    if len(spacings) < len(frames) or is_other_scan(datasets[0]):
        return ()
    # The localizer comes first: devices draw on it, whereas a position in the patient may be a placeholder.
    for place in (on_localizer, in_patient):
        if (lines := place(frames, np.array(spacings))) is not None and np.isfinite(lines).all():
            return tuple(Line(tuple(start), tuple(step)) for start, step in lines.tolist())
    return ()


def is_other_scan(header: Dataset) -> bool:
    described = words(header, *DESCRIPTIONS)
    holders = header, functional_group(header, 0, "FrameAnatomySequence")
    keywords = "AnatomicRegionSequence", "PrimaryAnatomicStructureSequence"
    regions = [code for holder in holders for keyword in keywords for code in codes_in(holder, keyword)]
    of_disc = codes.DISC in regions or bool(described & DISC_WORDS)
    other_pattern = any(code in OTHER_PATTERNS for code in codes_in(header, "ScanPatternTypeCodeSequence"))
    return other_pattern or bool(described & OTHER_PATTERN_WORDS) or (of_disc and not described & MACULA_WORDS)


def on_localizer(frames: list[Frame], spacings_mm: Array) -> Array | None:
    """Reference Coordinates are the row and column of each end. The B-scans' length gives the localizer's scale."""
    locations = [functional_group(*frame, "OphthalmicFrameLocationSequence") for frame in frames]
    stated = [numbers(location, "ReferenceCoordinates") for location in locations]
    straight = all(text(location, "OphthalmicImageOrientation") in ("LINEAR", "") for location in locations)
    localizers = {text(location, "ReferencedSOPInstanceUID") for location in locations}
    if not straight or len(localizers) > 1 or any(len(own) != 4 for own in stated):
        return None
    starts, ends = np.reshape(stated, (-1, 2, 2))[..., ::-1].transpose(1, 0, 2)
    lengths = np.linalg.norm(ends - starts, axis=1)
    if not lengths.min() > 0:
        return None
    pixel_mm = np.median(spacings_mm * frames[0][0].Columns / lengths)
    return np.stack([starts * pixel_mm, (ends - starts) * (spacings_mm / lengths)[:, None]], axis=1)


def in_patient(frames: list[Frame], spacings_mm: Array) -> Array | None:
    """The patient's x runs to their left, and z to their head. A-scans must run front to back."""
    positions, cosines = ([stated(*frame) for frame in frames] for stated in (stated_position, stated_orientation))
    spaces = {text(dataset, "FrameOfReferenceUID") for dataset, _ in frames}
    if len(spaces) > 1 or any(len(own) != 3 for own in positions) or any(len(own) != 6 for own in cosines):
        return None
    along, depth = np.reshape(cosines, (-1, 2, 3)).transpose(1, 0, 2)
    on_fundus = np.array([[1, 0], [0, 0], [0, -1]])
    if np.abs(depth[:, 1]).min() < 0.95 or not np.allclose(np.linalg.norm(along @ on_fundus, axis=1), 1, atol=0.02):
        return None
    return np.stack([np.array(positions) @ on_fundus, along @ on_fundus * spacings_mm[:, None]], axis=1)
