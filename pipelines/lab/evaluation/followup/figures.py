"""Follow-up, on real photographs under known warps and lighting, with lesions painted in and out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pipelines.followup.change import Fate, Mark, Visit
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import centres, circle, grow
from pipelines.imaging.resampling import resize
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Split, samples
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.followup import pairs
from pipelines.lab.evaluation.followup.pairs import change_of, visit_of
from pipelines.lab.evaluation.followup.retakes import moved_mask
from pipelines.lab.evaluation.metrics import Evaluation, Rows
from pipelines.lab.evaluation.painted import Take, visits_of
from pipelines.lab.evaluation.threads import each
from pipelines.model.structures import OUTLINED_LESIONS

FATES = list(Fate)
NEAR_PX = 3


class Tally(NamedTuple):
    registered: bool
    marks: Array  # by true fate and by the fate marked
    too_faint: int
    lesions: Array  # It counts the true lesions marked right, marked at all, in the shared area, and in both visits.


def with_true_masks(visit: Visit, take: Take) -> Visit:
    return replace(visit, lesions={lesion: take.labels == number for number, lesion in enumerate(OUTLINED_LESIONS, 1)})


def as_seen_in(later: Take, earlier: Take, mask: Mask) -> Mask:
    """Takes a mask of the earlier take to the later one, by way of the source."""
    source = np.zeros(mask.shape, np.uint8)
    x, y = earlier.places[mask].round().astype(int).T
    source[y, x] = 1
    return moved_mask(cv2.morphologyEx(source, cv2.MORPH_CLOSE, np.ones((2, 2), np.uint8)) > 0, later.places)


def true_fates(earlier: Take, later: Take) -> Array:
    """Gives the fate at each pixel of the later take. Whatever lies on unpainted retina was there both times."""
    gone, new = (moved_mask(take.unshared, later.places) for take in (earlier, later))
    return np.select([gone, new], [FATES.index(Fate.GONE), FATES.index(Fate.NEW)], FATES.index(Fate.STILL))


def true_fate_of(mark: Mark, fates: Array, drawn: Mask) -> int:
    """Gives the fate of most drawn pixels in the mark's circle, since the middle of a crescent lies outside it."""
    inside = circle(fates.shape, (mark.y, mark.x), mark.radius_px + 1)
    return int(np.bincount(fates[inside & drawn if (inside & drawn).any() else inside], minlength=1).argmax())


def tally_of(takes: Sequence[Take], visits: Sequence[Visit]) -> Tally:
    (earlier, later), change = takes, change_of(*visits)
    fates, both = true_fates(earlier, later), later.known & as_seen_in(later, earlier, earlier.known)
    scale = fates.shape[1] / change.later.shape[1] if change else 1
    shared = resize(change.shared.astype(np.uint8), *fates.shape) > 0 if change else np.zeros_like(both)
    before, after = (np.any([np.zeros_like(both), *visit.lesions.values()], axis=0) for visit in visits)
    drawn = after | as_seen_in(later, earlier, before & earlier.known)

    marks, marked = np.zeros((len(FATES), len(FATES))), np.zeros((len(FATES), *fates.shape), np.uint8)
    for unscaled in change.marks if change else ():
        mark = unscaled._replace(x=unscaled.x * scale, y=unscaled.y * scale, radius_px=unscaled.radius_px * scale)
        marks[true_fate_of(mark, fates, drawn), FATES.index(mark.fate)] += 1
        centre = round(mark.x), round(mark.y)
        cv2.circle(marked[FATES.index(mark.fate)], centre, round(mark.radius_px + NEAR_PX), 1, -1)

    lesions, near_drawn = np.zeros(4), grow(drawn, NEAR_PX)
    gone = (earlier.labels > 0) & moved_mask(earlier.unshared, earlier.places)
    true = (later.labels > 0) | as_seen_in(later, earlier, gone)
    for x, y in centres(true).round().astype(int):
        if both[y, x]:
            found = marked[:, y, x] * near_drawn[y, x]
            lesions += (found[fates[y, x]], found.any(), shared[y, x], 1)
    return Tally(change is not None, marks, change.too_faint if change else 0, lesions)


def label_figures(tallies: Sequence[tuple[str, Tally]]) -> Rows:
    marks = [(patient, tally.marks) for patient, tally in tallies]
    lesions = [(patient, tally.lesions) for patient, tally in tallies]

    def share(part: float, whole: float) -> float:
        return float(part / whole) if whole else np.nan

    yield "Pairs of one eye registered", metrics.mean((patient, tally.registered) for patient, tally in tallies)
    yield "Marks labelled right", metrics.figure(marks, lambda sums: share(np.trace(sums), sums.sum()))
    drawn = [
        (patient, np.array([np.trace(pair.marks), pair.marks.sum() + pair.too_faint])) for patient, pair in tallies
    ]
    yield "The same, with lesions too faint to mark as wrong", metrics.figure(drawn, lambda sums: share(*sums))
    for index, fate in enumerate(FATES):
        of_fate = [(patient, np.array([counts[index, index], counts[:, index].sum()])) for patient, counts in marks]
        yield f'Marks "{fate}" that are right', metrics.figure(of_fate, lambda sums: share(*sums))
    changed = [FATES.index(Fate.NEW), FATES.index(Fate.GONE)]
    on_changes = metrics.figure(marks, lambda sums: share(sums[changed, changed].sum(), sums[changed].sum()))
    yield "Marks on painted changes that say so", on_changes
    yield "True lesions in the shared area", metrics.figure(lesions, lambda sums: share(sums[2], sums[3]))
    yield "True lesions labelled right, of those marked", metrics.figure(lesions, lambda sums: share(sums[0], sums[1]))
    yield "True lesions labelled right, of all", metrics.figure(lesions, lambda sums: share(sums[0], sums[3]))


def evaluate(data: Path, models: Models, split: Split) -> Evaluation:
    eyes = samples(data, "fundus/idrid_seg", split)

    def followed(number: int) -> tuple[Tally, Tally, Visit]:
        takes = visits_of(eyes[number], np.random.default_rng(number))
        visits = [visit_of(take.pixels, models) for take in takes]
        outlined = [with_true_masks(visit, take) for visit, take in zip(visits, takes, strict=True)]
        return tally_of(takes, visits), tally_of(takes, outlined), replace(visits[0], lesions={})

    detected, outlined, visits = zip(*each(followed, range(len(eyes))), strict=True)
    patients = [eye.patient for eye in eyes]
    product = dict(label_figures(list(zip(patients, detected, strict=True))))
    named = {eye.path.stem: visit for eye, visit in zip(eyes, visits, strict=True)}
    return Evaluation(
        {
            "detected masks": product | dict(pairs.figures(data, models, split, named)),
            "true masks": dict(label_figures(list(zip(patients, outlined, strict=True)))),
        }
    )
