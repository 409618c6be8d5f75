"""Counts, areas and distances. They come from the masks that are stored, so anyone can recompute them."""

from dataclasses import dataclass, replace

import numpy as np

from pipelines.measurements.volume import Foci, Macula, count_foci, foci_in, gaps_in_the_grid, measure_macula
from pipelines.regions import centres, label
from pipelines.types import (
    HARD_EXUDATE,
    HYPERREFLECTIVE_FOCUS,
    Array,
    Eye,
    Findings,
    Geometry,
    Landmarks,
    Lesions,
    Mask,
    Point,
    Stereographic,
    Structure,
)

QUADRANTS = ("superior_temporal", "superior_nasal", "inferior_temporal", "inferior_nasal")


@dataclass(frozen=True)
class Measurement:
    count: int
    area_px: int
    area_mm2: float | None
    score: float
    quadrants: dict[str, int] | None = None


@dataclass(frozen=True)
class Distance:
    disc_diameters: float | None
    mm: float | None


@dataclass(frozen=True)
class Retinopathy:
    """The score for moderate or worse diabetic retinopathy."""

    score: float
    threshold: float = 0.5
    assumes: str = "diabetes"


@dataclass(frozen=True)
class Measurements:
    lesions: dict[Structure, Measurement]
    nearest_exudate: Distance | None = None
    retinopathy: Retinopathy | None = None
    not_measured: tuple[str, ...] = ()
    foci: Foci | None = None
    macula: Macula | None = None


def measure_all(findings: Findings, geometry: Geometry, stated_eye: Eye | None = None) -> Measurements:
    lesions = {lesion: measure(found, geometry) for lesion, found in findings.lesions.items()}
    if volume := findings.volume:
        foci = foci_in(findings.lesions[HYPERREFLECTIVE_FOCUS].mask)
        macula = measure_macula(volume.thickness, foci, stated_eye) if volume.thickness else None
        missing = gaps_in_the_grid(volume, macula, stated_eye)
        return Measurements(lesions, not_measured=missing, foci=count_foci(foci, volume), macula=macula)
    retinopathy = None if findings.retinopathy is None else Retinopathy(round(findings.retinopathy, 4))
    if not (landmarks := findings.landmarks):
        return Measurements(lesions, retinopathy=retinopathy)
    not_measured = []
    # Nasal is the disc's side wherever it shows, so that a wrong header cannot swap the quadrants.
    if landmarks.fovea and (eye := landmarks.apparent_eye() or stated_eye):
        for lesion, found in findings.lesions.items():
            lesions[lesion] = replace(lesions[lesion], quadrants=by_quadrant(found.mask[0], landmarks.fovea, eye))
    else:
        not_measured.append("quadrants")
    exudates = findings.lesions[HARD_EXUDATE].mask[0]
    if not (nearest := distance_to_fovea(exudates, landmarks, geometry)) and exudates.any():
        not_measured.append("the exudates' distance to the fovea")
    return Measurements(lesions, nearest, retinopathy, tuple(not_measured))


def measure(lesions: Lesions, geometry: Geometry) -> Measurement:
    area = area_mm2(lesions.mask, geometry)
    return Measurement(
        count=sum(label(frame)[0] for frame in lesions.mask if frame.any()),
        area_px=int(np.count_nonzero(lesions.mask)),
        area_mm2=None if area is None else round(area, 6),
        score=round(lesions.score, 4),
    )


def by_quadrant(mask: Mask, fovea: Point, eye: Eye) -> dict[str, int]:
    """Each lesion counts by its centre."""
    x, y = (centres(mask) - (fovea.x, fovea.y)).T
    return dict(zip(QUADRANTS, np.bincount(2 * (y > 0) + eye.is_nasal(x), minlength=4).tolist(), strict=True))


def distance_to_fovea(mask: Mask, landmarks: Landmarks, geometry: Geometry) -> Distance | None:
    """From the nearest pixel of the mask."""
    spacing = None if geometry is None or isinstance(geometry, Stereographic) else geometry[0]
    if not (landmarks.fovea and mask.any() and (spacing or landmarks.disc_diameter_px)):
        return None
    steps_px = np.argwhere(mask) - (landmarks.fovea.y, landmarks.fovea.x)

    def nearest(unit: float | tuple[float, float]) -> float:
        return round(float(np.hypot(*(steps_px * unit).T).min()), 2)

    return Distance(
        nearest(1 / landmarks.disc_diameter_px) if landmarks.disc_diameter_px else None,
        nearest(spacing) if spacing else None,
    )


def area_mm2(mask: Mask, geometry: Geometry) -> float | None:
    if geometry is None:
        return None
    if isinstance(geometry, Stereographic):
        return float(pixel_areas_on_sphere_mm2(mask[0], geometry).sum())
    return float(sum(np.count_nonzero(frame) * s.row_mm * s.column_mm for frame, s in zip(mask, geometry, strict=True)))


def pixel_areas_on_sphere_mm2(mask: Mask, projection: Stereographic) -> Array:
    """The projection magnifies lengths by 1 + rho^2 / 4, where rho is the distance from its centre in radii."""
    rows, columns = np.nonzero(mask)
    x_angle, y_angle = np.radians([projection.x_angle_deg, projection.y_angle_deg])
    x, y = (columns + 0.5 - mask.shape[1] / 2) * x_angle, (rows + 0.5 - mask.shape[0] / 2) * y_angle
    return np.asarray((projection.axial_length_mm / 2) ** 2 * x_angle * y_angle / (1 + (x**2 + y**2) / 4) ** 2)
