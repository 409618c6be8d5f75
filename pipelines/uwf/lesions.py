"""From a method's maps of the view to scores, and to the masks that are drawn."""

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import Regions
from pipelines.inference.models import Models
from pipelines.model.structures import (
    COTTON_WOOL_SPOT,
    HARD_EXUDATE,
    HEMORRHAGE,
    MICROANEURYSM,
    OUTLINED_LESIONS,
    Lesions,
    Structure,
)
from pipelines.photograph.maps import NOT_ASSESSED, Maps
from pipelines.uwf.artefacts import OUTLINE, where_gradable, without_glints
from pipelines.uwf.place.placing import Placed
from pipelines.uwf.place.scale import PIXEL_MM

MODEL = "uwf_lesions"
FOVEOLA_MM = 0.35
VALLEY = 0.7  # This is a share of the nearest peak.
LEAST_COVER = 0.4  # This is a share of a pixel of the source.
ALONE = "_alone"
COARSE, COARSE_MM = "_coarse", 0.032  # This is the size at 1000 px for 133 degrees.
# The largest pixel in which a class still shows.
COARSEST_MM = {HARD_EXUDATE: 0.05, COTTON_WOOL_SPOT: 0.12, HEMORRHAGE: 0.12, MICROANEURYSM: 0.025}


def visible(pixel_mm: float) -> list[Structure]:
    return [lesion for lesion in OUTLINED_LESIONS if pixel_mm <= COARSEST_MM[lesion]]


def not_assessed(lesions: dict[Structure, Lesions]) -> tuple[str, ...]:
    coarse = (f"{lesion.label.lower()}s (too few pixels)" for lesion in OUTLINED_LESIONS if lesion not in lesions)
    # No wide-field image with drusen was there to learn from or to test on.
    never = (*NOT_ASSESSED, "drusen", "lesions on the disc", "retina outside the gradable area")
    return (*(coarse if lesions else ["every kind of lesion"]), *never)


def lesion_maps(placed: Placed, models: Models) -> Maps:
    output = models[MODEL].tiled(placed.view.network_input, placed.view.field)
    maps = {lesion: output[..., index] for index, lesion in enumerate(OUTLINED_LESIONS)}
    maps[COTTON_WOOL_SPOT] = cv2.GaussianBlur(maps[COTTON_WOOL_SPOT], (0, 0), 2)  # A wide one then peaks higher.
    # A young fovea has a glint of its own.
    maps = without_glints(where_gradable(maps, placed), placed.pole() & ~placed.pole(FOVEOLA_MM))
    return maps | {HARD_EXUDATE: parted(maps[HARD_EXUDATE])}


def parted(lesion_map: Array) -> Array:
    """Clears the valleys between neighbours, since exudates crowd and would be counted as one."""
    return np.asarray(lesion_map * (lesion_map >= VALLEY * cv2.dilate(lesion_map, np.ones((5, 5), np.uint8))))


def at_scale(thresholds: dict[str, float], pixel_mm: float) -> dict[str, float]:
    """Coarser pixels give lower peaks, so thresholds are for two sizes. A coarse lesion needs no company."""
    sizes = {key: (fine, thresholds.get(key + COARSE, 0 if ALONE in key else fine)) for key, fine in thresholds.items()}
    return {key: float(np.interp(pixel_mm, (PIXEL_MM, COARSE_MM), at_each)) for key, at_each in sizes.items()}


def against(peak: float, threshold: float) -> float:
    """Scales a peak to a score from 0 to 1, with the threshold at a half."""
    return float(np.interp(peak, (0, threshold, 1), (0, 0.5, 1)))


def scores_of(peaks: dict[Structure, float], thresholds: dict[str, float]) -> dict[Structure, float]:
    """A faint lesion counts only in an eye with a clear haemorrhage or exudate, and a clear one in any."""
    faint = {lesion: against(peak, thresholds[lesion.key]) for lesion, peak in peaks.items()}
    alone = {lesion: max(thresholds[lesion.key], thresholds.get(lesion.key + ALONE, 0)) for lesion in peaks}
    clear = {lesion: against(peak, alone[lesion]) for lesion, peak in peaks.items()}
    context = max(clear.get(lesion, 0) for lesion in (HEMORRHAGE, HARD_EXUDATE))
    return {lesion: max(clear[lesion], min(faint[lesion], context)) for lesion in peaks}


def read(placed: Placed, maps: Maps, thresholds: dict[str, float]) -> dict[Structure, Lesions]:
    thresholds = at_scale(thresholds, placed.pixel_mm)
    found = {lesion: Regions(maps[lesion] >= OUTLINE) for lesion in visible(placed.pixel_mm)}
    scores = scores_of({lesion: float(maps[lesion].max()) for lesion in found}, thresholds)
    lesions = {}
    for lesion, regions in found.items():
        kept = regions.only((regions.peaks(maps[lesion]) >= thresholds[lesion.key]) & (scores[lesion] >= 0.5))
        mask = placed.view.in_source(kept, lambda cover: cover >= LEAST_COVER) & placed.field
        # A dot can be lost on the way to a coarser source, and a score of a half says that something is drawn.
        lesions[lesion] = Lesions(mask[None], scores[lesion] if mask.any() else min(scores[lesion], 0.49))
    return lesions
