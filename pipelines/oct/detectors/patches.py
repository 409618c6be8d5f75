"""The patch method: one row of patches along the inner segments, a classifier, and a U-Net on those that it passes."""

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.inference.models import Models
from pipelines.oct.b_scan import BScan

CLASSIFIER, UNET = MODELS = ("oct_patch_classifier", "oct_patch_unet")
PATCH_PX, TRAINING_STEP_PX = 128, 32  # These are the paper's.

Corner = tuple[int, int]  # a patch's top row and left column


def row_of_patches(b_scan: BScan, step_px: int) -> list[Corner]:
    """Lays a row of patches, each centred on the inner segments. The last ends at the right edge."""
    last_top, last_left = np.maximum(np.subtract(b_scan.image.shape, PATCH_PX), 0).tolist()
    return [
        (int(np.clip(b_scan.layers.inner_segments[left : left + PATCH_PX].mean() - PATCH_PX / 2, 0, last_top)), left)
        for left in (*range(0, last_left, step_px), last_left)
    ]


def training_patches(b_scan: BScan) -> list[Corner]:
    """Lays three overlapping rows of patches."""
    row = row_of_patches(b_scan, TRAINING_STEP_PX)
    return [(max(top + shift, 0), left) for top, left in row for shift in (-TRAINING_STEP_PX, 0, TRAINING_STEP_PX)]


def window(corner: Corner) -> tuple[slice, slice]:
    top, left = corner
    return slice(top, top + PATCH_PX), slice(left, left + PATCH_PX)


def foci_map(b_scan: BScan, models: Models) -> Array:
    stitched = np.zeros(b_scan.image.shape, np.float32)
    for place in map(window, row_of_patches(b_scan, PATCH_PX)):
        rows, columns = b_scan.image[place].shape
        patch = np.pad(b_scan.image[place], ((0, PATCH_PX - rows), (0, PATCH_PX - columns)))[..., None]
        if models[CLASSIFIER](patch).item() >= 0.5:
            stitched[place] = np.maximum(stitched[place], models[UNET](patch)[:rows, :columns, 0])
    return stitched
