"""What a compressed frame says of itself. The codecs believe it, and claim its memory before they report its size."""

import struct
from typing import NamedTuple

JPEG, JPEG_2000, END = b"\xff\xd8", b"\xff\x4f\xff\x51", b"\xff\xd9"
FRAME_MARKERS = {*range(0xC0, 0xD0), 0xDE, 0xF7} - {0xC4, 0xC8, 0xCC}  # ITU-T T.81 table B.1; T.87 adds 0xF7
LOSSY_8_BIT = {(0xC0, 8), (0xC1, 8), (0xC2, 8)}  # Each is a marker and a precision.
COLOUR_MARKERS = (b"JFIF", b"Adobe")
MOST_SEGMENTS = 1000


class Codestream(NamedTuple):
    rows: int
    columns: int
    samples: int
    is_plain_jpeg: bool = False  # This is the lossy 8-bit JPEG that cameras write.
    states_colour: bool = False


def describe(frame: bytes) -> Codestream | None:
    """Reads a frame's own header. Returns None if the frame is not whole, or is not of JPEG, JPEG-LS or JPEG 2000."""
    if frame.rfind(END) < len(frame.rstrip(b"\0")) / 2:  # Some codecs would fill in the rest.
        return None
    try:
        return of_jpeg(frame) if frame.startswith(JPEG) else of_jpeg_2000(frame)
    except (struct.error, ValueError):
        return None


def of_jpeg(frame: bytes) -> Codestream | None:
    at, marked = len(JPEG), False
    for _ in range(MOST_SEGMENTS):
        _, marker, length = struct.unpack_from(">BBH", frame, at)
        if marker in FRAME_MARKERS:
            precision, rows, columns, samples = struct.unpack_from(">BHHB", frame, at + 4)
            components = frame[at + 10 : at + 10 + 3 * samples]
            subsampled, named = len(set(components[1::3])) > 1, components[::3] == b"RGB"
            return Codestream(rows, columns, samples, (marker, precision) in LOSSY_8_BIT, marked or subsampled or named)
        marked |= frame.startswith(COLOUR_MARKERS, at + 4)
        at += 1 if marker == 0xFF else 2 + length  # Any marker may follow fill bytes.
    return None


def of_jpeg_2000(frame: bytes) -> Codestream:
    """Reads the SIZ segment (ITU-T T.800 A.5.1), which JP2 boxes may precede."""
    right, bottom, left, top, samples = struct.unpack_from(">4I16xH", frame, frame.index(JPEG_2000) + 8)
    return Codestream(bottom - top, right - left, samples)
