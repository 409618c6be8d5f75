import numpy as np
import pytest

from pipelines.imaging.regions import circle, label
from pipelines.model.structures import HARD_EXUDATE, HEMORRHAGE, MICROANEURYSM, OUTLINED_LESIONS
from pipelines.photograph.view import view_of_field
from pipelines.uwf import rcnn
from pipelines.uwf.boxes import lesion_in


def test_a_box_becomes_the_lesion_in_its_middle():
    lesion = circle((24, 24), (12, 12), 5)
    green = np.where(lesion, 60, 100).astype(np.uint8)
    green[:3] = 50  # a vessel
    for kind, image in ((HEMORRHAGE, green), (HARD_EXUDATE, 255 - green)):
        assert np.count_nonzero(lesion_in(image, kind) ^ lesion) < 10
    assert lesion_in(np.full((1, 3), 9, np.uint8), HEMORRHAGE).all()


class DarkSpots:
    """Stands in for the network. Like it, it may give one lesion another class in each tile."""

    def __init__(self):
        self.found = 0

    def boxes(self, tile):
        count, labels = label(tile[..., 1] < -2)
        for number in range(1, count + 1):
            points, self.found = np.argwhere(labels == number)[:, ::-1], self.found + 1
            lesion = OUTLINED_LESIONS.index(rcnn.RED[self.found % 2])
            yield *np.maximum(points.min(axis=0) - 3, 0), *points.max(axis=0) + 4, 0.9, lesion


def test_a_lesion_on_a_seam_is_counted_once():
    rgb, seam = np.full((900, 900, 3), 120, np.uint8), rcnn.TILE_PX - rcnn.OVERLAP_PX
    for centre in ((100, seam), (200, rcnn.TILE_PX), (seam + 30, seam + 30), (800, 800)):
        rgb[circle(rgb.shape[:2], centre, 6)] = 70
    view, network = view_of_field(rgb, np.ones(rgb.shape[:2], bool), 1, 0.5), DarkSpots()
    maps = rcnn.maps_of(rcnn.detect(view, {rcnn.MODEL: network}), view.field)
    assert network.found == 9
    assert sum(label(drawn > 0)[0] for drawn in maps.values()) == 4


@pytest.mark.parametrize(("near", "far"), [(HEMORRHAGE, MICROANEURYSM), (MICROANEURYSM, HEMORRHAGE)])
def test_the_vessel_rule_sorts_red_dots_alone(near, far):
    def found(lesion, left, side):
        return rcnn.Detection(
            lesion, 0.9, (slice(50, 50 + side), slice(left, left + side)), np.ones((side, side), bool)
        )

    vessels = np.zeros((100, 100), bool)
    vessels[:, 0] = True
    dots = [found(far, 19, 3), found(near, 21, 3), found(HARD_EXUDATE, 5, 3)]
    blots = [found(HEMORRHAGE, 5, 20), found(HEMORRHAGE, 60, 20)]
    classes = [one.lesion for one in rcnn.by_vessel_rule(dots + blots, vessels, near)]
    assert classes == [near, far, HARD_EXUDATE, HEMORRHAGE, HEMORRHAGE]
