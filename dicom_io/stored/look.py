"""What an image looks like, and whose it is, so that a copy in another encoding can be told from a correction."""

import logging
import math
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image
from pydantic import BaseModel
from pydicom import Dataset, uid

from dicom_io import codes
from dicom_io.files import parse
from dicom_io.header import eye_of, text
from dicom_io.provenance import PROVENANCE, digest_of_pixels, geometry_quantities
from dicom_io.read.layout import syntax_of
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import group
from dicom_io.read.scan import read_scan
from dicom_io.stored.person import Person
from dicom_io.stored.read_back import Report
from pipelines.imaging.arrays import Array
from pipelines.model.scan import Eye, Kind, Scan, Unsupported

log = logging.getLogger(__name__)

LOOK_FILE = "look.json"
LOSSLESS = {
    *uid.UncompressedTransferSyntaxes,
    *(uid.RLELossless, uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless),
    *(uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL),
}
MOST_FRAMES, MOST_BLOCKS, LEAST_BLOCK_PX = 4, 24, 16
CODEC_NOISE = 4  # This is out of 255, in the mean of a block.


class Likeness(StrEnum):
    SAME = "same"
    OTHER = "other"
    UNSURE = "unsure"


class Look(BaseModel):
    kind: Kind
    person: Person
    eye: Eye | None
    pixel_digest: str = ""  # It is empty where the pixels are not known.
    shape: tuple[int, ...] | None = None
    geometry: dict[str, float] = {}  # This is what the header states, by the report's codes.
    is_lossy: bool = False
    thumbnail: str | None = None  # It holds the mean brightness of blocks, in hexadecimal.
    is_as_labelled: bool = False  # Release 0.1.0 believed the header, so a copy must be read in that way too.

    @classmethod
    def of_header(cls, kind: Kind, header: Dataset) -> Self:
        return cls(kind=kind, person=Person.of(header), eye=eye_of(header))

    @classmethod
    def of(cls, scan: Scan, sources: Sequence[Dataset], pixel_digest: str) -> Self:
        look = cls.of_header(scan.kind, sources[0])
        look.pixel_digest, look.shape, look.thumbnail = pixel_digest, scan.shape, thumbnail_of(scan.pixels).hex()
        look.geometry = {stated.name.code: stated.value for stated in geometry_quantities(scan.geometry)}
        look.is_lossy = any(map(is_lossy, sources))
        return look

    @classmethod
    def recorded_in(cls, report: Report) -> Self:
        """A report has no thumbnail, and its geometry is the header's only where no other scale is named."""
        is_stated = report.text(codes.SCALE_FROM) in ("", "geometry")
        numbers = {stated.name.code: stated.value for stated in report.facts.quantities if stated.subject == PROVENANCE}
        return cls(
            kind=report.kind,
            person=Person.of(report.dataset),
            eye=report.eye,
            pixel_digest=report.text(codes.PIXEL_DIGEST),
            geometry=numbers if is_stated else {},
            is_as_labelled=report.text(codes.VERSION) == "0.1.0",
        )

    @property
    def is_blank(self) -> bool:
        """Any two patients may have such a picture in common."""
        blocks = bytes.fromhex(self.thumbnail or "")
        return bool(blocks) and max(blocks) - min(blocks) <= CODEC_NOISE

    def relabels(self, earlier: "Look") -> bool:
        """Tells whether it names another patient or eye. An attribute that an archive dropped contradicts nothing."""
        return self.person.contradicts(earlier.person) or self.eye not in (None, earlier.eye)

    def likeness_to(self, earlier: "Look") -> Likeness:
        """Two decoders give one JPEG slightly different pixels, and an archive may compress with loss."""
        shared = self.geometry.keys() & earlier.geometry.keys()
        is_rescaled = any(not math.isclose(self.geometry[key], earlier.geometry[key], rel_tol=1e-3) for key in shared)
        if is_rescaled or self.relabels(earlier):
            return Likeness.OTHER
        if not (self.pixel_digest and earlier.pixel_digest):
            return Likeness.UNSURE
        if earlier.shape not in (None, self.shape):
            return Likeness.OTHER
        if self.pixel_digest == earlier.pixel_digest:
            return Likeness.SAME
        if not (self.is_lossy or earlier.is_lossy):
            return Likeness.OTHER
        if self.thumbnail is None or earlier.thumbnail is None:
            return Likeness.UNSURE
        now, then = bytes.fromhex(self.thumbnail), bytes.fromhex(earlier.thumbnail)
        is_close = all(
            abs(block - earlier_block) <= CODEC_NOISE for block, earlier_block in zip(now, then, strict=True)
        )
        return Likeness.SAME if is_close else Likeness.OTHER


def is_lossy(source: Dataset) -> bool:
    return text(source, "LossyImageCompression") == "01" or syntax_of(source) not in LOSSLESS


def thumbnail_of(pixels: Array) -> bytes:
    blocks = max(min(min(pixels.shape[1:3]) // LEAST_BLOCK_PX, MOST_BLOCKS), 1)
    frames = pixels[:: math.ceil(len(pixels) / MOST_FRAMES)]
    grey = (Image.fromarray(np.ascontiguousarray(frame)).convert("L") for frame in frames)
    return b"".join(frame.resize((blocks, blocks), Image.Resampling.BOX).tobytes() for frame in grey)


def likeness_of(files: Sequence[Path], earlier: Look) -> Likeness:
    """Compares an image with the files that took its place. What cannot be read is no evidence of a correction."""
    try:
        datasets = [parse(file) for file in files]
        if any(Look.of_header(earlier.kind, dataset).relabels(earlier) for dataset in datasets):
            return Likeness.OTHER
        sources, *others = group((dataset, dataset) for dataset in datasets)
        if others:  # An archive has so far re-encoded only some of the B-scans.
            return Likeness.UNSURE
        scan = read_scan(earlier.kind, sources, earlier.is_as_labelled)
    except (Unreadable, Unsupported):
        log.debug("An image that was sent again cannot be read", exc_info=True)
        return Likeness.UNSURE
    return Look.of(scan, sources, digest_of_pixels(scan.pixels)).likeness_to(earlier)
