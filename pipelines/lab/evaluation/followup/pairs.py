"""Pairs of photographs that must register, and pairs that never may."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from pipelines.followup.change import Change, Fate, Mark, NotRegistered, Visit, compare
from pipelines.imaging.arrays import Array
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample, Split, read_index, samples
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.metrics import Figure, Rows
from pipelines.lab.evaluation.threads import each
from pipelines.model.findings import Findings
from pipelines.model.pipeline import DEFAULT
from pipelines.model.scan import Kind, Scan, Ungradable, Unsupported
from pipelines.registry import METHODS

FEW_EYES = 10
# Model-labelled by their vessels, and of any split. The time between them is unknown.
SAME_EYE = {
    Kind.FUNDUS: [
        ("IDRiD_68", "IDRiD_69"),
        ("22_A", "23_A"),
        ("IDRiD_013_train", "IDRiD_397_train"),
        ("IDRiD_299_train", "IDRiD_26"),
        ("IDRiD_271_train", "IDRiD_39"),
    ],
    Kind.UWF: [(f"UWF-mosaic-{a}", f"UWF-mosaic-{b}") for a, b in ((110, 112), (110, 120), (113, 119), (108, 115))],
}
SAME_EYE_SETS = ("fundus/idrid_seg", "fundus/idrid_grading_small", "fundus/fives", "uwf/mshf")


def findings_of(rgb: Array, models: Models, kind: Kind) -> Findings | None:
    try:
        return METHODS[kind][DEFAULT].analyze(Scan(kind, rgb[None]), models)
    except (Ungradable, Unsupported):
        return None


def visit_with(rgb: Array, found: Findings | None) -> Visit:
    if not found:
        return Visit(rgb, {}, {})
    lesions = {lesion: drawn.mask[0] for lesion, drawn in found.outlines.lesions.items()}
    return Visit(rgb, lesions, {part: mask[0] for part, mask in found.outlines.anatomy.items()})


def visit_of(rgb: Array, models: Models, kind: Kind = Kind.FUNDUS) -> Visit:
    return visit_with(rgb, findings_of(rgb, models, kind))


def change_of(earlier: Visit, later: Visit) -> Change | None:
    try:
        return compare(earlier, later)
    except NotRegistered:
        return None


def mirrored(visit: Visit) -> Visit:
    return Visit(visit.pixels[:, ::-1].copy(), {}, {part: mask[:, ::-1] for part, mask in visit.anatomy.items()})


def with_camera_marks(rgb: Array) -> Array:
    """Paints the same dust, hairs and caption on every photograph."""
    rng, marked, width = np.random.default_rng(0), rgb.copy(), rgb.shape[1]
    for x, y in (rng.uniform(0.15, 0.75, (30, 2)) * width).astype(int).tolist():
        cv2.circle(marked, (x, y), int(rng.uniform(0.003, 0.012) * width), (60, 25, 15), cv2.FILLED)
    for hair in (rng.uniform(0.2, 0.7, (3, 1, 2)) + rng.normal(0, 0.02, (3, 8, 2)).cumsum(axis=1)) * width:
        cv2.polylines(marked, [hair.astype(np.int32)], False, (70, 25, 15), width // 300)
    return cv2.putText(marked, "CLINIC 45 OD", (width // 4, width // 6), 0, width / 700, (255, 255, 255), width // 400)


def fellow_eyes(data: Path, split: Split) -> list[list[Sample]]:
    every = [*samples(data, "fundus/chase_db1", split), *samples(data, "fundus/odir", split)]
    patients = ([s for s in every if s.patient == patient] for patient in dict.fromkeys(s.patient for s in every))
    return [eyes for eyes in patients if len(eyes) == 2][:FEW_EYES]


def registered(changes: Iterable[Change | None]) -> Figure:
    return metrics.mean((str(number), change is not None) for number, change in enumerate(changes))


def either_way_round(pairs: Iterable[Sequence[Visit]]) -> list[Change | None]:
    """Compares each pair as it is and mirrored, so that once the discs are on the same side."""
    return each(lambda pair: change_of(*pair), ((a, turned) for a, b in pairs for turned in (b, mirrored(b))))


def same_eye_pairs(data: Path, kind: Kind) -> list[list[Sample]]:
    named = {sample.path.stem: sample for name in SAME_EYE_SETS for sample in read_index(data / name)}
    return [[named[name] for name in pair] for pair in SAME_EYE[kind]]


def claiming_change(pairs: Iterable[tuple[str, Sequence[Mark]]]) -> Figure:
    """Gives the share of the marks that claim a change, from each pair's patient and marks."""
    tallies = [(name, np.array([sum(m.fate is not Fate.STILL for m in marks), len(marks)])) for name, marks in pairs]
    return metrics.figure(tallies, lambda t: float(t[0] / max(t[1], 1)))


def same_eye_figures(data: Path, models: Models) -> Rows:
    for kind in SAME_EYE:
        visits = ([visit_of(s.photograph(), models, kind) for s in pair] for pair in same_eye_pairs(data, kind))
        changes = [change_of(*pair) for pair in visits]
        yield f"Real {kind} pairs of one eye registered", registered(changes)
        marks = [(str(number), change.marks) for number, change in enumerate(changes) if change]
        yield f"Real {kind} pairs: marks that say change", claiming_change(marks)


def figures(data: Path, models: Models, split: Split, named: dict[str, Visit]) -> Rows:
    """`named` holds a visit for each of the outlined photographs."""
    strangers = [(named[a], named[b]) for a, b in pairwise(named) if (a, b) not in SAME_EYE[Kind.FUNDUS]]
    yield "Different eyes registered, also mirrored", registered(either_way_round(strangers))
    dusty = each(lambda visit: visit_of(with_camera_marks(visit.pixels), models), list(named.values())[:FEW_EYES])
    yield "Different eyes with the same dust and caption registered", registered(map(change_of, dusty, dusty[1:]))
    fellows = each(lambda eyes: [visit_of(eye.photograph(), models) for eye in eyes], fellow_eyes(data, split))
    yield "Fellow eyes registered, also mirrored", registered(either_way_round(fellows))
    yield from same_eye_figures(data, models)
