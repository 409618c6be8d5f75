import io

import numpy as np
import pytest
from pydicom import uid

from dicom_io.files import parse
from dicom_io.header import item
from dicom_io.read.geometry import geometry_of
from pipelines.lab.evaluation.uwf import caps
from pipelines.model.findings import area_mm2
from pipelines.model.scan import Kind
from tests.support.instances import photograph

MAP = caps.sparse_map()


def mapped(tuples=MAP, **attributes):
    stored = tuples if isinstance(tuples, bytes) else tuples.astype("<f4").tobytes()
    header = {
        "SOPClassUID": uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
        "Rows": caps.SHAPE[0],
        "Columns": caps.SHAPE[1],
        "OphthalmicAxialLength": caps.AXIAL_LENGTH_MM,
        "TwoDimensionalToThreeDimensionalMapSequence": [item(TwoDimensionalToThreeDimensionalMapData=stored)],
    }
    photograph(**header | attributes).save_as(file := io.BytesIO(), enforce_file_format=True)
    return geometry_of(Kind.UWF, [parse(io.BytesIO(file.getvalue()))])


def scattered(count):
    x, y = np.random.default_rng(0).random((2, count)) * np.array(caps.SHAPE[::-1])[:, None]
    return np.column_stack([x, y, caps.directions(x, y) * caps.AXIAL_LENGTH_MM / 2])


@pytest.mark.parametrize(
    "tuples",
    [MAP, scattered(20_000), np.vstack([MAP[::-1], MAP, [[5, 5, np.nan, 0, 0]]])],
    ids=["a sparse grid", "dense and scattered", "repeated, with a point that is no number"],
)
def test_caps_have_their_true_area_on_a_map(tuples):
    assert max(caps.errors(mapped(tuples))) < 0.01


def test_a_surface_need_not_be_a_sphere():
    x, y = MAP[:, :2].T / 100
    tilted_plane = mapped(np.column_stack([MAP[:, :2], x, y, 0.75 * x]))
    assert area_mm2(np.ones((1, *caps.SHAPE), bool), tilted_plane) == pytest.approx(18 * 15 * 1.25)


def test_what_the_map_does_not_reach_has_no_area():
    middle = mapped(MAP[np.hypot(*(MAP[:, :2] - (900, 750)).T) < 600])
    inside, outside = np.zeros((2, 1, *caps.SHAPE), bool)
    inside[0, 700:800, 850:950] = outside[0, 700:800, :950] = True
    assert area_mm2(inside, middle) == pytest.approx(area_mm2(inside, mapped()), rel=0.002)
    assert area_mm2(outside, middle) is None


@pytest.mark.parametrize(
    "change",
    [
        {"tuples": MAP[:20]},
        {"tuples": MAP.tobytes()[:-4]},
        {"tuples": MAP * (1, 0, 1, 1, 1)},
        {"tuples": MAP * (1, 1, 1000, 1000, 1000)},
        {"tuples": MAP * (1, 1, 0, 0, 0)},
        {"Rows": 750, "Columns": 900},
        {"OphthalmicAxialLength": 0},
        {"TwoDimensionalToThreeDimensionalMapSequence": None, "PixelSpacing": [0.0104, 0.0104]},
    ],
    ids=["few", "cut short", "on a line", "micrometres", "zeros", "reduced", "no length", "constant spacing"],
)
def test_an_implausible_map_gives_pixels(change):
    assert mapped(**change) is None
