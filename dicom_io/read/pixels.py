"""Pixel data in any encoding, as 8-bit frames with white as the highest value and colour as RGB."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.processing import apply_color_lut, convert_color_space
from pydicom.pixels.utils import pixel_array

from dicom_io.files import pixel_bytes
from dicom_io.header import frame_count, number, text
from dicom_io.read.codestream import describe
from dicom_io.read.layout import (
    COLOUR_SPACES,
    CONVERTED_NEVER,
    CONVERTED_TWICE,
    RGB,
    WITH_ALPHA,
    YBR,
    Layout,
    fitting_layouts,
    has_surround,
    layout_of,
    syntax_of,
)
from dicom_io.read.limits import Unreadable, require_fitting, require_size
from pipelines.imaging.arrays import Array
from pipelines.model.scan import Unsupported

RETIRED_JPEG = ("1.2.840.10008.1.2.4.53", "1.2.840.10008.1.2.4.55")  # These are progressive JPEG.
CODESTREAMS = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes, *RETIRED_JPEG}
CODESTREAMS -= {uid.JPEG2000MCLossless, uid.JPEG2000MC}
SYNTAXES = {*uid.UncompressedTransferSyntaxes, uid.RLELossless, *CODESTREAMS}
EXPORT_AGAIN = "Export it again as standard ophthalmic DICOM, if need be uncompressed."
UNDECODABLE = f"The pixel data cannot be decoded: it is cut short, damaged or in a device's own form. {EXPORT_AGAIN}"


def require_decodable(datasets: Sequence[Dataset]) -> None:
    """Refuses, from the headers alone, pixel data that is too large or that no codec here can read."""
    frames = sum(map(frame_count, datasets))
    for dataset in datasets:
        if (syntax := syntax_of(dataset)) in uid.MPEGTransferSyntaxes:
            raise Unsupported(f"This is a video ({syntax.name}). Export still images.")
        if syntax not in SYNTAXES:
            raise Unreadable(f"The transfer syntax {syntax.name} cannot be decoded. {EXPORT_AGAIN}")
        keywords = "Rows", "Columns", "SamplesPerPixel", "BitsAllocated"
        rows, columns, samples, bits = values = [int(number(dataset, keyword)) for keyword in keywords]
        for keyword, value in (*zip(keywords, values, strict=True), ("PixelData", pixel_bytes(dataset))):
            if not value:
                raise Unreadable(f"The file has no {keyword}: it is incomplete. Send or export it again.")
        require_size(frames, rows, columns)
        photometric = text(dataset, "PhotometricInterpretation")
        is_known = any(photometric in spaces for spaces in COLOUR_SPACES.values())
        if bits not in (8, 16, 32) or samples not in (*COLOUR_SPACES, WITH_ALPHA) or not is_known:
            raise Unreadable(f"Pixels of {samples} x {bits} bits in {photometric!r} cannot be read. {EXPORT_AGAIN}")
        if not any(fitting_layouts(dataset)):
            require_fitting(pixel_bytes(dataset), frame_count(dataset) * rows * columns * samples * bits // 8)


def frames_of(*datasets: Dataset, as_labelled: bool = False) -> Array:
    """Decodes all frames. Single B-scans are scaled together, so that they equal the same volume in one instance."""
    require_decodable(datasets)
    try:
        parts = [
            decoded(dataset, Layout.stated_in(dataset)) if as_labelled else as_it_is(dataset) for dataset in datasets
        ]
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # Each codec raises its own kind of error.
        raise Unreadable(UNDECODABLE) from error
    if len({(part.shape[1:], bits, inverted) for part, bits, inverted in parts}) > 1:
        raise Unreadable("These B-scans differ in their size, depth or colour. Export the volume again.")
    first, bits, inverted = parts[0]
    pixels = to_8_bits(np.concatenate([part for part, *_ in parts]) if parts[1:] else first, bits)
    return 255 - pixels if inverted else pixels


class Decoded(NamedTuple):
    frames: Array
    bits: int
    inverted: bool = False  # White is the lowest value.


def as_it_is(dataset: Dataset) -> Decoded:
    """Decodes the pixels as they really are. The black around a photograph shows up a wrong colour space."""
    layout = layout_of(dataset)
    image = decoded(dataset, layout)
    if image.frames.ndim == 4 and image.bits == 8:
        if has_surround(image.frames[0], CONVERTED_NEVER):
            return Decoded(convert_color_space(image.frames.astype(np.uint8), YBR, RGB), 8)
        if has_surround(image.frames[0], CONVERTED_TWICE):
            return decoded(dataset, layout._replace(photometric=RGB))
    return image


def decoded(dataset: Dataset, layout: Layout) -> Decoded:
    rows, columns, stored = (int(number(dataset, keyword)) for keyword in ("Rows", "Columns", "BitsStored"))
    bits, photometric = layout.bits, layout.photometric
    if bits == number(dataset, "BitsAllocated"):  # The bits that are used may lie at the top of each word.
        bits = min(bits, max(stored or bits, int(number(dataset, "HighBit")) + 1))
    if syntax_of(dataset) in CODESTREAMS and (plain := plain_jpegs(dataset, (rows, columns), photometric)) is not None:
        pixels, bits = plain, 8
    elif layout.samples == WITH_ALPHA:
        stream = np.frombuffer(dataset.PixelData, np.uint8)
        pixels = np.ascontiguousarray(stream.reshape(-1, rows, columns, WITH_ALPHA)[..., :3])
    else:
        deep_ybr = photometric.startswith(YBR) and bits > 8  # pydicom does not convert this.
        pixels = pixel_array(
            dataset,
            as_rgb=not deep_ybr,
            samples_per_pixel=layout.samples,
            photometric_interpretation=photometric,
            bits_allocated=layout.bits,
            bits_stored=bits,
            pixel_representation=int(number(dataset, "PixelRepresentation")),
            planar_configuration=int(layout.planar),
        )
        pixels = pixels.reshape(-1, rows, columns, *([3] if layout.samples == 3 else []))
        if deep_ybr:
            pixels, bits = convert_color_space((pixels >> (bits - 8)).astype(np.uint8), YBR, RGB), 8
    require_frames(len(pixels), dataset)
    if photometric == "PALETTE COLOR" and pixels.ndim == 3:
        pixels = apply_color_lut(pixels, dataset)[..., :3]
        bits = 8 * pixels.itemsize
    return Decoded(pixels, bits, photometric == "MONOCHROME1")


def require_frames(found: int, dataset: Dataset) -> None:
    if found != (stated := frame_count(dataset)):
        raise Unreadable(f"The pixel data holds {found} frames, but the header states {stated}. Export it again.")


def plain_jpegs(dataset: Dataset, shape: tuple[int, int], photometric: str) -> Array | None:
    """Holds each compressed frame against the header, and decodes them if they are ordinary JPEG files."""
    frames = list(generate_frames(dataset.PixelData, number_of_frames=frame_count(dataset)))
    require_frames(len(frames), dataset)
    streams = [stream for frame in frames if (stream := describe(frame))]
    if len(streams) < len(frames) or any(stream.samples not in COLOUR_SPACES for stream in streams):
        raise Unreadable(UNDECODABLE)
    for stream in streams:
        if (stream.rows, stream.columns) != shape:
            raise Unreadable(
                f"The compressed image is {stream.columns} x {stream.rows} pixels, but the header states "
                f"{shape[1]} x {shape[0]}. Export it again."
            )
    if not all(stream.is_plain_jpeg for stream in streams):
        return None
    # Wrappers often label a camera's JPEG wrongly, so the header decides only where the JPEG is silent.
    as_stored = photometric == RGB and not streams[0].states_colour
    return np.stack([jpeg_pixels(frame, as_stored) for frame in frames])


def jpeg_pixels(frame: bytes, as_stored: bool) -> Array:
    picture = JpegImageFile(io.BytesIO(frame))
    if as_stored:
        picture.draft("YCbCr", None)  # The codec takes the samples for YCbCr, so it now converts nothing.
    return np.asarray(picture)


def to_8_bits(pixels: Array, bits: int) -> Array:
    if pixels.dtype == np.uint8 and bits == 8:
        return pixels
    least, most = int(pixels.min()), int(pixels.max())
    low = min(least, 0)
    if (most - least).bit_length() <= bits - 4 and least > most - least:  # They fill a sliver, far above zero.
        low = least
    if (used := (most - low).bit_length()) <= bits - 2:  # A file may claim 16 bits for a 14-bit sensor.
        bits = max(used, 8)
    scale = np.float32(255 / (2**bits - 1))
    scaled = np.empty(pixels.shape, np.uint8)
    for index, frame in enumerate(pixels):
        scaled[index] = np.rint((frame.astype(np.float32) - low) * scale).clip(0, 255)
    return scaled
