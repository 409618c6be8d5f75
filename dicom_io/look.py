"""What an image looks like, so that a copy in another encoding can be told from a correction."""

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import Self

import numpy as np
from PIL import Image
from pydantic import BaseModel
from pydicom import Dataset, uid

from dicom_io import codes
from dicom_io.header import eye_of, text
from dicom_io.pixels import syntax_of
from dicom_io.read_back import Report
from dicom_io.values import PROVENANCE, geometry_values
from pipelines.types import Array, Eye, Scan

LOOK_FILE = "look.json"
LOSSLESS = {
    *uid.UncompressedTransferSyntaxes,
    *(uid.RLELossless, uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless),
    *(uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL),
}
MOST_FRAMES, MOST_BLOCKS, LEAST_BLOCK_PX = 4, 24, 16
SAMPLED_PX = 512  # along the shorter side, at least
CODEC_NOISE = 4  # of 255, in the mean of a block


class Likeness(Enum):
    SAME = auto()
    OTHER = auto()
    UNSURE = auto()


class Look(BaseModel):
    pixel_digest: str
    eye: Eye | None
    geometry: dict[str, float]  # as the header states it, by the report's codes
    is_lossy: bool = False
    thumbnail: str | None = None  # the mean brightness of blocks, in hexadecimal

    @classmethod
    def of(cls, scan: Scan, sources: Sequence[Dataset], pixel_digest: str) -> Self:
        return cls(
            pixel_digest=pixel_digest,
            eye=eye_of(sources[0]),
            geometry={name.value: value for name, value, _ in geometry_values(scan.geometry) if value},
            is_lossy=any(
                text(one, "LossyImageCompression") == "01" or syntax_of(one) not in LOSSLESS for one in sources
            ),
            thumbnail=thumbnail_of(scan.pixels).hex(),
        )

    @classmethod
    def recorded_in(cls, report: Report) -> Self:
        """A report has no thumbnail, and its geometry is the header's only where no other scale is named."""
        is_stated = report.text(codes.SCALE_FROM) in ("", "geometry")
        numbers = {number.name.value: number.value for number in report.numbers if number.group == PROVENANCE}
        return cls(pixel_digest=report.text(codes.PIXEL_DIGEST), eye=report.eye, geometry=numbers if is_stated else {})

    def likeness_to(self, earlier: "Look") -> Likeness:
        """Two decoders give one JPEG slightly different pixels, and an archive may compress with loss.

        An archive may also drop attributes, so only what this copy states can contradict the earlier one.
        """
        shared = self.geometry.keys() & earlier.geometry.keys()
        is_rescaled = any(not math.isclose(self.geometry[key], earlier.geometry[key], rel_tol=1e-3) for key in shared)
        if is_rescaled or self.eye not in (None, earlier.eye):
            return Likeness.OTHER
        if self.pixel_digest == earlier.pixel_digest:
            return Likeness.SAME
        if not (self.is_lossy or earlier.is_lossy):
            return Likeness.OTHER
        if self.thumbnail is None or earlier.thumbnail is None:
            return Likeness.UNSURE
        now, then = bytes.fromhex(self.thumbnail), bytes.fromhex(earlier.thumbnail)
        is_close = len(now) == len(then) and all(abs(a - b) <= CODEC_NOISE for a, b in zip(now, then, strict=True))
        return Likeness.SAME if is_close else Likeness.OTHER


def thumbnail_of(pixels: Array) -> bytes:
    shorter_px = min(pixels.shape[1:3])
    step, blocks = max(shorter_px // SAMPLED_PX, 1), min(shorter_px // LEAST_BLOCK_PX, MOST_BLOCKS)
    frames = pixels[:: math.ceil(len(pixels) / MOST_FRAMES), ::step, ::step]
    grey = (Image.fromarray(np.ascontiguousarray(frame)).convert("L") for frame in frames)
    return b"".join(frame.resize((blocks, blocks), Image.Resampling.BOX).tobytes() for frame in grey)
