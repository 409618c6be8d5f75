"""From datasets to a scan."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.datadict import dictionary_VR, keyword_for_tag
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from dicom_io.geometry import geometry_of
from dicom_io.header import frame_count, number, text
from dicom_io.recognise import field_of_view_deg
from dicom_io.scan_lines import scan_lines
from pipelines.types import Array, Kind, Scan, Unsupported

SIDE_PX = (64, 10_000)
MOST_B_SCANS = 1024
MOST_PIXELS = 2**30
TEXT_VRS = ("LO", "PN", "SH")


class Unreadable(Exception):
    """The file is damaged, or past a limit. The message says how."""


def parse(file: BinaryIO | Path, header_only: bool = False) -> Dataset:
    try:
        dataset = dcmread(file, force=True, stop_before_pixels=header_only)
    except Exception as error:  # the parser raises many kinds
        raise Unreadable(f"The DICOM file is damaged. {error}") from error
    if dataset.preamble is None and not dataset.file_meta:  # a bare data set, as it goes over the network
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    # Reading a value decodes it for good, and not every text survives that.
    raw = {keyword_for_tag(tag): element.value for tag, element in dataset.items() if element.is_raw}
    vars(dataset)["text_as_sent"] = {key: value for key, value in raw.items() if key and dictionary_VR(key) in TEXT_VRS}
    return dataset


def encoded(dataset: Dataset) -> bytes:
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def text_as_sent(dataset: Dataset) -> dict[str, bytes]:
    """By keyword, for a dataset that came from `parse`."""
    return dict(vars(dataset).get("text_as_sent", {}))


def read_scan(kind: Kind, datasets: Sequence[Dataset]) -> Scan:
    for dataset in datasets:
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "Rows", "Columns", "PixelData"):
            if not dataset.get(keyword):
                raise Unreadable(f"The file has no {keyword}: it is incomplete. Send or export it again.")
    require_size(sum(map(frame_count, datasets)), datasets[0].Rows, datasets[0].Columns)
    pixels = np.concatenate([frames_of(dataset) for dataset in datasets])
    if kind is Kind.OCT and pixels.ndim == 4:
        if np.percentile(np.ptp(pixels[0], axis=-1), 90) > 8:
            raise Unsupported("These B-scans are in false colour. Export them in grey.")
        pixels = pixels[..., 1]
    lines = scan_lines(datasets) if kind is Kind.OCT else ()
    return Scan(kind, pixels, geometry_of(kind, datasets), field_of_view_deg(datasets[0]), lines)


def require_size(frames: int, rows: int, columns: int) -> None:
    if min(rows, columns) < SIDE_PX[0] or max(rows, columns) > SIDE_PX[1]:
        raise Unreadable(f"The image is {columns} x {rows} pixels; a side must have {SIDE_PX[0]} to {SIDE_PX[1]:,}.")
    if frames > MOST_B_SCANS or frames * rows * columns > MOST_PIXELS:
        raise Unreadable(
            f"The volume has {frames:,} B-scans of {columns} x {rows} pixels; the limit is {MOST_B_SCANS:,} B-scans "
            f"and {MOST_PIXELS:,} pixels."
        )


def frames_of(dataset: Dataset) -> Array:
    """Frames first, in 8 bits, with white as the highest value and colour as RGB."""
    try:
        pixels = pixel_array(dataset, planar_configuration=int(number(dataset, "PlanarConfiguration")))
    except Exception as error:  # each codec raises its own
        raise Unreadable(f"The pixel data cannot be decoded; send or export the image again. {error}") from error
    pixels = pixels.reshape(-1, dataset.Rows, dataset.Columns, *([3] if dataset.SamplesPerPixel == 3 else []))
    if len(pixels) != frame_count(dataset):
        raise Unreadable(f"The pixel data holds {len(pixels)} frames, but the header states {frame_count(dataset)}.")
    photometric, bits = text(dataset, "PhotometricInterpretation"), int(number(dataset, "BitsStored"))
    if photometric == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)[..., :3]
        bits = 8 * pixels.itemsize
    pixels = to_8_bits(pixels, bits)
    return 255 - pixels if photometric == "MONOCHROME1" else pixels


def to_8_bits(pixels: Array, bits: int) -> Array:
    if pixels.dtype == np.uint8 and bits == 8:
        return pixels
    low = min(int(pixels.min()), 0)
    used = (int(pixels.max()) - low).bit_length()
    if used <= bits - 3:  # such as a 12-bit sensor in a file that claims 16
        bits = max(used, 8)
    scale = np.float32(255 / (2**bits - 1))
    return np.stack(
        [np.rint((frame.astype(np.float32) - low) * scale).clip(0, 255).astype(np.uint8) for frame in pixels]
    )
