import math
from dataclasses import replace

import numpy as np
import pytest

from pipelines.imaging.geometry import Scale, Spacing, Stereographic
from pipelines.model.findings import Measurement, Outlines, area_mm2
from pipelines.model.scan import Eye
from pipelines.model.structures import HARD_EXUDATE, RETINA, Landmarks, Lesions, Point
from pipelines.photograph.findings import Distance, PhotographFindings
from pipelines.uwf.findings import WideFindings


def test_regions_are_8_connected_and_summed_over_frames():
    mask = np.zeros((3, 8, 8), bool)
    mask[0, [1, 2], [1, 2]] = mask[0, 6, 6] = mask[1, 6, 6] = True
    found = Measurement.of(Lesions(mask, 0.5), None)
    assert (found.count, found.area_px, found.area_mm2) == (3, 4, None)


def test_each_frame_has_its_own_spacing():
    assert area_mm2(np.ones((2, 2, 5), bool), (Spacing(0.1, 0.2), Spacing(0.1, 0.4))) == pytest.approx(0.6)


@pytest.mark.parametrize(("eccentricity_deg", "radius_deg"), [(0, 10), (0, 80), (50, 8), (80, 8)])
def test_a_cap_has_its_true_area_wherever_it_lies(eccentricity_deg, radius_deg):
    rows, columns, x_angle, y_angle, radius_mm = 1500, 1800, 0.15, 0.16, 11.5
    y, x = np.indices((rows, columns)) + 0.5
    x, y = (x - columns / 2) * math.radians(x_angle), (y - rows / 2) * math.radians(y_angle)
    polar, azimuth = 2 * np.arctan(np.hypot(x, y) / 2), np.arctan2(y, x)
    middle = math.radians(eccentricity_deg)
    cosine = np.cos(polar) * math.cos(middle) + np.sin(polar) * math.sin(middle) * np.cos(azimuth)
    cap = cosine > math.cos(math.radians(radius_deg))
    exact = 2 * math.pi * radius_mm**2 * (1 - math.cos(math.radians(radius_deg)))
    assert area_mm2(cap[None], Stereographic(2 * radius_mm, x_angle, y_angle)) == pytest.approx(exact, rel=0.005)


def dots(*points):
    mask = np.zeros((1, 100, 200), bool)
    for x, y in points:
        mask[0, y : y + 2, x : x + 2] = True
    return Outlines({HARD_EXUDATE: Lesions(mask, 0.9)})


def measure(outlines, landmarks, **basis):
    return PhotographFindings.measure(replace(outlines, **basis), landmarks=landmarks)


@pytest.mark.parametrize(("disc_x", "counts"), [(170, [1, 2, 3, 0]), (30, [2, 1, 0, 3])])
def test_nasal_is_the_side_of_the_disc(disc_x, counts):
    outlines = dots((20, 10), (120, 10), (190, 40), (20, 60), (50, 70), (90, 90))
    landmarks = Landmarks(Point(100, 50), Point(disc_x, 45), 20)
    quadrants = measure(outlines, landmarks).lesions[HARD_EXUDATE.key].quadrants
    names = ["superior_temporal", "superior_nasal", "inferior_temporal", "inferior_nasal"]
    assert quadrants == dict(zip(names, counts, strict=True))


@pytest.mark.parametrize(
    ("landmarks", "geometry", "distance"),
    [
        (Landmarks(Point(100, 50), Point(170, 50), 20), (Spacing(0.01, 0.02),), Distance(2.5, 0.72)),
        (Landmarks(Point(100, 50), Point(170, 50), 20), None, Distance(2.5, None)),
        (Landmarks(Point(100, 50), None, None), (Spacing(0.01, 0.01),), Distance(None, 0.5)),
        (Landmarks(Point(100, 50), None, None), None, None),
        (Landmarks(None, Point(170, 50), 20), (Spacing(0.01, 0.01),), None),
    ],
)
def test_the_nearest_exudate_is_measured_only_in_known_units(landmarks, geometry, distance):
    measured = measure(dots((130, 90), (5, 5)), landmarks, geometry=geometry)
    assert measured.nearest_exudate == distance
    assert (measured.lesions[HARD_EXUDATE.key].quadrants is None) == (None in (landmarks.fovea, landmarks.disc))
    assert measure(dots(), landmarks, geometry=geometry).nearest_exudate is None
    assert ("the exudates' distance to the fovea" in measured.not_assessed) == (distance is None)


def test_the_stated_eye_sets_the_quadrants_only_where_no_disc_shows():
    def quadrant(disc, eye):
        counts = (
            measure(dots((20, 10)), Landmarks(Point(100, 50), disc, None), eye=eye).lesions[HARD_EXUDATE.key].quadrants
        )
        return max(counts, key=counts.get)

    assert quadrant(None, Eye.RIGHT) == quadrant(Point(170, 50), Eye.LEFT) == "superior_temporal"
    assert quadrant(None, Eye.LEFT) == "superior_nasal"


def test_the_posterior_pole_reaches_10_mm_along_the_retina():
    """At 0.2 mm a pixel, 10 mm is 53 px from the centre: a constant spacing would put it at 50."""
    projection = Stereographic(24, *[math.degrees(0.2 / 12)] * 2)
    landmarks = Landmarks(Point(99.5, 49.5), Point(120, 48), 9)
    outlines = replace(
        dots((150, 40), (154, 40), (47, 52), (10, 90)),
        anatomy={RETINA: np.ones((1, 100, 200), bool)},
        scale=Scale(projection, "disc"),
    )
    measured = WideFindings.measure(outlines, landmarks=landmarks)
    zones = {zone: list(by_quadrant.values()) for zone, by_quadrant in measured.lesions[HARD_EXUDATE.key].zones.items()}
    assert zones == {"posterior_pole": [0, 1, 1, 0], "periphery": [0, 1, 1, 0]}
    assert (measured.wide_field.gradable_area_px, measured.wide_field.gradable_area_mm2) == (20_000, None)
    assert measured.nearest_exudate.mm is None
    true_mm = 24 * math.atan(math.hypot(50.5, 8.5) * 0.2 / 24)
    stated = replace(outlines, geometry=projection, scale=Scale(projection, "geometry"))
    assert WideFindings.measure(stated, landmarks=landmarks).nearest_exudate.mm == pytest.approx(true_mm, abs=0.01)
