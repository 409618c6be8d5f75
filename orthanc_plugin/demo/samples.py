"""What `demo` sends when it is given nothing."""

import math
from collections.abc import Callable, Sequence

import skimage.data
from pydicom import Dataset

from dicom_io.header import item
from dicom_io.read.pictures import as_dicom
from dicom_io.read.recognise import STEREOGRAPHIC
from dicom_io.write.origin import derived_uid
from orthanc_plugin.demo import synthetic
from pipelines.imaging.arrays import Array
from pipelines.imaging.geometry import Line
from pipelines.lab.data import phantom
from pipelines.model.scan import Kind
from pipelines.photograph.view import FIELD_PX, PIXEL_MM

B_SCANS = 25
WIDE_SHAPE = (1600, 1920)
WIDE_PIXEL_MM = 0.02
AXIAL_LENGTH_MM = 24.0


def sample(frames: Array, kind: Kind, description: str, **attributes: object) -> list[Dataset]:
    dataset = as_dicom(frames, kind, description)
    dataset.update(item(PatientName="Demo^Sample", SeriesDescription=description, **attributes))
    return [dataset]


def real_photograph() -> list[Dataset]:
    """This is a normal left eye, by Mikael Haggstrom (CC0)."""
    return sample(skimage.data.retina()[None], Kind.FUNDUS, "Photograph from scikit-image", ImageLaterality="L")


def fundus() -> list[Dataset]:
    rgb = synthetic.photograph((FIELD_PX, FIELD_PX), PIXEL_MM, (190, 100, 45))
    spacing = [round(PIXEL_MM, 6)] * 2
    return sample(rgb[None], Kind.FUNDUS, "Synthetic fundus photograph", ImageLaterality="R", PixelSpacing=spacing)


def placed_on(lines: Sequence[Line]) -> dict[str, object]:
    """Returns the attributes that place parallel B-scans in the patient."""
    across, down = (round(step / phantom.SPACING.column_mm, 6) for step in lines[0].step_mm)
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=list(phantom.SPACING), SliceThickness=phantom.B_SCAN_DISTANCE_MM)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[across, 0, -down, 0, 1, 0])],
    )
    positions = (item(ImagePositionPatient=[round(x, 5), 0, round(-y, 5)]) for (x, y), _ in lines)
    return {
        "FrameOfReferenceUID": derived_uid("phantom"),
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": [item(PlanePositionSequence=[position]) for position in positions],
    }


def tomography() -> list[Dataset]:
    placement = placed_on(phantom.raster(B_SCANS))
    return sample(synthetic.volume(B_SCANS), Kind.OCT, "Synthetic OCT volume", ImageLaterality="R", **placement)


def wide_field() -> list[Dataset]:
    angle_deg = math.degrees(WIDE_PIXEL_MM / (AXIAL_LENGTH_MM / 2))
    return sample(
        synthetic.photograph(WIDE_SHAPE, WIDE_PIXEL_MM, (120, 105, 0))[None],
        Kind.UWF,
        "Synthetic ultra-widefield image",
        SOPClassUID=STEREOGRAPHIC,
        ImageLaterality="R",
        OphthalmicAxialLength=AXIAL_LENGTH_MM,
        OphthalmicAxialLengthMethod="POPULATION",
        XCoordinatesCenterPixelViewAngle=angle_deg,
        YCoordinatesCenterPixelViewAngle=angle_deg,
    )


SAMPLES: dict[str, Callable[[], list[Dataset]]] = {
    "Photograph of a normal eye": real_photograph,
    "Synthetic fundus photograph": fundus,
    "Synthetic OCT volume": tomography,
    "Synthetic ultra-widefield image": wide_field,
}
