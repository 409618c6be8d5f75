"""Foci by B-scan and by depth, and thickness and foci in the sectors of the ETDRS grid."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import centres
from pipelines.model.scan import Eye
from pipelines.model.structures import Landmarks, Point

RADII_MM = (0.5, 1.5, 3.0)
CENTRAL, SIDES = "central", ("superior", "nasal", "inferior", "temporal")
SECTORS = (CENTRAL, *(f"{ring}_{side}" for ring in ("inner", "outer") for side in SIDES))
LEAST_COVERED = 0.95  # This is a share of a sector's area.
# A raster that does not show the macula lists one of these as not assessed.
OFF_THE_MACULA = DISC_SCAN, NO_FOVEA = (
    "macular thickness (a scan of the optic disc)",
    "macular thickness (no fovea was found: a scan of the disc or the periphery)",
)
MAP_PIXEL_MM = 0.025


@dataclass(frozen=True)
class ThicknessMap:
    """A raster on the fundus, with the axes of a `Line`. Places are from the centre of the map's top left pixel."""

    um: Array  # NaN where the scan does not show it
    places_mm: Array  # B-scans, columns, x and y; NaN for a take that is not counted
    fovea_mm: Array | None  # None in a scan of the disc or the periphery
    fovea_is_clear: bool
    disc_mm: Array | None

    def apparent_eye(self) -> Eye | None:
        if self.fovea_mm is None or self.disc_mm is None:
            return None
        return Landmarks(Point(*self.fovea_mm), Point(*self.disc_mm), None).apparent_eye()


@dataclass(frozen=True)
class Foci:
    by_b_scan: list[int | None]  # None for one that was left out
    per_b_scan: float
    inner_retina: int
    outer_retina: int

    @classmethod
    def of(cls, by_b_scan: list[int | None], inner_retina: int) -> "Foci":
        read = [count for count in by_b_scan if count is not None]
        return cls(by_b_scan, round(sum(read) / len(read), 2), inner_retina, sum(read) - inner_retina)


@dataclass(frozen=True)
class Fovea:
    b_scan: int  # This is the nearest B-scan. It counts from 1.
    column: int  # It counts from 0.
    uncertain: bool


@dataclass(frozen=True)
class Sector:
    thickness_um: float
    foci: int


@dataclass(frozen=True)
class Macula:
    fovea: Fovea
    central_subfield_thickness_um: float | None
    sectors: dict[str, Sector]  # Only those that the scan covers are listed.


def foci_in(mask: Mask) -> Array:
    """Gives the B-scan, row and column of each focus's centre."""
    found = [(index, round(y), round(x)) for index, frame in enumerate(mask) if frame.any() for x, y in centres(frame)]
    return np.array(found, int).reshape(-1, 3)


def count_foci(foci: Array, outer_retina: Array, left_out: Collection[int]) -> Foci:
    """`outer_retina` gives the row at which that starts, by B-scan and column."""
    b_scans, rows, columns = foci.T
    counts = np.bincount(b_scans, minlength=len(outer_retina)).tolist()
    outer = int(np.sum(rows + 0.5 > outer_retina[b_scans, columns]))
    return Foci.of([None if index in left_out else count for index, count in enumerate(counts)], len(foci) - outer)


def sector_numbers(from_fovea_mm: Array, eye: Eye) -> Array:
    """Gives each place's index in `SECTORS`, or -1 outside the grid."""
    x, y = np.moveaxis(from_fovea_mm, -1, 0)
    ring = np.searchsorted(RADII_MM, np.hypot(x, y))
    side = np.where(np.abs(y) > np.abs(x), np.where(y < 0, 0, 2), np.where(eye.is_nasal(x), 1, 3))
    return np.select([ring == 0, ring < len(RADII_MM)], [0, 4 * ring - 3 + side], -1)


def measure_macula(thickness: ThicknessMap, foci: Array, eye: Eye | None) -> Macula | None:
    if thickness.fovea_mm is None:
        return None
    margin = round(RADII_MM[-1] / MAP_PIXEL_MM) + 1  # The map must hold the whole grid even where it is not covered.
    padded = np.pad(thickness.um, margin, constant_values=np.nan)
    pixels_mm = (np.moveaxis(np.indices(padded.shape)[::-1], 0, -1) - margin) * MAP_PIXEL_MM
    of_pixels, of_foci = (
        sector_numbers(places - thickness.fovea_mm, eye or Eye.RIGHT)
        for places in (pixels_mm, thickness.places_mm[foci[:, 0], foci[:, 2]])
    )
    sectors = {}
    for number, name in enumerate(SECTORS):
        values = padded[of_pixels == number]
        if np.isfinite(values).mean() >= LEAST_COVERED and (eye or not name.endswith(("nasal", "temporal"))):
            sectors[name] = Sector(round(float(np.nanmean(values)), 1), int(np.sum(of_foci == number)))
    distances = np.linalg.norm(thickness.places_mm - thickness.fovea_mm, axis=-1)
    b_scan, column = divmod(int(np.nanargmin(distances)), distances.shape[1])
    central = sectors[CENTRAL].thickness_um if CENTRAL in sectors else None
    return Macula(Fovea(b_scan + 1, column, not thickness.fovea_is_clear), central, sectors)


def gaps_in_the_grid(thickness: ThicknessMap | None, macula: Macula | None, eye: Eye | None) -> tuple[str, ...]:
    if thickness is None:
        return ("macular thickness (no close-spaced macular raster with stated positions)",)
    if macula is None:
        return (NO_FOVEA if thickness.disc_mm is None else DISC_SCAN,)
    missing = "; ".join(name.replace("_", " ") for name in SECTORS if name not in macula.sectors)
    return (f"sectors not covered{'' if eye else ', or that need the eye stated'} ({missing})",) if missing else ()
