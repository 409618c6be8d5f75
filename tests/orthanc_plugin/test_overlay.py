import numpy as np
import pytest

from orthanc_plugin.report.overlay import PICTURE_PX, ringed
from pipelines.model.findings import Findings, Outlines
from pipelines.model.scan import Kind, Scan
from pipelines.model.structures import MICROANEURYSM, Lesions


@pytest.mark.parametrize(("row", "column"), [(0, 0), (1501, 2222), (2848, 4290)])
def test_one_pixel_is_ringed_where_it_lies_in_the_reduced_picture(row, column):
    pixels, mask = np.zeros((1, 2849, 4291, 3), np.uint8), np.zeros((1, 2849, 4291), bool)
    pixels[0, max(row - 6, 0) : row + 7, max(column - 6, 0) : column + 7, 0], mask[0, row, column] = 100, True
    findings = Findings(outlines=Outlines({MICROANEURYSM: Lesions(mask, 1)}))
    picture = np.array(ringed(Scan(Kind.FUNDUS, pixels), findings, PICTURE_PX))
    is_ring = (picture == MICROANEURYSM.colour).all(axis=2)
    spot = np.unravel_index((picture[..., 0] * ~is_ring).argmax(), is_ring.shape)
    assert is_ring.any()
    assert np.abs(np.argwhere(is_ring) - spot).max() <= 4
