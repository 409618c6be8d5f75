import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from dicom_io.read.limits import Unreadable
from dicom_io.read.pictures import read_picture
from dicom_io.read.recognise import STEREOGRAPHIC, recognise
from dicom_io.read.scan import read_scan
from pipelines.imaging.geometry import Spacing, Stereographic
from pipelines.model.scan import Kind
from tests.support.instances import changed, photograph, spaced, tomography

RGB = np.random.default_rng(0).integers(0, 256, (64, 80, 3), np.uint8)
GREY = RGB.transpose(2, 0, 1).copy()


def read(dataset):
    return read_scan(recognise(dataset), [dataset])


@pytest.mark.parametrize(("stored", "used"), [(12, 12), (16, 16), (16, 12), (16, 8)])
def test_deeper_pixels_give_the_same_scan(stored, used):
    words = np.rint(GREY * ((2**used - 1) / 255)).astype("<u2").tobytes()
    dataset = tomography(GREY, BitsAllocated=16, BitsStored=stored, HighBit=stored - 1, PixelData=words)
    np.testing.assert_array_equal(read(dataset).pixels, GREY)


def test_quirk_17_monochrome_1_is_inverted():
    np.testing.assert_array_equal(read(tomography(255 - GREY, PhotometricInterpretation="MONOCHROME1")).pixels, GREY)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEG2000Lossless, uid.JPEGLSLossless])
def test_compressed_pixels_give_the_same_scan(syntax):
    dataset = photograph(RGB)
    dataset.compress(syntax)
    np.testing.assert_array_equal(read(dataset).pixels[0], RGB)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"Rows": 20000}, "10,000"),
        ({"NumberOfFrames": 5000}, "1,024"),
        ({"PixelData": None}, "no PixelData"),
        ({"StudyInstanceUID": ""}, "no StudyInstanceUID"),
        ({"NumberOfFrames": 4}, "cannot be decoded"),
        ({"NumberOfFrames": None}, "holds 3 frames"),
    ],
)
def test_refusals_name_the_cause(attributes, cause):
    with pytest.raises(Unreadable, match=cause):
        read(tomography(GREY, **attributes))


@pytest.mark.parametrize("spacing", [None, [0, 0], [1, 1], [1e-6, 1e-6], [0.1, 0.2], 0.18, [-0.18, -0.18]])
def test_implausible_spacing_gives_no_millimetres(spacing):
    assert read(photograph(RGB, PixelSpacing=spacing)).geometry is None


def test_spacing_must_fit_a_stated_field():
    assert read(photograph(RGB, PixelSpacing=[0.4, 0.4])).geometry
    assert read(photograph(RGB, PixelSpacing=[0.4, 0.4], HorizontalFieldOfView=30)).geometry is None


def test_rgb_with_no_planar_configuration():
    np.testing.assert_array_equal(read(photograph(RGB, PlanarConfiguration=None)).pixels[0], RGB)


def test_plausible_spacing_is_kept():
    assert read(photograph(RGB, PixelSpacing=[0.18, 0.18])).geometry == (Spacing(0.18, 0.18),)
    groups = [*spaced(0.03, 0.07), *spaced(0.03, 0.07), *spaced(0.03, 0.14)]
    assert [s.column_mm for s in read(tomography(GREY, PerFrameFunctionalGroupsSequence=groups)).geometry] == [
        0.07,
        0.07,
        0.14,
    ]


def test_a_wide_field_has_millimetres_only_on_the_sphere():
    angles = {"XCoordinatesCenterPixelViewAngle": 3.0, "YCoordinatesCenterPixelViewAngle": 3.0}
    wide = photograph(RGB, SOPClassUID=STEREOGRAPHIC, OphthalmicAxialLength=24.0, PixelSpacing=[0.18, 0.18], **angles)
    assert read(wide).geometry == Stereographic(24, 3, 3)
    assert read(changed(wide, OphthalmicAxialLength=None)).geometry is None
    assert read(photograph(RGB, HorizontalFieldOfView=200, PixelSpacing=[0.18, 0.18])).geometry is None


def test_a_picture_is_turned_upright_and_loses_its_alpha(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    Image.fromarray(np.rot90(RGB)).convert("RGBA").save(tmp_path / "eye.png", exif=exif)
    np.testing.assert_array_equal(read(read_picture(tmp_path / "eye.png", Kind.FUNDUS)).pixels[0], RGB)


@pytest.mark.parametrize("name", ["eye.png", "eye.tif"])
def test_a_12_bit_colour_picture_in_16(name, tmp_path):
    cv2.imwrite(tmp_path / name, np.rint(RGB[..., ::-1] * (4095 / 255)).astype(np.uint16))
    np.testing.assert_array_equal(read(read_picture(tmp_path / name, Kind.FUNDUS)).pixels[0], RGB)


def test_a_16_bit_tiff_of_several_pages_is_a_volume(tmp_path):
    first, *rest = (Image.fromarray(page.astype(np.uint16) * 257) for page in GREY)
    first.save(tmp_path / "volume.tif", save_all=True, append_images=rest)
    np.testing.assert_array_equal(read(read_picture(tmp_path / "volume.tif", Kind.OCT)).pixels, GREY)
