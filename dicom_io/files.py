"""From a file to a dataset, in bounded time and memory whatever the file claims."""

import io
import math
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from pydicom import Dataset, uid
from pydicom.datadict import dictionary_VR, keyword_for_tag
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_partial
from pydicom.tag import BaseTag

from dicom_io.header import frame_count, number, text
from dicom_io.read.limits import (
    MOST_FRAME_GROUP_BYTES,
    MOST_HEADER_BYTES,
    MOST_HEADER_READS,
    MOST_INFLATED_BYTES,
    MOST_INFLATED_HEADER_BYTES,
    Unreadable,
)

TEXT_VRS = ("LO", "PN", "SH")
DEFERRED_FROM_BYTES = STEP_BYTES = 2**14
IMAGE_GROUP, DOCUMENT_GROUP, FRAMES_GROUP, PIXEL_GROUP = 0x0028, 0x0042, 0x5200, 0x7FE0
MOST_BLANK_READS = 16
UNDEFINED_LENGTH = 0xFFFFFFFF
TOO_LARGE = "The header is damaged, or far larger than any image needs. Export the image again."
PLAIN_SYNTAXES: dict[object, str] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


class Metered(io.BufferedReader):
    """A reader that stops the parser at our limits, since pydicom believes any length and inflates without end."""

    name = ""

    def __init__(self, raw: Any, most_bytes: int) -> None:
        super().__init__(raw)
        self.name, self.bytes_left, self.reads_left = getattr(raw, "name", ""), most_bytes, MOST_HEADER_READS
        self.blank_reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:  # The parser reads to the end only to inflate the rest of the file.
            start, end = self.tell(), self.seek(0, io.SEEK_END)
            self.seek(start)
            return inflatable(super().read(min(end - start, MOST_INFLATED_BYTES)))
        self.bytes_left, self.reads_left = self.bytes_left - size, self.reads_left - 1
        if min(self.bytes_left, self.reads_left) < 0 or self.blank_reads > MOST_BLANK_READS:
            raise Unreadable(TOO_LARGE)
        data = super().read(size)
        # Zeros parse as empty values without end.
        self.blank_reads = self.blank_reads + 1 if size <= 8 and not any(data) else 0
        return data


def inflatable(deflated: bytes) -> bytes:
    """Returns the deflated data, unless it expands to more than a header and the image that its start describes."""
    start = io.BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(deflated[: STEP_BYTES * 64], STEP_BYTES * 64))
    header = read_dataset(start, False, True, stop_when=lambda tag, *_: not 0 < tag.group <= IMAGE_GROUP)
    sizes = (number(header, keyword) for keyword in ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated"))
    if (left := frame_count(header) * math.prod(sizes) / 8 + MOST_INFLATED_HEADER_BYTES) > MOST_INFLATED_BYTES:
        raise Unreadable(f"The deflated file expands past {MOST_INFLATED_BYTES:,} bytes. Send it undeflated.")
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for at in range(0, len(deflated), STEP_BYTES):
        if (left := left - len(inflater.decompress(deflated[at : at + STEP_BYTES]))) < 0:
            raise Unreadable("The deflated file expands past the image that it describes. Send it undeflated.")
        if inflater.eof:
            return deflated[: at + STEP_BYTES]
    raise Unreadable("The deflated file is cut short. Send it again.")


def parse(file: bytes | BinaryIO | Path, header_only: bool = False) -> Dataset:
    """Reads a file. From a path, large values stay on disk until used, so its header can get an image refused."""

    def ends(tag: BaseTag, _vr: str | None, length: int) -> bool:
        may_be_used = (tag.group < DOCUMENT_GROUP and not tag.is_private) or tag.group == FRAMES_GROUP
        most = MOST_FRAME_GROUP_BYTES if tag.group == FRAMES_GROUP else MOST_HEADER_BYTES
        if may_be_used and most < length < UNDEFINED_LENGTH:
            raise Unreadable(TOO_LARGE)
        return tag == 0 or (header_only and tag.group == PIXEL_GROUP)  # Zeros are padding.

    try:
        if isinstance(file, Path):
            with Metered(io.FileIO(str(file)), MOST_HEADER_BYTES) as reader:
                dataset = read_partial(reader, ends, DEFERRED_FROM_BYTES, force=True)
        else:  # Its pixels are in memory already.
            stream = io.BytesIO(file) if isinstance(file, bytes) else file
            reader = Metered(stream, MOST_HEADER_BYTES if header_only else 2 * UNDEFINED_LENGTH)
            dataset = read_partial(reader, ends, force=True)
            reader.detach()
    except Unreadable:
        raise
    except Exception as error:  # The parser raises many kinds of error.
        raise Unreadable("The DICOM file is damaged or cut short. Send or export it again.") from error
    if not text(dataset.file_meta, "TransferSyntaxUID"):  # A bare data set has none, and is never compressed.
        dataset.file_meta.add_new("TransferSyntaxUID", "UI", PLAIN_SYNTAXES[dataset.original_encoding])
    # Reading a value decodes it for good, and not every text survives that.
    raw = {keyword_for_tag(tag): element.value for tag, element in dataset.items() if element.is_raw}
    vars(dataset)["text_as_sent"] = {
        key: value for key, value in raw.items() if key and value and dictionary_VR(key) in TEXT_VRS
    }
    return dataset


def text_as_sent(dataset: Dataset) -> dict[str, bytes]:
    """Returns the undecoded bytes of each text value, by keyword. Only a dataset from `parse` has them."""
    return dict(vars(dataset).get("text_as_sent", {}))


def pixel_bytes(dataset: Dataset) -> int:
    """Returns the size of the pixel data, without reading it."""
    element = dataset.get_item("PixelData", keep_deferred=True)
    if not isinstance(element, RawDataElement) or element.value is not None:
        return len(element.value) if element is not None and isinstance(element.value, bytes) else 0
    if element.length != UNDEFINED_LENGTH:
        return element.length
    return Path(dataset.filename).stat().st_size - element.value_tell


def encoded(dataset: Dataset) -> bytes:
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()
