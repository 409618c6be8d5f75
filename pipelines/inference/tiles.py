"""Cuts an image into tiles, so that a network needs bounded memory."""

from itertools import product
from typing import NamedTuple

from pipelines.imaging.arrays import Mask

Window = tuple[slice, slice]  # rows and columns


class Tile(NamedTuple):
    kept: Window  # The tile answers for this part of the image.
    seen: Window  # The network is shown that part with its margin.


def tiles_over(wanted: Mask, size_px: int, margin_px: int = 0, overlap_px: int = 0) -> list[Tile]:
    """Gives the tiles that keep a wanted pixel.

    None sees more than `size_px`, and the kept parts share `overlap_px`.
    """

    def spans(length: int) -> list[slice]:
        if length <= size_px:
            return [slice(0, length)]
        kept_px = size_px - 2 * margin_px
        return [slice(start, start + kept_px) for start in range(0, length - overlap_px, kept_px - overlap_px)]

    def widened(span: slice) -> slice:
        return slice(max(span.start - margin_px, 0), span.stop + margin_px)

    windows = product(*map(spans, wanted.shape))
    return [Tile((rows, cols), (widened(rows), widened(cols))) for rows, cols in windows if wanted[rows, cols].any()]
