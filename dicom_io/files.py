"""From a file to a dataset, in bounded time and memory whatever the file claims."""

import io
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from pydicom import Dataset, uid
from pydicom.datadict import dictionary_VR, keyword_for_tag
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_partial
from pydicom.tag import BaseTag

from dicom_io.header import text
from dicom_io.limits import MOST_HEADER_BYTES, MOST_HEADER_READS, MOST_INFLATED_BYTES, Unreadable

TEXT_VRS = ("LO", "PN", "SH")
DEFERRED_FROM_BYTES = 2**14
PIXEL_GROUP = 0x7FE0
UNDEFINED_LENGTH = 0xFFFFFFFF
TOO_LARGE = "The header is damaged, or far larger than any image needs. Export the image again."
PLAIN_SYNTAXES: dict[object, str] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


class Metered(io.BufferedReader):
    """Stops the parser, which believes any length and inflates without end."""

    name = ""

    def __init__(self, raw: Any, most_bytes: int) -> None:
        super().__init__(raw)
        self.name, self.bytes_left, self.reads_left = getattr(raw, "name", ""), most_bytes, MOST_HEADER_READS

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:  # only to inflate the rest of the file
            return inflatable(super().read(MOST_INFLATED_BYTES))
        self.bytes_left, self.reads_left = self.bytes_left - size, self.reads_left - 1
        if min(self.bytes_left, self.reads_left) < 0:
            raise Unreadable(TOO_LARGE)
        return super().read(size)


def inflatable(deflated: bytes) -> bytes:
    inflater, step, total = zlib.decompressobj(-zlib.MAX_WBITS), 2**14, 0
    for start in range(0, len(deflated), step):
        total += len(inflater.decompress(deflated[start : start + step]))
        if total > MOST_INFLATED_BYTES:
            raise Unreadable(f"The deflated file expands past {MOST_INFLATED_BYTES:,} bytes. Send it undeflated.")
        if inflater.eof:
            return deflated[: start + step]
    raise Unreadable("The deflated file is cut short, or too large. Send it again, undeflated.")


def parse(file: BinaryIO | Path, header_only: bool = False) -> Dataset:
    """Of a path, large values stay on disk until they are used, so an image can be refused from its header."""

    def ends(tag: BaseTag, _vr: str | None, length: int) -> bool:
        if MOST_HEADER_BYTES < length < UNDEFINED_LENGTH and tag.group < 0x0042 and not tag.is_private:
            raise Unreadable(TOO_LARGE)  # documents and pixels come later
        return tag == 0 or (header_only and tag.group == PIXEL_GROUP)  # zeros are padding

    try:
        if isinstance(file, Path):
            with Metered(io.FileIO(str(file)), MOST_HEADER_BYTES) as reader:
                dataset = read_partial(reader, ends, DEFERRED_FROM_BYTES, force=True)
        else:  # its pixels are in memory already
            reader = Metered(file, MOST_HEADER_BYTES if header_only else 2 * UNDEFINED_LENGTH)
            dataset = read_partial(reader, ends, force=True)
            reader.detach()
    except Unreadable:
        raise
    except Exception as error:  # the parser raises many kinds
        raise Unreadable("The DICOM file is damaged or cut short. Send or export it again.") from error
    if not text(dataset.file_meta, "TransferSyntaxUID"):  # as in a bare data set, which is never compressed
        dataset.file_meta.add_new("TransferSyntaxUID", "UI", PLAIN_SYNTAXES[dataset.original_encoding])
    # Reading a value decodes it for good, and not every text survives that.
    raw = {keyword_for_tag(tag): element.value for tag, element in dataset.items() if element.is_raw}
    vars(dataset)["text_as_sent"] = {
        key: value for key, value in raw.items() if key and value and dictionary_VR(key) in TEXT_VRS
    }
    return dataset


def text_as_sent(dataset: Dataset) -> dict[str, bytes]:
    """By keyword, for a dataset that came from `parse`."""
    return dict(vars(dataset).get("text_as_sent", {}))


def pixel_bytes(dataset: Dataset) -> int:
    """Without reading them."""
    element = dataset.get_item("PixelData", keep_deferred=True)
    if not isinstance(element, RawDataElement) or element.value is not None:
        return len(element.value) if element is not None and isinstance(element.value, bytes) else 0
    if element.length != UNDEFINED_LENGTH:
        return element.length
    return Path(dataset.filename).stat().st_size - element.value_tell


def encoded(dataset: Dataset) -> bytes:
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()
