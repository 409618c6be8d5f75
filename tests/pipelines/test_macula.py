"""The grid, from a phantom's true thickness: no network is involved."""

import numpy as np
import pytest

from pipelines.imaging.geometry import Line
from pipelines.lab.data.phantom import CHOROID, OUTER_NUCLEAR, Phantom, raster
from pipelines.lab.evaluation.oct.geometry import true_sectors_um
from pipelines.model.scan import Eye
from pipelines.oct.grid import SECTORS, measure_macula
from pipelines.oct.macula import thickness_map
from pipelines.oct.raster import Raster

NO_FOCI = np.zeros((0, 3), int)


def places(lines):
    return np.moveaxis([line.start_mm + np.arange(512)[:, None] * line.step_mm for line in lines], -1, 0)


def mapped(phantom, lines, left_out=(), disc=None, aimed_elsewhere=False):
    x, y = places(lines)
    surfaces = 1000 * phantom.surfaces_mm(x, y)
    surfaces[:, list(left_out)] = np.nan
    in_disc = np.hypot(x - disc[0], y - disc[1]) < 0.9 if disc else np.zeros(x.shape, bool)
    whole, inner = surfaces[[CHOROID, OUTER_NUCLEAR]] - surfaces[0]
    return thickness_map(Raster.of(lines, 512), whole, inner, in_disc, aimed_elsewhere)


@pytest.mark.parametrize("eye", Eye)
@pytest.mark.parametrize(("angle_deg", "upward"), [(0, False), (0, True), (180, False), (90, False), (25, True)])
def test_sectors_hold_their_true_thickness_and_foci(eye, angle_deg, upward):
    phantom, lines = Phantom((0.1, -0.11), 0.85, 0.2, (1.6, -0.9)), raster(27, angle_deg, upward)
    x, y = places(lines)
    b_scan, column = np.unravel_index(np.hypot(x - 2.2, y).argmin(), x.shape)  # toward the patient's left
    macula = measure_macula(mapped(phantom, lines), np.array([[b_scan, 0, column]]), eye)
    measured = {name: sector.thickness_um for name, sector in macula.sectors.items()}
    assert measured == pytest.approx(true_sectors_um(phantom, eye), rel=0.003)
    side = "outer_nasal" if eye is Eye.RIGHT else "outer_temporal"
    assert {name: sector.foci for name, sector in macula.sectors.items() if sector.foci} == {side: 1}
    fovea = macula.fovea.b_scan - 1, macula.fovea.column
    assert (x[fovea], y[fovea]) == pytest.approx(phantom.fovea, abs=0.14)
    assert not macula.fovea.uncertain


@pytest.mark.parametrize(
    ("phantom", "b_scans", "left_out", "eye", "missing"),
    [
        (Phantom(), 19, [], Eye.RIGHT, {"outer_superior", "outer_inferior"}),
        (Phantom(), 5, [], Eye.RIGHT, set(SECTORS[1:])),
        (Phantom((0.7, 0)), 27, [], Eye.RIGHT, {"outer_nasal"}),
        (Phantom(), 27, [3], Eye.RIGHT, set()),
        (Phantom(), 27, [2, 3], Eye.RIGHT, {"outer_superior"}),
        (Phantom(), 27, [], None, {name for name in SECTORS if name.endswith(("nasal", "temporal"))}),
    ],
    ids=["low raster", "five lines", "off centre", "one blink", "a long blink", "no eye"],
)
def test_a_sector_that_is_not_covered_is_left_out(phantom, b_scans, left_out, eye, missing):
    macula = measure_macula(mapped(phantom, raster(b_scans), left_out), NO_FOCI, eye)
    assert set(SECTORS) - macula.sectors.keys() == missing


@pytest.mark.parametrize(
    ("phantom", "left_out"),
    [
        (Phantom(pit=0, swelling_mm=0.3), []),
        (Phantom(pit=0, swelling_mm=0.04), []),
        (Phantom(pit=0.25), []),
        (Phantom(), [9]),
        (Phantom((1.8, 0), 0.4, 0.2), []),
    ],
    ids=["no pit", "slight swelling", "a shallow pit", "a blink on it", "thinning beside central oedema"],
)
def test_an_uncertain_fovea_is_flagged_and_taken_at_the_centre(phantom, left_out):
    fovea = measure_macula(mapped(phantom, raster(19), left_out), NO_FOCI, Eye.LEFT).fovea
    assert (fovea.uncertain, fovea.b_scan, fovea.column) == (True, 10, pytest.approx(256, abs=3))


@pytest.mark.parametrize(
    ("phantom", "aimed_elsewhere"),
    [(Phantom((9, 0)), False), (Phantom((0, 2.3)), False), (Phantom(pit=0, swelling_mm=0.3), True)],
    ids=["the periphery", "a fovea beyond the edge", "a swelling that the header puts elsewhere"],
)
def test_a_raster_that_shows_no_macula_has_no_grid(phantom, aimed_elsewhere):
    assert measure_macula(mapped(phantom, raster(19), aimed_elsewhere=aimed_elsewhere), NO_FOCI, Eye.LEFT) is None


def test_only_a_pit_beside_a_disc_outweighs_a_name_that_puts_the_scan_elsewhere():
    assert mapped(Phantom(), raster(19), aimed_elsewhere=True).fovea_mm is None
    assert mapped(Phantom((1.5, 0)), raster(19), disc=(-2.6, 0), aimed_elsewhere=True).fovea_is_clear


def test_a_pit_far_from_the_centre_is_clear_only_where_the_disc_agrees():
    for disc, clear in ((None, False), ((-2.6, 0), True)):
        thickness = mapped(Phantom((1.5, 0)), raster(19), disc=disc)
        assert (thickness.fovea_is_clear, thickness.fovea_mm[0]) == (clear, pytest.approx(4.5, abs=0.05))


def test_the_disc_rules_out_a_grid_at_the_centre_and_tells_the_eye_from_the_side():
    assert measure_macula(mapped(Phantom(), raster(19), disc=(0.2, 0)), NO_FOCI, Eye.LEFT) is None
    assert mapped(Phantom((1.5, 0)), raster(19), disc=(-2.6, 0)).apparent_eye() is Eye.LEFT


@pytest.mark.parametrize(
    "lines",
    [
        [raster(1, angle)[0] for angle in range(0, 180, 30)],
        raster(5) * 2,
        raster(25)[::3],
        raster(2),
        [Line((0, 0), (0.01, 0))] * 9,
    ],
    ids=["radial", "repeated", "sparse", "two", "all in one place"],
)
def test_only_close_parallel_lines_are_a_raster(lines):
    assert Raster.of(lines, 512) is None
