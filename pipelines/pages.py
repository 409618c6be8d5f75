"""Tells an image from a report page or a montage that holds one, on which counts would mix eyes or miss the scale."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import circle, grow, label, shrink
from pipelines.imaging.resampling import rescale, thumbnail
from pipelines.model.scan import Unsupported

EXPORT = "Export each image on its own."
LIGHT, EVEN = 100, 8  # These are levels out of 255.
LEAST_PAPER_BORDER, PAPER_SHARES = 0.9, (0.15, 0.97)  # An image that is all white is burnt out.
COLOURED, RIM_PX = 12, 12
CORE = 0.7  # This is a share of the radius of the largest circle that fits a picture.
BLACK, ROUND, MOST_LIT = 12, 0.93, 0.95
PAGE_PX, GROUND_PX = 1600, 21
INK, PLAIN_GROUND = 90, 3
LETTER_PX = (5, 50)
MOST_LETTERS = 60  # This is more than a scale bar, a name and a date.
MOST_CAPTION_LETTERS = 200  # A photograph has room for more in its corners.


def require_no_page(rgb: Array) -> None:
    if lies_on_paper(thumbnail(rgb, 256)):
        raise Unsupported(f"This is a page, or an image on a light ground. {EXPORT}")
    if letters_in(cv2.extractChannel(rgb, 2)) > MOST_CAPTION_LETTERS:  # Lesions show least in blue.
        raise Unsupported(f"This is a page with text on it, not a plain photograph. {EXPORT}")


def require_one_picture(rgb: Array) -> None:
    """Call this only for a gradable image, since glare or darkness can break one field into pieces."""
    small = thumbnail(rgb, 256)
    if pictures_in(small) > 1 and not is_one_aperture(small):
        raise Unsupported(f"This holds several pictures, as a report or a montage does. {EXPORT}")


def require_plain_b_scan(grey: Array) -> None:
    if letters_in(grey) > MOST_LETTERS:
        raise Unsupported(f"This is a page with text on it, not a plain B-scan. {EXPORT}")


def lies_on_paper(small: Array) -> bool:
    border = np.ones(small.shape[:2], bool)
    border[2:-2, 2:-2] = False
    shade = np.median(small[border])
    paper = np.abs(small - shade).max(axis=2) <= EVEN
    is_framed = shade > LIGHT and paper[border].mean() > LEAST_PAPER_BORDER
    return bool(is_framed and PAPER_SHARES[0] < paper.mean() < PAPER_SHARES[1])


def pictures_in(small: Array) -> int:
    """Counts coloured areas of like size. Their cores stay apart where their rims touch."""
    colour = np.ptp(small, axis=2)
    coloured = shrink(colour > min(COLOURED, np.percentile(colour, 95) / 8), RIM_PX).astype(np.uint8)
    outlines, _ = cv2.findContours(coloured, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(coloured, outlines, -1, 1, cv2.FILLED)
    depth = cv2.distanceTransform(np.pad(coloured, 1), cv2.DIST_L2, 5)
    return label(depth > CORE * depth.max())[0]


def is_one_aperture(small: Array) -> bool:
    """A reflex or a grey shadow can part a photograph's colours, but it leaves one lit circle on black."""
    lit = shrink(small.max(axis=2) > BLACK, 3)  # This drops a caption in the corner.
    (x, y), radius = cv2.minEnclosingCircle(np.argwhere(lit)[:, ::-1].astype(np.float32))
    return bool(lit.mean() < MOST_LIT and lit.sum() > ROUND * circle(lit.shape, (y, x), radius).sum())


def letters_in(grey: Array) -> int:
    """Counts small, strong marks on a plain ground beside blank space. Speckle on black has no such space."""
    page = rescale(grey, min(PAGE_PX / max(grey.shape), 1))
    spread = cv2.morphologyEx(page, cv2.MORPH_GRADIENT, np.ones((GROUND_PX, GROUND_PX), np.uint8))
    if spread.max() <= INK:  # Most photographs end here and save the medians.
        return 0
    contrast = cv2.absdiff(page, cv2.medianBlur(page, GROUND_PX))
    ink = (contrast > INK) & (cv2.medianBlur(contrast, GROUND_PX) <= PLAIN_GROUND)
    ink &= grow(spread <= 2 * EVEN, 3 * GROUND_PX)
    heights = cv2.connectedComponentsWithStats(ink.astype(np.uint8))[2][1:, cv2.CC_STAT_HEIGHT]
    return int(np.sum((heights >= LETTER_PX[0]) & (heights <= LETTER_PX[1])))
