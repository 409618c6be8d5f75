"""The geometry that a file states, where it is plausible."""

import math
from collections.abc import Sequence

import numpy as np
from pydicom import Dataset
from scipy.spatial import QhullError

from dicom_io.header import Frame, frames_in, functional_group, items_in, number, numbers, text, value_of, words
from dicom_io.read.recognise import STEREOGRAPHIC, field_of_view_deg, is_photograph_as_tomography
from pipelines.imaging.geometry import FIELDS_DEG, Geometry, Spacing, Stereographic, Surface
from pipelines.imaging.sphere import cell_areas_mm2, centre_pixel_mm, surface_through
from pipelines.model.scan import Kind

PHOTOGRAPH_SIZE_MM = (4, 35)
MM_PER_DEG = (0.2, 0.55)  # An average eye has 0.29, and the image may be wider than its field.
B_SCAN_DEPTH_MM = (0.5, 14)
B_SCAN_WIDTH_MM = (0.9, 30)
MOST_DEPTH_TO_WIDTH = 2  # The densest scans reach 1.4, so more than this means that the two figures are swapped.
AXIAL_LENGTH_MM = (14, 40)
FEWEST_MAP_POINTS = 36
PROJECTED_SIZE_MM = (3, 140)  # This is the image's longer side, at its centre's scale.
MOST_MAGNIFICATION = 30  # This compares areas in any two parts of a map. The corners of 200 degrees have 15.


def within(value: float, limits: tuple[float, float]) -> bool:
    return limits[0] <= value <= limits[1]


def stated_spacing(dataset: Dataset, frame: int) -> Spacing | None:
    values = numbers(functional_group(dataset, frame, "PixelMeasuresSequence"), "PixelSpacing")
    return Spacing(*values) if len(values) == 2 and all(value > 0 for value in values) else None


def stated_orientation(dataset: Dataset, frame: int) -> list[float]:
    return numbers(functional_group(dataset, frame, "PlaneOrientationSequence"), "ImageOrientationPatient")


def stated_position(dataset: Dataset, frame: int) -> list[float]:
    return numbers(functional_group(dataset, frame, "PlanePositionSequence"), "ImagePositionPatient")


def geometry_of(kind: Kind, datasets: Sequence[Dataset], as_labelled: bool = False) -> Geometry:
    first = datasets[0]
    if kind is Kind.UWF:  # A constant spacing would overstate the periphery up to threefold.
        return stereographic(first) if text(first, "SOPClassUID") == STEREOGRAPHIC else surface(first)
    frames = frames_in(datasets)
    stated = [stated_spacing(*frame) for frame in frames]
    plausible = tuple(spacing for spacing in stated if spacing and is_plausible(kind, spacing, first))
    if len(plausible) < len(stated):
        return None
    is_invented = is_placeholder(plausible[0], frames) if kind is Kind.OCT else is_nominal(plausible[0], first)
    return None if is_invented and not as_labelled else plausible


def count_from_the_origin(frames: Sequence[Frame]) -> bool:
    """Tells whether the positions step along one axis from zero, as a writer's do when it knows none."""
    positions = [stated_position(*frame) for frame in frames]
    return all(len(position) == 3 for position in positions) and np.any(positions, axis=0).sum() <= 1


def has_invented_positions(frames: Sequence[Frame]) -> bool:
    """The standard demands positions, so a converter makes them up. It takes two of three signs to show that."""
    header = frames[0][0]
    signs = not text(header, "FrameOfReferenceUID"), is_secondary(header), count_from_the_origin(frames)
    return bool(stated_position(*frames[0])) and sum(signs) >= 2


def is_secondary(header: Dataset) -> bool:
    return "SECONDARY" in words(header, "ImageType")


def is_round(spacing: Spacing, unit_mm: float) -> bool:
    return all(math.isclose(mm / unit_mm, round(mm / unit_mm), rel_tol=1e-6) for mm in spacing)


def is_placeholder(spacing: Spacing, frames: Sequence[Frame]) -> bool:
    """A scanner samples depth more finely than width, and not at whole micrometres both ways.

    A device may resample or round, so its spacing is doubted only with both faults, and a converter's with either.
    """
    if spacing.row_mm > MOST_DEPTH_TO_WIDTH * spacing.column_mm:
        return True
    is_converted = has_invented_positions(frames) or is_secondary(frames[0][0])
    faults = spacing.row_mm >= spacing.column_mm, is_round(spacing, 0.001)
    return any(faults) if is_converted else all(faults)


def is_nominal(spacing: Spacing, photograph: Dataset) -> bool:
    """Tells whether a converter gave a photograph a round spacing that no stated field of view bears out."""
    is_converted = is_secondary(photograph) or is_photograph_as_tomography(photograph)
    return is_converted and is_round(spacing, 0.005) and not field_of_view_deg(photograph)


def is_plausible(kind: Kind, spacing: Spacing, header: Dataset) -> bool:
    height, width = header.Rows * spacing.row_mm, header.Columns * spacing.column_mm
    if kind is Kind.OCT:
        return within(height, B_SCAN_DEPTH_MM) and within(width, B_SCAN_WIDTH_MM)
    degrees = field_of_view_deg(header)
    if degrees and not within(max(height, width) / degrees, MM_PER_DEG):
        return False
    return within(max(height, width), PHOTOGRAPH_SIZE_MM) and math.isclose(*spacing, rel_tol=0.1)


def stereographic(dataset: Dataset) -> Stereographic | None:
    projection = Stereographic(
        number(dataset, "OphthalmicAxialLength"),
        number(dataset, "XCoordinatesCenterPixelViewAngle"),
        number(dataset, "YCoordinatesCenterPixelViewAngle"),
    )
    side_px = max(dataset.Rows, dataset.Columns)
    span_deg = 4 * math.degrees(math.atan(math.radians(projection.x_angle_deg) * side_px / 4))
    square = math.isclose(projection.x_angle_deg, projection.y_angle_deg, rel_tol=0.25)
    plausible = square and within(projection.axial_length_mm, AXIAL_LENGTH_MM) and within(span_deg, FIELDS_DEG)
    return projection if plausible else None


def surface(dataset: Dataset) -> Surface | None:
    """Fits a surface to the map of a 3D-coordinates instance, which has column, row, x, y and z for each point."""
    maps = items_in(dataset, "TwoDimensionalToThreeDimensionalMapSequence") or [Dataset()]
    stored = value_of(maps[0], "TwoDimensionalToThreeDimensionalMapData")
    length_mm = number(dataset, "OphthalmicAxialLength")
    if not (isinstance(stored, bytes) and within(length_mm, AXIAL_LENGTH_MM)):
        return None
    shape, order = (dataset.Rows, dataset.Columns), ">" if dataset.original_encoding[1] is False else "<"
    try:
        tuples = np.frombuffer(stored, f"{order}f4").reshape(-1, 5).astype(float)
        places, points = np.hsplit(tuples[np.isfinite(tuples).all(axis=1)], [2])
        if len(places) < FEWEST_MAP_POINTS or places.min() < -1 or (places > np.add(shape[::-1], 1)).any():
            return None  # The image was cropped or reduced after it was mapped.
        fitted = surface_through(places, points, shape, length_mm)
    except (ValueError, QhullError):  # The data is cut short, or its points lie on one line.
        return None
    cells = cell_areas_mm2(fitted.points_mm)
    plausible = (
        within(centre_pixel_mm(fitted, shape) * max(shape), PROJECTED_SIZE_MM)
        and np.ptp(points, axis=0).max() <= 1.25 * length_mm
        and np.nanmax(cells) <= MOST_MAGNIFICATION * np.nanpercentile(cells, 10)
    )
    return fitted if plausible else None
