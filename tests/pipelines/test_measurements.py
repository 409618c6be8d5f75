import math

import numpy as np
import pytest

from pipelines.measurements import area_mm2, measure
from pipelines.types import Lesions, Spacing, Stereographic


def test_regions_are_8_connected_and_summed_over_frames():
    mask = np.zeros((3, 8, 8), bool)
    mask[0, [1, 2], [1, 2]] = mask[0, 6, 6] = mask[1, 6, 6] = True
    found = measure(Lesions(mask, 0.5), None)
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
