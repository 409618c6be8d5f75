"""Where each pixel of the later picture lies in the earlier one: roughly by keypoints, and then by blocks."""

import cv2
import numpy as np

from pipelines.followup.picture import Picture
from pipelines.followup.warp import Warp
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import grow, shrink
from pipelines.imaging.resampling import rescale

KEYPOINT_SCALE, KEYPOINTS = 0.5, 2000
DISTINCT = 0.9  # This is the best match's distance over the second best's.
ROUGH_PX = 12  # This is what a similarity leaves of the retina's curvature.
LEAST_MATCHES = 8
MOST_ZOOM, MOST_ROLL_DEG, MOST_SQUASH = 2.5, 45, 0.15
BLOCK_PX, STEP_PX = 48, 32
SEARCHES_PX = (20, 12, 5)
LEAST_CORRELATION = 0.5
LEAST_VESSEL_SHARE = 0.02  # This is a share of a block.


def register(earlier: Picture, later: Picture) -> Array | None:
    """Gives each pixel's x and y. Only vessels are matched, since dust, notches and captions belong to the camera."""
    sources, targets = keypoint_matches(earlier, later)
    if len(sources) < LEAST_MATCHES:
        return None
    warp = Warp.fit(sources, targets, later.field.shape, ROUGH_PX / 3)
    moving, fixed = along_vessels(earlier), along_vessels(later)
    for search_px in SEARCHES_PX:
        so_far = cv2.remap(moving, warp.everywhere(), None, cv2.INTER_LINEAR)
        sources, found = block_matches(so_far, fixed, later.vessels, search_px)
        if len(sources) < LEAST_MATCHES:
            return None
        warp = Warp.fit(sources, warp.at(found), later.field.shape, 1)
    return warp.everywhere() if is_plausible(warp.affine[:2]) else None


def keypoints(picture: Picture) -> tuple[Array, Array | None]:
    """Finds keypoints and their descriptors on the drawn vessels, which look the same in any light."""
    drawn = cv2.GaussianBlur(rescale(picture.vessels * np.uint8(255), KEYPOINT_SCALE), (0, 0), 1)
    points, descriptors = cv2.SIFT.create(KEYPOINTS, edgeThreshold=20).detectAndCompute(drawn, None)
    return np.array([point.pt for point in points], np.float32) / KEYPOINT_SCALE, descriptors


def keypoint_matches(earlier: Picture, later: Picture) -> tuple[Array, Array]:
    """Finds places in the later and in the earlier picture that agree on one plausible turn, zoom and shift."""
    (sources, wanted), (targets, offered) = keypoints(later), keypoints(earlier)
    nothing = sources[:0], targets[:0]
    if wanted is None or offered is None or len(offered) < LEAST_MATCHES:
        return nothing
    ranked = cv2.BFMatcher().knnMatch(wanted, offered, k=2)
    distinct = [best for best, second in ranked if best.distance < DISTINCT * second.distance]
    # One match a target: many on one would all agree on a zoom of zero.
    pairs = {match.trainIdx: match.queryIdx for match in sorted(distinct, key=lambda match: -match.distance)}
    if len(pairs) < LEAST_MATCHES:
        return nothing
    sources, targets = sources[list(pairs.values())], targets[list(pairs)]
    matrix, agree = cv2.estimateAffinePartial2D(sources, targets, ransacReprojThreshold=ROUGH_PX, maxIters=20000)
    if matrix is None or not is_plausible(matrix[:, :2]):
        return nothing
    return sources[agree.ravel() > 0], targets[agree.ravel() > 0]


def is_plausible(matrix: Array) -> bool:
    """A camera may turn and zoom. It does not mirror or squash."""
    (a, b), (c, d) = matrix
    turn, mirroring = complex(a + d, c - b) / 2, complex(a - d, c + b) / 2
    upright = abs(np.angle(turn, deg=True)) < MOST_ROLL_DEG
    return bool(upright and 1 / MOST_ZOOM < abs(turn) < MOST_ZOOM and abs(mirroring) < MOST_SQUASH * abs(turn))


def along_vessels(picture: Picture) -> Array:
    near = grow(picture.vessels, 6) & shrink(picture.field, 4)
    return np.asarray(np.clip(picture.detail, -1, 1) * cv2.blur(near.astype(np.float32), (7, 7)))


def block_matches(moving: Array, fixed: Array, vessels: Mask, search_px: int) -> tuple[Array, Array]:
    """Gives the middles of the blocks of `fixed` that hold vessels, and where each is found in `moving`."""
    moving = np.pad(moving, search_px)
    wide_px, matches = BLOCK_PX + 2 * search_px, []
    for top in range(0, fixed.shape[0] - BLOCK_PX, STEP_PX):
        for left in range(0, fixed.shape[1] - BLOCK_PX, STEP_PX):
            block = np.s_[top : top + BLOCK_PX, left : left + BLOCK_PX]
            if vessels[block].mean() < LEAST_VESSEL_SHARE or not fixed[block].any():
                continue
            around = moving[top : top + wide_px, left : left + wide_px]
            _, best, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(around, fixed[block], cv2.TM_CCOEFF_NORMED))
            if best > LEAST_CORRELATION and min(x, y) > 0 and max(x, y) < 2 * search_px:
                matches.append((left, top, left + x - search_px, top + y - search_px))
    middles = np.reshape(matches, (-1, 4)) + (BLOCK_PX - 1) / 2
    return middles[:, :2], middles[:, 2:]
