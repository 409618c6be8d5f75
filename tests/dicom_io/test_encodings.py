"""However the pixels are stored, the scan is the same, or the reason is clear."""

import io
import subprocess

import numpy as np
import pytest
import skimage.data
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from dicom_io.files import encoded, parse
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import recognise
from dicom_io.read.scan import read_scan
from pipelines.model.scan import Kind, Unsupported
from tests.support.encodings import compressed
from tests.support.instances import changed, photograph, single_b_scans, tomography

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RGB = skimage.data.retina()[500:820:4, 100:484:4].copy()
GREY = np.random.default_rng(0).integers(0, 256, (3, 64, 80), np.uint8)
LOSSLESS = ["dcmconv +ti", "dcmconv +tb", "dcmconv +td", "dcmconv -F +ti", "dcmconv -F +te", "dcmcrle", "dcmcjpls"]
LOSSLESS += ["dcmcjpeg +e1", "dcmcjpeg +el", "dcmcjpeg +e1 +fs 1 -ot"]
LOSSY = ["dcmcjpeg +eb", "dcmcjpeg +eb +cr", "dcmcjpeg +eb +s4", "dcmcjpeg +ee", "dcmcjpeg +ee +bt", "dcmcjpeg +es"]
LOSSY += ["dcmcjpeg +ep", "dcmcjpls +en"]


def pixels_of(*datasets):
    datasets = [parse(io.BytesIO(encoded(dataset))) for dataset in datasets]
    return read_scan(recognise(datasets[0]), datasets).pixels


def in_words(values, stored=16, dtype="<u2", **attributes):
    words = np.rint(values).astype(dtype).tobytes()
    return {"BitsAllocated": 16, "BitsStored": stored, "HighBit": stored - 1, "PixelData": words} | attributes


def through(command, dataset, folder):
    dataset.save_as(folder / "in", enforce_file_format=True)
    subprocess.run([*command.split(), folder / "in", folder / "out"], check=True)
    converted = parse(folder / "out")
    return read_scan(recognise(converted), [converted]).pixels


def saved(pixels, kind="JPEG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def error_of(pixels, original):
    return np.abs(pixels.astype(int) - original).mean()


@pytest.mark.parametrize("command", LOSSLESS)
def test_lossless_transfer_syntaxes(command, tmp_path):
    np.testing.assert_array_equal(through(command, photograph(RGB), tmp_path)[0], RGB)
    deep = tomography(GREY, **in_words(GREY * (4095 / 255), 12))
    deep["PixelData"].VR = "OW"
    np.testing.assert_array_equal(through(command, deep, tmp_path), GREY)


@pytest.mark.parametrize("command", LOSSY)
def test_lossy_transfer_syntaxes(command, tmp_path):
    assert error_of(through(command, photograph(RGB), tmp_path), RGB) < 3
    b_scans = RGB.transpose(2, 0, 1).copy()
    b_scans[:, 0, :2] = 0, 255  # DCMTK stretches grey images to their full range
    assert error_of(through(command, tomography(b_scans), tmp_path), b_scans) < 3


@pytest.mark.parametrize(
    ("syntax", "photometric", "options"),
    [
        (uid.JPEG2000Lossless, "YBR_RCT", {"mct": 1, "no_jp2": True}),
        (uid.JPEG2000Lossless, "RGB", {"mct": 1}),  # with JP2's boxes, which the standard forbids
        (uid.JPEG2000, "YBR_ICT", {"mct": 1, "no_jp2": True, "irreversible": True}),
        (uid.HTJ2KLossless, "RGB", {"no_jp2": True}),  # the same codec reads both; nothing here writes the faster
    ],
)
def test_quirk_16_jpeg_2000_in_any_colour_space(syntax, photometric, options):
    dataset = compressed(photograph(RGB), syntax, saved(RGB, "JPEG2000", **options), photometric)
    assert error_of(pixels_of(dataset), RGB) < 1


def without_markers(jpeg):
    """The segment after the start is JFIF's or Adobe's."""
    return jpeg[:2] + jpeg[4 + int.from_bytes(jpeg[4:6]) :]


def anonymous_rgb():
    jpeg = without_markers(saved(RGB, quality=95, keep_rgb=True))
    return jpeg.replace(b"R\x11\0G\x11\0B\x11\0", b"\1\x11\0\2\x11\0\3\x11\0").replace(b"R\0G\0B\0", b"\1\0\2\0\3\0")


@pytest.mark.parametrize(
    ("jpeg", "photometric"),
    [
        (saved(RGB, quality=95), "YBR_FULL_422"),
        (saved(RGB, quality=95), "RGB"),
        (without_markers(saved(RGB, quality=95)), "RGB"),
        (without_markers(saved(RGB, quality=95, subsampling=0)), "YBR_FULL"),
        (saved(RGB, quality=95, keep_rgb=True), "YBR_FULL_422"),
        (saved(RGB, quality=95, progressive=True), "YBR_FULL_422"),
        (anonymous_rgb(), "RGB"),
    ],
    ids=["plain", "JFIF as RGB", "subsampled as RGB", "silent YBR", "Adobe RGB as YBR", "progressive", "silent RGB"],
)
def test_quirk_16_a_jpeg_whose_colour_space_contradicts_the_header(jpeg, photometric):
    dataset = compressed(photograph(RGB, PlanarConfiguration=1), uid.JPEGBaseline8Bit, jpeg, photometric)
    assert error_of(pixels_of(dataset), RGB) < 3


def test_a_grey_jpeg_under_a_colour_header():
    with pytest.raises(Unsupported, match="grey"):
        pixels_of(compressed(photograph(RGB), uid.JPEGBaseline8Bit, saved(RGB[..., 1])))


@pytest.mark.parametrize("command", ["dcmcjpeg +eb", "dcmcjpeg +e1", "dcmcjpls"])
def test_a_compressed_frame_that_is_cut_short_is_not_filled_in(command, tmp_path):
    through(command, photograph(RGB), tmp_path)
    dataset = parse(tmp_path / "out")
    start = dataset.PixelData.index(b"\xff\xd8")
    dataset.PixelData = encapsulate([dataset.PixelData[start : len(dataset.PixelData) * 3 // 4]])
    with pytest.raises(Unreadable, match="cut short"):
        pixels_of(dataset)


def test_rows_and_columns_swapped_around_a_jpeg():
    with pytest.raises(Unreadable, match="96 x 80 pixels, but the header states 80 x 96"):
        pixels_of(compressed(photograph(RGB, Rows=96, Columns=80), uid.JPEGBaseline8Bit, saved(RGB)))


def test_quirk_10_scrambled_jpeg_2000_asks_for_a_standard_export():
    frame = bytearray(saved(GREY[0], "JPEG2000"))
    frame[::7] = bytes(byte ^ 0x5A for byte in frame[::7])
    with pytest.raises(Unreadable, match="standard ophthalmic DICOM"):
        pixels_of(compressed(tomography(GREY[:1]), uid.JPEG2000Lossless, bytes(frame), "MONOCHROME2"))


@pytest.mark.parametrize(
    ("syntax", "error", "cause"),
    [
        *((syntax, Unsupported, "video") for syntax in (uid.MPEG2MPML, uid.MPEG4HP41, uid.HEVCMP51)),
        (uid.JPEG2000MC, Unreadable, "Multi-component.*uncompressed"),
        (uid.UID("1.2.840.10008.1.2.4.110"), Unreadable, "transfer syntax.*uncompressed"),  # JPEG XL
    ],
)
def test_other_transfer_syntaxes_are_named(syntax, error, cause):
    with pytest.raises(error, match=cause):
        read_scan(Kind.FUNDUS, [compressed(photograph(RGB), syntax, b"\0\0\1\xb3")])


@pytest.mark.parametrize(
    "attributes",
    [
        in_words(GREY * (16383 / 255)),
        in_words(GREY + 30000.0),
        in_words(GREY * (4095 / 255) + 32768),
        in_words(GREY * (1023 / 255), 12),
        in_words(GREY * 257.0, 12, HighBit=15),
        in_words(GREY * 257.0 - 32768, dtype="<i2", PixelRepresentation=1),
        {"BitsStored": None, "HighBit": None, "PixelRepresentation": None},
    ],
    ids=["14 of 16", "8 on a pedestal", "12 on a pedestal", "10 of 12", "top 12", "signed", "unstated"],
)
def test_quirk_16_a_sliver_of_the_range(attributes):
    assert np.abs(pixels_of(tomography(GREY, **attributes)).astype(int) - GREY).max() <= ("HighBit" in attributes)


def test_a_blink_among_single_b_scans_is_not_brightened():
    frames = np.concatenate([GREY, GREY[:1] // 20])
    b_scans = [
        changed(b_scan, **in_words(frame * 257.0)) for b_scan, frame in zip(single_b_scans(frames), frames, strict=True)
    ]
    np.testing.assert_array_equal(pixels_of(*b_scans), frames)


def test_quirk_17_planar_and_palette_colour():
    capture = {"SOPClassUID": uid.SecondaryCaptureImageStorage}
    planar = photograph(RGB, PlanarConfiguration=1, PixelData=RGB.transpose(2, 0, 1).tobytes(), **capture)
    np.testing.assert_array_equal(pixels_of(planar)[0], RGB)
    indexed = Image.fromarray(RGB).quantize(256)
    palette = photograph(np.array(indexed), PhotometricInterpretation="PALETTE COLOR", **capture)
    for name, table in zip(("Red", "Green", "Blue"), np.reshape(indexed.getpalette(), (-1, 3)).T, strict=True):
        palette.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [len(table), 0, 16])
        palette.add_new(f"{name}PaletteColorLookupTableData", "OW", (table * 257).astype("<u2").tobytes())
    np.testing.assert_array_equal(pixels_of(palette)[0], indexed.convert("RGB"))


def test_b_scans_in_rgb_are_read_unless_any_is_coloured_or_drawn_on():
    rgb = np.stack([GREY] * 3, axis=-1)
    rgb[:, :10, :10] = 0, 255, 0  # an icon
    np.testing.assert_array_equal(pixels_of(tomography(rgb))[:, 10:], GREY[:, 10:])
    rgb[2, 30] = 255, 0, 0
    with pytest.raises(Unsupported, match="Lines are drawn"):
        pixels_of(tomography(rgb))
    rgb[1, ..., 2] = 0
    with pytest.raises(Unsupported, match="false-colour"):
        pixels_of(tomography(rgb))
