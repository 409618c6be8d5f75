"""Each number of a report, with its name and unit. The writer and `verify` share these."""

from pydicom.sr.coding import Code

from dicom_io import codes
from pipelines.measurements import Measurements, WideField
from pipelines.types import HARD_EXUDATE, Geometry, Landmarks, Stereographic, Structure, Surface

Value = tuple[Code, float | None, Code]  # None is left out
FIELD, QUALITY, LANDMARKS, PROVENANCE = "Gradable retina", "Image quality", "Landmarks", "Provenance"  # groups
MACULA = "Macular thickness"  # This is a group too.
THICKENED_FROM = "thickened from um"  # This is a parameter of the algorithm.


def lesion_values(lesion: Structure, measurements: Measurements) -> list[Value]:
    measurement = measurements.lesions[lesion]
    quadrants = measurement.quadrants or {}
    values: list[Value] = [
        (codes.COUNT, measurement.count, codes.LESIONS),
        (codes.AREA, measurement.area_mm2, codes.SQUARE_MM),
        (codes.AREA, measurement.area_px, codes.PIXELS),
        (codes.SCORE, measurement.score, codes.OUT_OF_ONE),
        *((codes.IN_QUADRANT[quadrant], count, codes.LESIONS) for quadrant, count in quadrants.items()),
    ]
    if zones := measurement.zones:
        values += [(code, zones[zone][quadrant], codes.LESIONS) for (zone, quadrant), code in codes.IN_ZONE.items()]
    if lesion is HARD_EXUDATE and (nearest := measurements.nearest_exudate):
        values += [
            (codes.TO_FOVEA, nearest.disc_diameters, codes.DISC_DIAMETERS),
            (codes.TO_FOVEA, nearest.mm, codes.MM),
        ]
    if foci := measurements.foci:
        values += [
            (codes.PER_B_SCAN, foci.per_b_scan, codes.LESIONS),
            (codes.IN_INNER_RETINA, foci.inner_retina, codes.LESIONS),
            (codes.IN_OUTER_RETINA, foci.outer_retina, codes.LESIONS),
        ]
    if macula := measurements.macula:
        values += [(codes.IN_SECTOR[name], sector.foci, codes.LESIONS) for name, sector in macula.sectors.items()]
    return values


def field_values(field: WideField) -> list[Value]:
    return [
        (codes.GRADABLE_AREA, field.gradable_area_mm2, codes.SQUARE_MM),
        (codes.GRADABLE_AREA, field.gradable_area_px, codes.PIXELS),
    ]


def landmark_values(landmarks: Landmarks | None) -> list[Value]:
    if not landmarks:
        return []
    places = (codes.FOVEA_PLACE, landmarks.fovea), (codes.DISC_PLACE, landmarks.disc)
    stated = [own for names, point in places if point for own in zip(names, (point.x, point.y), strict=True)]
    stated += [(codes.DISC_DIAMETER, landmarks.disc_diameter_px)] if landmarks.disc_diameter_px else []
    return [(name, float(value), codes.PIXELS) for name, value in stated]


def geometry_values(geometry: Geometry) -> list[Value]:
    """A 3D map, or a spacing for each frame, stays in the image."""
    if isinstance(geometry, Stereographic):
        return list(zip(codes.PROJECTION, map(float, geometry), (codes.MM, codes.DEGREES, codes.DEGREES), strict=True))
    if geometry is None or isinstance(geometry, Surface) or len(set(geometry)) > 1:
        return []
    return [(name, float(value), codes.MM) for name, value in zip(codes.SPACINGS, geometry[0], strict=True)]
