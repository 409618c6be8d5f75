"""Both methods on the same photographs."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample, Split, graded_eyes, healthy_eyes, not_learned, odir_eyes, samples
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.fundus import plots, robustness
from pipelines.lab.evaluation.fundus.readings import READERS, Outcome, outcomes_of, share
from pipelines.lab.evaluation.metrics import Evaluation, Rows
from pipelines.lab.evaluation.threads import each
from pipelines.model.structures import BRIGHT_LESIONS, COTTON_WOOL_SPOT, DRUSEN, HARD_EXUDATE, HEMORRHAGE, MICROANEURYSM
from pipelines.photograph.view import PIXEL_MM


class Sets(NamedTuple):
    outlined: list[Outcome]
    graded: list[Outcome]
    healthy: list[Outcome]
    heimed: list[Outcome]
    odir: list[Outcome]


def questions(sets: Sets) -> dict[str, list[plots.Case]]:
    """Gives the cases for each question that is asked of a whole image."""
    grade_0 = [o for o in sets.healthy if o.sample.grade == 0]
    asked = {
        "Exudates, HEI-MED": [(o, o.scores[HARD_EXUDATE], o.sample.row["group"] == "exudate") for o in sets.heimed],
        "Any bright lesion, HEI-MED": [
            (o, o.bright_score, o.sample.row["group"] != "nothing_marked") for o in sets.heimed
        ],
        "Cotton-wool spots, IDRiD": [
            (o, o.scores[COTTON_WOOL_SPOT], int(o.sample.row.get("cotton_wool_px", 0)) > 0)
            for o in (*sets.outlined, *grade_0)
        ],
        "Drusen, ODIR": [(o, o.scores[DRUSEN], o.sample.has_drusen) for o in sets.odir],
        "Grade 2 or worse, IDRiD": [(o, o.retinopathy, (o.sample.grade or 0) >= 2) for o in sets.graded],
    }
    return {title: [plots.Case(*case) for case in cases] for title, cases in asked.items() if cases}


def outlines(outlined: list[Outcome]) -> Rows:
    for lesion in outlined[0].histograms:
        histograms = ((o.sample.patient, o.histograms[lesion]) for o in outlined)
        yield f"IDRiD AUPR, {lesion.key}", metrics.figure(histograms, metrics.average_precision)
    for lesion in outlined[0].overlaps:
        overlaps = ((o.sample.patient, o.overlaps[lesion]) for o in outlined)
        yield f"IDRiD Dice as drawn, {lesion.key}", metrics.figure(overlaps, metrics.f1)


def all_classes(sets: Sets) -> Rows:
    stacked = [(o.sample.patient, np.array(list(o.histograms.values()))) for o in sets.outlined]
    yield "IDRiD mean AUPR", metrics.figure(stacked, lambda t: float(np.mean([*map(metrics.average_precision, t)])))
    matches = ((o.sample.patient, o.microaneurysms) for o in sets.outlined)
    yield "IDRiD microaneurysm F1 per lesion", metrics.figure(matches, metrics.f1)
    for title, wanted in (("sensitivity", True), ("specificity", False)):
        eyes = [o for o in sets.graded if ((o.sample.grade or 0) >= 2) == wanted]
        right = ((o.sample.patient, (o.retinopathy >= 0.5) == wanted) for o in eyes)
        yield f"Grade 2 or worse, {title}", metrics.mean(right)
    yield "Grade 2 or worse at 1280 px, sensitivity", share(sets.outlined, lambda o: o.retinopathy >= 0.5)
    yield "Healthy eyes: retinopathy score asks for review", share(sets.healthy, lambda o: o.retinopathy >= 0.5)
    yield from false_alarms(sets.healthy)


def images(sets: Sets) -> Rows:
    for title, cases in questions(sets).items():
        yield f"AUC: {title}", metrics.auc([(case.outcome.sample.patient, case.score, case.truth) for case in cases])
    if with_exudates := [o for o in sets.heimed if o.sample.row["group"] == "exudate"]:
        yield "HEI-MED eyes with exudates: some drawn", share(with_exudates, lambda o: o.draws(HARD_EXUDATE))
    with_drusen = [o for o in sets.odir if o.sample.diagnosed("drusen")]
    yield "ODIR eyes with drusen alone: drusen drawn", share(with_drusen, lambda o: o.draws(DRUSEN))
    yield "ODIR eyes with drusen alone: exudates drawn", share(with_drusen, lambda o: o.draws(HARD_EXUDATE))
    yield "IDRiD eyes with exudates: drusen drawn", share(sets.outlined, lambda o: o.draws(DRUSEN))
    yield "Healthy eyes: any bright lesion drawn", share(sets.healthy, lambda o: o.draws(*BRIGHT_LESIONS))


def false_alarms(healthy: list[Outcome]) -> Rows:
    def retinopathy(outcome: Outcome) -> bool:
        return outcome.draws(HARD_EXUDATE, COTTON_WOOL_SPOT, HEMORRHAGE)

    title = "Healthy eyes: exudate, cotton-wool spot or haemorrhage drawn"
    yield title, share(healthy, retinopathy)
    for folder in sorted({outcome.sample.folder for outcome in healthy}):
        yield f"{title}, {folder.name}", share([o for o in healthy if o.sample.folder == folder], retinopathy)
    yield "Healthy eyes: exudate or haemorrhage drawn", share(healthy, lambda o: o.draws(HARD_EXUDATE, HEMORRHAGE))
    yield "Healthy eyes: drusen or microaneurysm drawn", share(healthy, lambda o: o.draws(DRUSEN, MICROANEURYSM))


def quality(sets: Sets) -> Rows:
    for title, eyes in (("Healthy eyes", sets.healthy), ("Graded eyes", sets.graded), ("HEI-MED eyes", sets.heimed)):
        if eyes:
            yield f"{title} refused", share(eyes, lambda o: o.quality == "ungradable")
            yield f"{title} limited", share(eyes, lambda o: o.quality == "limited")
    placed = [o for o in sets.graded if o.fovea_error_px is not None]
    yield "Fovea found", share(sets.graded, lambda o: o.fovea_error_px is not None)
    yield "Fovea, where found, within 0.5 mm", share(placed, lambda o: (o.fovea_error_px or 0) * PIXEL_MM < 0.5)


def missed(graded: list[Outcome]) -> Iterator[str]:
    severe = [outcome for outcome in graded if (outcome.sample.grade or 0) >= 3]
    under = [outcome for outcome in severe if outcome.retinopathy < 0.5]
    yield f"Eyes of grade 3 or 4 with a score under the threshold: {len(under)} of {len(severe)}"
    for o in under:
        drawn = ", ".join(lesion.key for lesion, area in o.areas.items() if area) or "nothing"
        yield f"  {o.sample.path.stem}: grade {o.sample.grade}, score {o.retinopathy:.2f}, {o.quality}, {drawn} drawn"


def evaluate(data: Path, models: Models, split: Split, out: Path) -> Evaluation:
    chosen: list[list[Sample]] = [
        samples(data, "fundus/idrid_seg", split),
        graded_eyes(data, split) if split == "test" else not_learned(data, graded_eyes(data, split)),
        healthy_eyes(data, split),
        samples(data, "fundus/heimed", split),
        [s for finding in ("drusen", "both", "retinopathy", "normal") for s in odir_eyes(data, split, finding)],
    ]
    unique = {sample.path: sample for group in chosen for sample in group}
    graded = {sample.path for sample in chosen[1]}  # kNN has no retinopathy score of its own.

    def outcomes(sample: Sample) -> dict[str, Outcome]:
        return outcomes_of(sample, models, ["network"] if sample.path in graded else READERS)

    read = dict(zip(unique, each(outcomes, unique.values()), strict=True))
    sets = {m: Sets(*([read[s.path][m] for s in group if m in read[s.path]] for group in chosen)) for m in READERS}
    figures = {method: dict([*outlines(scored.outlined), *images(scored)]) for method, scored in sets.items()}
    default = sets["network"]
    figures["network"] |= dict(
        [*all_classes(default), *quality(default), *robustness.figures(data, models, split, default.outlined)]
    )

    out.mkdir(parents=True, exist_ok=True)
    plots.roc({method: questions(scored) for method, scored in sets.items()}, out / "roc.png")
    plots.precision_recall({method: scored.outlined for method, scored in sets.items()}, out / "precision-recall.png")
    for method, scored in sets.items():
        plots.worst_errors(questions(scored), scored.outlined, out / f"errors-{method}.png")
    return Evaluation(figures, [*missed(default.graded), f"Plots are in {out}"])
