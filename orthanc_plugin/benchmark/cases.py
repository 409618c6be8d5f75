"""The generated images that are timed, each with its baseline."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from orthanc_plugin.demo import samples, synthetic
from pipelines.imaging.arrays import Array
from pipelines.imaging.resampling import resize
from pipelines.lab.data.phantom import raster
from pipelines.model.scan import Kind
from pipelines.photograph.view import FIELD_PX, PIXEL_MM
from pipelines.uwf.place.scale import USUAL_FIELD_DEG, pixel_of_field_mm

B_SCANS = 128
FIELD_SHARE = 0.8  # The field takes this share of the width of a fundus camera's frame.


class Case(NamedTuple):
    name: str
    make: Callable[[], Dataset]
    baseline_shape: tuple[int, int] | None = None
    baseline_passes: int = 1


def as_jpeg(rgb: Array, kind: Kind, **attributes: object) -> Dataset:
    """Makes a JPEG instance with a sensor's noise, without which a JPEG decodes too quickly."""
    noise = np.random.default_rng(0).integers(0, 5, rgb.shape, np.int16)
    noisy = (rgb + (rgb > 0) * noise).clip(0, 255).astype(np.uint8)
    (dataset,) = samples.sample(noisy[None], kind, "Benchmark", ImageLaterality="R", **attributes)
    Image.fromarray(noisy).save(stream := io.BytesIO(), "JPEG", quality=92, subsampling="4:2:2")
    dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation = uid.JPEGBaseline8Bit, "YBR_FULL_422"
    dataset.PixelData = encapsulate([stream.getvalue()])
    dataset["PixelData"].is_undefined_length = True
    return dataset


def volume() -> Dataset:
    (dataset,) = samples.sample(synthetic.volume(B_SCANS), Kind.OCT, "Benchmark", **samples.placed_on(raster(B_SCANS)))
    dataset.ImageLaterality = "R"
    return dataset


def fundus(rows: int, columns: int) -> Dataset:
    """Makes a round field that is cut off above and below, as cameras frame it."""
    side, rgb = round(FIELD_SHARE * columns), np.zeros((rows, columns, 3), np.uint8)
    field = resize(synthetic.photograph((FIELD_PX, FIELD_PX), PIXEL_MM, (190, 100, 45)), side, side)
    rgb[:, (columns - side) // 2 :][:, :side] = field[(side - rows) // 2 :][:rows]
    return as_jpeg(rgb, Kind.FUNDUS)


def wide_field(rows: int, columns: int) -> Dataset:
    """Makes an image of 200 degrees that is nearly all retina, which is more than a real one shows."""
    half = rows // 2, columns // 2
    rgb = synthetic.photograph(half, pixel_of_field_mm(USUAL_FIELD_DEG, half), (120, 105, 0))
    return as_jpeg(resize(rgb, rows, columns), Kind.UWF, HorizontalFieldOfView=USUAL_FIELD_DEG)


CASES = (
    Case(f"OCT, {B_SCANS} B-scans of 512 x 496", volume, (512, 512), B_SCANS),
    Case("Fundus, 4288 x 2848 JPEG", lambda: fundus(2848, 4288), (1088, 1280)),
    Case("Wide field, 3900 x 3072 JPEG", lambda: wide_field(3072, 3900), (1568, 2048)),
    Case("Wide field, 4000 x 4000 JPEG", lambda: wide_field(4000, 4000)),
)
