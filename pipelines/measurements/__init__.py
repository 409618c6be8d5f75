"""Counts, areas and distances. They come from the masks that are stored, so anyone can recompute them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pipelines.measurements.sphere import centre_pixel_mm, distances_mm, true_area_mm2
from pipelines.measurements.volume import Foci, Macula, count_foci, foci_in, gaps_in_the_grid, measure_macula
from pipelines.regions import Regions, centres, places_in
from pipelines.types import (
    HARD_EXUDATE,
    HYPERREFLECTIVE_FOCUS,
    RETINA,
    REVIEW_FROM,
    Array,
    Curved,
    Eye,
    Findings,
    Geometry,
    Landmarks,
    Lesions,
    Mask,
    Point,
    Proliferative,
    Scale,
    Structure,
)

QUADRANTS = ("superior_temporal", "superior_nasal", "inferior_temporal", "inferior_nasal")
ZONES = ("posterior_pole", "periphery")
POSTERIOR_POLE_MM = 10  # from the fovea, along the retina


@dataclass(frozen=True)
class Measurement:
    count: int
    area_px: int
    area_mm2: float | None
    score: float
    quadrants: dict[str, int] | None = None
    zones: dict[str, dict[str, int]] | None = None  # of a wide field, each by quadrant


@dataclass(frozen=True)
class WideField:
    gradable_area_px: int
    gradable_area_mm2: float | None
    scale_from: str
    centre_pixel_deg: float  # at the eye's centre; without stated geometry, the zones rest on it


@dataclass(frozen=True)
class Distance:
    disc_diameters: float | None
    mm: float | None


@dataclass(frozen=True)
class Retinopathy:
    """The score for moderate or worse diabetic retinopathy."""

    score: float
    threshold: float = REVIEW_FROM
    assumes: str = "diabetes"


@dataclass(frozen=True)
class Measurements:
    lesions: dict[Structure, Measurement]
    nearest_exudate: Distance | None = None
    retinopathy: Retinopathy | None = None
    not_measured: tuple[str, ...] = ()
    foci: Foci | None = None
    macula: Macula | None = None
    wide_field: WideField | None = None
    pdr: Proliferative | None = None


def measure_all(findings: Findings, geometry: Geometry, stated_eye: Eye | None = None) -> Measurements:
    if (scale := findings.scale) and scale.source != "geometry":  # the pixels contradict any that is stated
        geometry = None
    lesions = {lesion: measure(found, geometry) for lesion, found in findings.lesions.items()}
    if volume := findings.volume:
        foci = foci_in(findings.lesions[HYPERREFLECTIVE_FOCUS].mask)
        macula = measure_macula(volume.thickness, foci, stated_eye) if volume.thickness else None
        missing = gaps_in_the_grid(volume, macula, stated_eye)
        return Measurements(lesions, not_measured=missing, foci=count_foci(foci, volume), macula=macula)
    score = findings.retinopathy
    overall = Measurements(
        lesions,
        retinopathy=None if score is None else Retinopathy(round(score, 4), findings.retinopathy_threshold),
        wide_field=measure_field(findings.anatomy[RETINA], scale, geometry) if scale else None,
        pdr=findings.pdr,
    )
    if not (lesions and (landmarks := findings.landmarks)):
        return overall
    not_measured = []
    # Nasal is the disc's side wherever it shows, so that a wrong header cannot swap the quadrants.
    if landmarks.fovea and (eye := landmarks.apparent_eye() or stated_eye):
        for lesion, found in findings.lesions.items():
            places, shape = centres(found.mask[0]), found.mask.shape[1:]
            zones = by_zone(places, landmarks.fovea, eye, scale, shape) if scale else None
            lesions[lesion] = replace(lesions[lesion], quadrants=by_quadrant(places, landmarks.fovea, eye), zones=zones)
    else:
        not_measured.append("quadrants and zones" if scale else "quadrants")
    nearest = None
    if (exudates := findings.lesions.get(HARD_EXUDATE)) and exudates.mask.any():
        nearest = distance_to_fovea(exudates.mask[0], landmarks, geometry)
        not_measured += [] if nearest else ["the exudates' distance to the fovea"]
    return replace(overall, nearest_exudate=nearest, not_measured=tuple(not_measured))


def measure_field(field: Mask, scale: Scale, geometry: Geometry) -> WideField:
    area = area_mm2(field, geometry)
    radians = centre_pixel_mm(scale.projection, field.shape[1:]) / (scale.projection.axial_length_mm / 2)
    rounded = None if area is None else round(area, 1)
    return WideField(int(np.count_nonzero(field)), rounded, scale.source, round(math.degrees(radians), 8))


def measure(lesions: Lesions, geometry: Geometry) -> Measurement:
    area = area_mm2(lesions.mask, geometry)
    return Measurement(
        count=sum(Regions(frame).count for frame in lesions.mask if frame.any()),
        area_px=int(np.count_nonzero(lesions.mask)),
        area_mm2=None if area is None else round(area, 6),
        score=round(lesions.score, 4),
    )


def by_zone(places: Array, fovea: Point, eye: Eye, scale: Scale, shape: tuple[int, ...]) -> dict[str, dict[str, int]]:
    # A projection that is only assumed is centred on the fovea, which a crop or a margin does not move.
    x, y = (0, 0) if scale.source == "geometry" else ((shape[1] - 1) / 2 - fovea.x, (shape[0] - 1) / 2 - fovea.y)
    in_pole = (
        distances_mm(scale.projection, shape, (fovea.x + x, fovea.y + y), np.add(places, (x, y))) <= POSTERIOR_POLE_MM
    )
    return {zone: by_quadrant(places[own], fovea, eye) for zone, own in zip(ZONES, (in_pole, ~in_pole), strict=True)}


def by_quadrant(places: Array, fovea: Point, eye: Eye) -> dict[str, int]:
    """Each lesion counts by its centre."""
    x, y = (places - (fovea.x, fovea.y)).T
    return dict(zip(QUADRANTS, np.bincount(2 * (y > 0) + eye.is_nasal(x), minlength=4).tolist(), strict=True))


def distance_to_fovea(mask: Mask, landmarks: Landmarks, geometry: Geometry) -> Distance | None:
    """From the nearest pixel of the mask."""
    if not (fovea := landmarks.fovea):
        return None
    places = places_in(mask)
    steps_px, diameter_px = places - (fovea.x, fovea.y), landmarks.disc_diameter_px
    if isinstance(geometry, Curved):
        mm = np.fmin.reduce(distances_mm(geometry, mask.shape, (fovea.x, fovea.y), places))
    else:
        mm = np.hypot(*(steps_px * geometry[0][::-1]).T).min() if geometry else np.nan
    diameters = np.hypot(*steps_px.T).min() / diameter_px if diameter_px else np.nan
    distance = Distance(*(None if np.isnan(own) else round(float(own), 2) for own in (diameters, mm)))
    return None if distance == Distance(None, None) else distance


def area_mm2(mask: Mask, geometry: Geometry) -> float | None:
    if geometry is None:
        return None
    if isinstance(geometry, Curved):
        return true_area_mm2(mask[0], geometry)
    return float(sum(np.count_nonzero(frame) * s.row_mm * s.column_mm for frame, s in zip(mask, geometry, strict=True)))
