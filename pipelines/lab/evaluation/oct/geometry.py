"""Thickness and sectors, against generated volumes of known shape."""

import itertools

import numpy as np

from pipelines.inference.models import Models
from pipelines.lab.data.phantom import SPACING, Phantom, raster
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.metrics import Rows
from pipelines.lab.evaluation.threads import each
from pipelines.model.scan import Eye, Kind, Scan
from pipelines.oct.grid import SECTORS
from pipelines.oct.pipeline import analyze
from pipelines.oct.retina import segment

B_SCANS = 27
# Each eye, with columns either way; and B-scans in both orders and upright.
SCANS = [*itertools.product(Eye, (0, 180), [False]), (Eye.RIGHT, 0, True), (Eye.LEFT, 90, False)]


def true_sectors_um(phantom: Phantom, eye: Eye) -> dict[str, float]:
    """Averages the true thickness by angle and radius, and with none of the code that is being measured."""
    nasal_deg = 0 if eye is Eye.RIGHT else 180
    middles_deg = {"nasal": nasal_deg, "temporal": nasal_deg + 180, "superior": -90, "inferior": 90}
    sectors = {"central": (0, 0.5, 0, 180)} | {
        f"{ring}_{side}": (*radii, middle, 45)
        for ring, radii in {"inner": (0.5, 1.5), "outer": (1.5, 3)}.items()
        for side, middle in middles_deg.items()
    }
    steps, means = (np.arange(60) + 0.5) / 60, {}
    for name, (near, far, middle_deg, half_deg) in sectors.items():
        radius, angle = np.meshgrid(near + steps * (far - near), np.radians(middle_deg + (2 * steps - 1) * half_deg))
        x, y = phantom.fovea[0] + radius * np.cos(angle), phantom.fovea[1] + radius * np.sin(angle)
        means[name] = 1000 * float(np.average(phantom.thickness_mm(x, y), weights=radius))
    return means


def worst_error(number: int, models: Models) -> float:
    """Gives the worst sector's error, as a share of its true thickness. A sector that is missing is wholly wrong."""
    rng, (eye, angle_deg, upward) = np.random.default_rng(number), SCANS[number]
    fovea, swelling = rng.uniform(-0.1, 0.1, 2), rng.uniform(1, 1.6, 2) * rng.choice((-1, 1), 2)
    phantom = Phantom(tuple(fovea), rng.uniform(0.7, 0.95), rng.uniform(0.08, 0.2), tuple(swelling))
    lines = raster(B_SCANS, angle_deg, upward)
    scan = Scan(Kind.OCT, phantom.b_scans(lines), (SPACING,) * B_SCANS, lines=lines, eye=eye)
    macula, truth = analyze(scan, models).macula, true_sectors_um(phantom, eye)
    sectors = macula.sectors if macula else {}
    return max(abs(sectors[name].thickness_um / truth[name] - 1) if name in sectors else 1 for name in SECTORS)


def error_in_thick_oedema(swelling_mm: float, models: Models) -> float:
    """Gives the error in the middle 1 mm of one B-scan, as a share of the true thickness."""
    phantom, x = Phantom(pit=0, swelling_mm=swelling_mm), np.arange(-42.5, 43) * SPACING.column_mm
    band = segment(phantom.b_scans(raster(1))[0], SPACING, models).band[:, 213:299]
    return float(abs(band.sum() * SPACING.row_mm / phantom.thickness_mm(x, 0 * x).sum() - 1))


def figures(models: Models) -> Rows:
    errors = each(lambda number: worst_error(number, models), range(len(SCANS)))
    yield "Generated volumes: error of the worst sector", metrics.mean((str(n), e) for n, e in enumerate(errors))
    yield "Generated volumes: all sectors within 2%", metrics.mean((str(n), e <= 0.02) for n, e in enumerate(errors))
    for um in (600, 750, 900):
        error = error_in_thick_oedema((um - 340) / 1000, models)
        yield f"Generated oedema of {um} um: error", metrics.mean([("generated", error)])
