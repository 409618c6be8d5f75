"""How often the marks claim a change between two real photographs of an eye that has not changed."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pipelines.followup.change import Mark
from pipelines.followup.likeness import alike_in_quality
from pipelines.inference.manifest import ChangeCheck
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample, Split, samples
from pipelines.lab.evaluation.followup.pairs import change_of, claiming_change, findings_of, same_eye_pairs, visit_with
from pipelines.lab.evaluation.followup.repeatability import spread
from pipelines.lab.evaluation.threads import each
from pipelines.model.scan import Kind

MOST_PAIRS = 100


class Pair(NamedTuple):
    patient: str
    marks: list[Mark] | None  # It is None where the two are unlike in quality, or are not registered.


def real_pairs(kind: Kind, data: Path, split: Split) -> Sequence[Sequence[Sample]]:
    """DeepDRiD has two views of each eye from one day. The wide-field pairs are too few to split."""
    if kind is Kind.UWF:
        return same_eye_pairs(data, kind)
    views = defaultdict(list)
    for sample in samples(data, "fundus/deepdrid", split):
        views[sample.patient, sample.row["eye"]].append(sample)
    by_patient = {patient: pair for (patient, _), pair in views.items() if len(pair) == 2}
    return spread(list(by_patient.values()), MOST_PAIRS)


def marked(pair: Sequence[Sample], kind: Kind, models: Models) -> Pair:
    photographs = [sample.photograph() for sample in pair]
    first, second = (findings_of(rgb, models, kind) for rgb in photographs)
    if not (first and second and alike_in_quality(first.quality, second.quality)):
        return Pair(pair[0].patient, None)
    change = change_of(*map(visit_with, photographs, (first, second)))
    return Pair(pair[0].patient, change.marks if change else None)


def check_of(pairs: Sequence[Pair]) -> ChangeCheck:
    with_marks = [(patient, marks) for patient, marks in pairs if marks]
    share, _, high, _ = claiming_change(with_marks) if with_marks else (0, 0, 1, 0)
    return ChangeCheck(
        pairs=len(pairs),
        compared=sum(marks is not None for _, marks in pairs),
        patients=len({patient for patient, _ in with_marks}),
        marks=sum(len(marks) for _, marks in with_marks),
        false_share=round(share, 3),
        false_share_high=round(high, 3),
    )


def evaluate(kind: Kind, data: Path, models: Models, split: Split) -> ChangeCheck:
    return check_of(each(lambda pair: marked(pair, kind, models), real_pairs(kind, data, split)))
