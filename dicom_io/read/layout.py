"""How the samples of an image really lie, which converters and wrappers often state wrongly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames

from dicom_io.files import pixel_bytes
from dicom_io.header import frame_count, number, text
from dicom_io.read.codestream import describe
from pipelines.imaging.arrays import Array

GREY, RGB, YBR, SUBSAMPLED = "MONOCHROME2", "RGB", "YBR_FULL", "YBR_FULL_422"
COLOUR_SPACES = {1: ("MONOCHROME1", GREY, "PALETTE COLOR"), 3: (RGB, YBR, SUBSAMPLED, "YBR_ICT", "YBR_RCT")}
WITH_ALPHA = 4  # A pixel with an alpha channel has this many samples.
CONVERTED_NEVER, CONVERTED_TWICE = (0, 128, 128), (0, 135, 0)  # Black looks so after a wrong conversion from YCbCr.
CORNER_PX = 4
PROBES = 50_000
CLEARLY_SMOOTHER = 0.95  # Noise is as rough in one layout as in any other, so it leaves the header standing.


class Layout(NamedTuple):
    samples: int
    bits: int  # These are allocated to each sample.
    photometric: str
    planar: bool = False

    @classmethod
    def stated_in(cls, header: Dataset) -> "Layout":
        samples, bits = int(number(header, "SamplesPerPixel")), int(number(header, "BitsAllocated"))
        planar = samples > 1 and bool(number(header, "PlanarConfiguration"))
        return cls(samples, bits, text(header, "PhotometricInterpretation"), planar)

    @property
    def is_consistent(self) -> bool:
        return self.photometric in COLOUR_SPACES.get(self.samples, ())

    @property
    def bytes_per_pixel(self) -> int:
        """A pixel takes this many bytes in uncompressed data."""
        return (2 if self.photometric == SUBSAMPLED else self.samples) * self.bits // 8

    def with_samples(self, samples: int) -> "Layout":
        """Returns a layout with this many samples. The colour space stays, if it can have so many."""
        fits = self.photometric in COLOUR_SPACES.get(samples, ())
        return Layout(samples, self.bits, self.photometric if fits else GREY if samples == 1 else RGB)


def syntax_of(dataset: Dataset) -> uid.UID:
    return uid.UID(text(getattr(dataset, "file_meta", Dataset()), "TransferSyntaxUID"))


def is_uncompressed(dataset: Dataset) -> bool:
    return syntax_of(dataset) in uid.UncompressedTransferSyntaxes


def fitting_layouts(dataset: Dataset) -> Iterator[Layout]:
    """Yields the layouts that account for every byte of uncompressed data. The data itself is not read."""
    stated = Layout.stated_in(dataset)
    pixels = frame_count(dataset) * int(number(dataset, "Rows")) * int(number(dataset, "Columns"))
    layouts = [stated.with_samples(samples)._replace(bits=bits) for samples in (3, 1) for bits in (8, 16)]
    layouts.append(Layout(WITH_ALPHA, 8, RGB))
    if stated.photometric == SUBSAMPLED:
        layouts += [Layout(3, bits, RGB) for bits in (8, 16)]
    elif stated.photometric == YBR:
        layouts.insert(0, Layout(3, 8, SUBSAMPLED))
    for layout in layouts:
        if pixel_bytes(dataset) - pixels * layout.bytes_per_pixel in (0, 1):  # An odd length is padded.
            yield layout
            if layout.samples == 3 and layout.photometric != SUBSAMPLED:
                yield layout._replace(planar=True)


def may_hold_colour(dataset: Dataset) -> bool:
    """Tells whether pixels that the header calls grey have room for colour, so that only decoding them can tell."""
    if is_uncompressed(dataset):
        return any(layout.samples > 1 for layout in fitting_layouts(dataset))
    return bool(pixel_bytes(dataset))


def layout_of(dataset: Dataset) -> Layout:
    """Returns the header's layout, unless the pixel data shows another. It reads the data: check its size first."""
    stated = Layout.stated_in(dataset)
    if is_uncompressed(dataset):
        return smoothest_layout(dataset, stated)
    # A codestream states its own samples, and its decoder knows their order.
    frame = next(generate_frames(dataset.PixelData, number_of_frames=frame_count(dataset)))
    if syntax_of(dataset) == uid.RLELossless:  # It starts with its number of segments, one for each byte of a pixel.
        return stated.with_samples(3 if frame[0] * 8 == 3 * stated.bits else stated.samples)
    stream = describe(frame)
    return stated.with_samples(stream.samples if stream else stated.samples)


def smoothest_layout(dataset: Dataset, stated: Layout) -> Layout:
    """In the right layout, each row of an image resembles the next.

    The number of bytes alone cannot tell a wrong header from a file that is cut short, or that has more frames.
    """
    data, columns = np.frombuffer(dataset.PixelData, np.uint8), int(number(dataset, "Columns"))
    if (fitting := list(fitting_layouts(dataset))) in ([], [stated]):
        return stated
    probes = np.random.default_rng(0).integers(len(data) * 3 // 4, size=PROBES)

    def roughness(layout: Layout) -> float:
        row_bytes = columns * (layout.bits // 8 if layout.planar else layout.bytes_per_pixel)
        return float(np.abs(data[probes].astype(int) - data.take(probes + row_bytes, mode="clip")).mean())

    # Grey that is stored as RGB is level along its rows, and could pass for three planes.
    if np.mean(data[probes // 3 * 3] == data[probes // 3 * 3 + 2]) > 0.98:
        fitting = [layout for layout in fitting if layout == stated or not layout.planar]
    best = min(fitting, key=roughness)
    if stated.is_consistent and not roughness(best) < CLEARLY_SMOOTHER * roughness(stated):
        return stated
    if stated.photometric == SUBSAMPLED and best.photometric == RGB and is_luma_and_chroma(data, best):
        return best._replace(photometric=YBR)
    return best


def is_luma_and_chroma(data: Array, layout: Layout) -> bool:
    """Decompressed samples may keep their old label. A retina has more green than blue, but more Cr than Cb."""
    if layout[:2] != (3, 8):
        return False
    whole = data[: len(data) // 3 * 3]
    _, second, third = whole.reshape(3, -1) if layout.planar else whole.reshape(-1, 3).T
    return bool(np.median(third[::97]) > np.median(second[::97]))


def has_surround(rgb: Array, colour: tuple[int, int, int]) -> bool:
    edges = np.r_[:CORNER_PX, -CORNER_PX:0]
    return bool(np.abs(np.median(rgb[np.ix_(edges, edges)], axis=(0, 1)) - colour).max() < 12)
