"""A wide field is known by its pixels, at any size and on any ground. An ordinary photograph is not taken for one."""

import cv2
import numpy as np
import pytest
from PIL import Image

from pipelines.imaging.resampling import rescale
from pipelines.model.scan import Kind, Scan
from pipelines.uwf.unannounced import is_unannounced_wide_field

CAMERAS = {
    **dict.fromkeys(["uwf/mshf", "uwf/lpuwf", "uwf/uwafa", "uwf/mexico_wide"], True),
    **dict.fromkeys(["fundus/hrf", "fundus/fives", "fundus/odir", "fundus/chase_db1", "fundus/idrid_seg"], False),
}


def on_a_page(rgb):
    """Adds wide grey margins, with a caption in a far corner."""
    page = np.maximum(np.pad(rgb, [(len(rgb) // 3,) * 2, (len(rgb) // 2,) * 2, (0, 0)]), 17)
    return cv2.putText(page, "OD 2026", (5, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 0), 2)


@pytest.mark.parametrize("camera", CAMERAS)
def test_the_disc_tells_a_wide_field_from_an_ordinary_one(data, models, camera):
    for path in sorted((data / camera / "images").iterdir())[1:2]:
        rgb = np.array(Image.open(path).convert("RGB"))
        exports = rgb, rescale(rgb, 600 / rgb.shape[1]), rescale(rgb, 2400 / rgb.shape[1]), on_a_page(rgb)
        verdicts = [is_unannounced_wide_field(Scan(Kind.FUNDUS, export[None]), models) for export in exports]
        assert verdicts == [CAMERAS[camera]] * len(exports), path.name


@pytest.mark.parametrize("colour", [(0, 0, 0), (10, 9, 0), (130, 100, 0)])
def test_a_blank_image_is_no_wide_field(models, colour):
    assert not is_unannounced_wide_field(Scan(Kind.FUNDUS, np.full((1, 64, 80, 3), colour, np.uint8)), models)
