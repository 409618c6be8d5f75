"""Figures of the ultra-widefield pipeline. No wide-field image here has lesion outlines, so they are per eye."""

from collections.abc import Iterator
from pathlib import Path

from pipelines.evaluation import metrics
from pipelines.evaluation.datasets import Sample, Split, optos_images, read_index
from pipelines.evaluation.metrics import Figure
from pipelines.runner import Models
from pipelines.types import HARD_EXUDATE, HEMORRHAGE, Kind, Scan, Ungradable, Unsupported
from pipelines.uwf import pipeline

CLARUS_FIELD_DEG = 133.0


def verdict(sample: Sample, field_of_view_deg: float | None, models: Models) -> bool | None:
    """Whether exudates or haemorrhages are drawn; None for a refusal."""
    try:
        findings = pipeline.analyze(Scan(Kind.UWF, sample.photograph()[None], None, field_of_view_deg), models)
    except (Ungradable, Unsupported):
        return None
    return any(findings.lesions[lesion].mask.any() for lesion in (HARD_EXUDATE, HEMORRHAGE))


def evaluate(data: Path, models: Models, split: Split) -> Iterator[tuple[str, Figure]]:
    """Of the graded set's four folds, the first is for validation and the rest for the test."""
    yield (
        "Optos images refused",
        metrics.mean((s.patient, verdict(s, None, models) is None) for s in optos_images(data, split)),
    )
    graded = [s for s in read_index(data / "uwf/mexico_wide") if (s.row["fold"] == "0") == (split == "val")]
    verdicts = [(sample, verdict(sample, CLARUS_FIELD_DEG, models)) for sample in graded]
    yield "Graded wide-field images refused", metrics.mean((s.patient, drawn is None) for s, drawn in verdicts)
    for grade in sorted({sample.row["grade"] for sample in graded}):
        of_grade = ((s.patient, bool(drawn)) for s, drawn in verdicts if s.row["grade"] == grade)
        yield f"Wide-field eyes with exudates or haemorrhages drawn, {grade}", metrics.mean(of_grade)
