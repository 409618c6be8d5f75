"""Converters and wrappers state spacings that they made up, and samples that are not those of the data."""

import numpy as np
import pytest
import skimage.data
from pydicom import uid
from pydicom.pixels.processing import convert_color_space

from dicom_io.files import encoded, parse
from dicom_io.header import item
from dicom_io.read.recognise import TOMOGRAPHY, group, recognise
from dicom_io.read.scan import read_scan
from pipelines.model.scan import Kind, Unsupported
from pipelines.photograph.colour import require_colour
from tests.support.instances import changed, photograph, spaced, tomography

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RGB = skimage.data.retina()[:1400:5, :1400:5].copy()
YBR = convert_color_space(RGB, "RGB", "YBR_FULL")
CONVERTED = {"ImageType": ["DERIVED", "SECONDARY"], "FrameOfReferenceUID": None}
DEVICE = {"ImageType": ["ORIGINAL", "PRIMARY"], "FrameOfReferenceUID": "1.2"}


def scan_of(dataset, **options):
    dataset = parse(encoded(dataset))
    return read_scan(recognise(dataset), [dataset], **options)


def volume(spacing, x=0, **attributes):
    shared = spaced(*spacing)
    shared[0].PlaneOrientationSequence = [item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])]
    places = [item(PlanePositionSequence=[item(ImagePositionPatient=[x, 0, z])]) for z in (0, 0.05, 0.1)]
    groups = {"SharedFunctionalGroupsSequence": shared, "PerFrameFunctionalGroupsSequence": places}
    return tomography(np.zeros((3, 496, 512), np.uint8), **groups | attributes)


@pytest.mark.parametrize(
    ("dataset", "has_spacing", "is_placed"),
    [
        (volume((0.002, 0.002), **CONVERTED), False, False),
        (volume((0.02, 0.02), **CONVERTED), False, False),
        (volume((0.0117, 0.0039), **CONVERTED), False, False),
        (volume((0.002, 0.01), **CONVERTED), False, False),
        (volume((0.0025, 0.0025), **CONVERTED | {"FrameOfReferenceUID": "1.2"}), False, False),
        (volume((0.002, 0.002), **CONVERTED, PerFrameFunctionalGroupsSequence=None), False, False),
        (volume((0.0039, 0.01), **CONVERTED), True, False),
        (volume((0.01, 0.01), -3, **DEVICE), False, True),
        (volume((0.0117, 0.0039), -3, **DEVICE), False, True),
        (volume((0.002, 0.01), -3, **DEVICE | {"ImageType": ["DERIVED", "SECONDARY"]}), False, True),
        (volume((0.004, 0.012), -3, **DEVICE), True, True),
        (volume((0.0039, 0.0039), -3, **DEVICE), True, True),
        (volume((0.0039, 0.0117), **DEVICE), True, True),
        (volume((0.0039, 0.0117), -3, **DEVICE | {"FrameOfReferenceUID": None}), True, True),
        (volume((0.0039, 0.0117), -3, **DEVICE | {"ImageType": ["DERIVED", "SECONDARY"]}), True, True),
    ],
)
def test_a_volumes_placeholders_are_no_measurements(dataset, has_spacing, is_placed):
    scan = scan_of(dataset)
    assert (bool(scan.geometry), bool(scan.lines)) == (has_spacing, is_placed)
    assert scan_of(dataset, as_labelled=True).geometry


@pytest.mark.parametrize(
    ("spacing_mm", "attributes", "is_believed"),
    [
        (0.05, CONVERTED, False),
        (0.05, DEVICE | {"SOPClassUID": TOMOGRAPHY, "Modality": "OP"}, False),
        (0.05, CONVERTED | {"HorizontalFieldOfView": 45}, True),
        (0.0473, CONVERTED, True),
        (0.05, DEVICE, True),
    ],
)
def test_a_photographs_round_spacing_is_doubted_after_a_converter(spacing_mm, attributes, is_believed):
    assert bool(scan_of(photograph(RGB, PixelSpacing=[spacing_mm] * 2, **attributes)).geometry) == is_believed


PLANES = RGB.transpose(2, 0, 1).tobytes()
SAID_GREY = {"SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2"}
SAID_DEEP = {"BitsAllocated": 16, "BitsStored": 16, "HighBit": 15}
MISLABELLED = {
    "one sample": {"SamplesPerPixel": 1},
    "grey": SAID_GREY,
    "grey words": SAID_GREY | SAID_DEEP | {"PixelData": RGB.astype("<u2").tobytes()},
    "bytes as words": SAID_DEEP,
    "planar": {"PlanarConfiguration": 1},
    "not planar": {"PixelData": PLANES},
    "alpha": {"PixelData": np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)]).tobytes()},
    "RGB as subsampled": {"PhotometricInterpretation": "YBR_FULL_422"},
    "YBR as subsampled": {"PhotometricInterpretation": "YBR_FULL_422", "PixelData": YBR.tobytes()},
    "RGB as YBR": {"PhotometricInterpretation": "YBR_FULL"},
    "RGB as a codec's YBR": {"PhotometricInterpretation": "YBR_RCT"},
    "YBR as RGB": {"PixelData": YBR.tobytes()},
}


@pytest.mark.parametrize("label", MISLABELLED)
def test_samples_are_read_as_they_lie(label):
    np.testing.assert_allclose(scan_of(photograph(RGB, **MISLABELLED[label])).pixels[0], RGB, atol=2)


@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.RLELossless])
@pytest.mark.parametrize("said", [{"PlanarConfiguration": 1}, {"PhotometricInterpretation": "YBR_FULL_422"}, SAID_GREY])
def test_a_codestream_has_its_own_samples(syntax, said):
    (dataset := photograph(RGB)).compress(syntax)
    np.testing.assert_array_equal(scan_of(changed(dataset, **said)).pixels[0], RGB)


def test_colours_that_were_spoilt_before_saving_are_refused():
    with pytest.raises(Unsupported, match="colour space"):
        scan_of(photograph(convert_color_space(RGB, "YBR_FULL", "RGB")))


@pytest.mark.parametrize("gains", [(1, 1, 1), (1, 1, 0.1), (1, 2, 0), (0.4, 1, 0)])
def test_a_swap_of_red_and_blue_is_named(gains):
    with pytest.raises(Unsupported, match="red and blue were swapped"):
        require_colour((RGB * gains).clip(0, 255).astype(np.uint8)[..., ::-1])


@pytest.mark.parametrize(
    "attributes",
    [
        {"ImageType": ["DERIVED", "SECONDARY", "RED"]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        {"Modality": "OP"},
    ],
)
def test_a_localizer_in_the_class_of_its_b_scans_is_skipped_and_joins_no_volume(attributes):
    localizer = tomography(RGB[None, ..., 1].copy(), **attributes)
    with pytest.raises(Unsupported, match="monochrome"):
        scan_of(localizer)
    assert group(enumerate([localizer, changed(localizer, SOPInstanceUID="1.2")])) == [[0], [1]]


@pytest.mark.parametrize(
    "attributes",
    [
        {"ImageType": ["DERIVED", "PRIMARY", "MONTAGE"]},
        {"ImageType": ["DERIVED", "PRIMARY"], "SeriesDescription": "Mosaic"},
    ],
)
def test_a_montage_is_skipped_but_not_its_fields(attributes):
    with pytest.raises(Unsupported, match="montage"):
        recognise(photograph(**attributes))
    assert recognise(photograph(**attributes | DEVICE)) is Kind.FUNDUS


def test_a_b_scan_that_a_script_calls_a_photograph_is_known_by_its_oblong_pixels():
    assert recognise(tomography(RGB[None, ..., 1].copy(), Modality="OP", PixelSpacing=[0.0039, 0.0117])) is Kind.OCT
