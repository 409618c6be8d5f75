"""Counts and areas. They come from the masks that are stored, so anyone can recompute them."""

from dataclasses import dataclass

import numpy as np

from pipelines.regions import label
from pipelines.types import Array, Geometry, Lesions, Mask, Stereographic


@dataclass(frozen=True)
class Measurement:
    count: int
    area_px: int
    area_mm2: float | None
    score: float


def measure(lesions: Lesions, geometry: Geometry) -> Measurement:
    area = area_mm2(lesions.mask, geometry)
    return Measurement(
        count=sum(label(frame)[0] for frame in lesions.mask if frame.any()),
        area_px=int(np.count_nonzero(lesions.mask)),
        area_mm2=None if area is None else round(area, 6),
        score=round(lesions.score, 4),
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
