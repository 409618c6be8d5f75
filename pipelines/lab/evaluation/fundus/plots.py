"""ROC and precision-recall curves, and a sheet of the worst errors."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import auc, roc_curve

from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.fundus.readings import Outcome
from pipelines.model.structures import OUTLINED_LESIONS, PHOTOGRAPH_LESIONS

SHOWN = 3  # So many of each kind of error are shown.


class Case(NamedTuple):
    outcome: Outcome
    score: float
    truth: bool


def roc(by_method: dict[str, dict[str, list[Case]]], file: Path) -> None:
    """A dot marks the shipped threshold."""
    titles = list(next(iter(by_method.values())))
    page = Figure((4 * len(titles), 4.2), layout="constrained")
    for axes, title in zip(page.subplots(1, len(titles)), titles, strict=True):
        for method, questions in by_method.items():
            if title not in questions:
                continue
            false, true, levels = roc_curve(
                [c.truth for c in questions[title]], [c.score for c in questions[title]], drop_intermediate=False
            )
            shipped = [int(np.sum(levels >= 0.5)) - 1]
            axes.plot(false, true, "-o", markevery=shipped, label=f"{method}, AUC {auc(false, true):.3f}")
        axes.set(title=title, xlabel="1 - specificity", ylabel="Sensitivity", aspect=1)
        axes.legend(loc="lower right")
    page.savefig(file)


def precision_recall(by_method: dict[str, list[Outcome]], file: Path) -> None:
    page = Figure((4 * len(OUTLINED_LESIONS), 4.2), layout="constrained")
    for axes, lesion in zip(page.subplots(1, len(OUTLINED_LESIONS)), OUTLINED_LESIONS, strict=True):
        for method, outcomes in by_method.items():
            if lesion not in outcomes[0].histograms:
                continue
            histogram = np.sum([outcome.histograms[lesion] for outcome in outcomes], axis=0)
            false, true = np.cumsum(histogram[:, ::-1], axis=1)[:, histogram.any(axis=0)[::-1]]
            label = f"{method}, AUPR {metrics.average_precision(histogram):.3f}"
            axes.step(true / max(true[-1], 1), true / (true + false), label=label)
        axes.set(title=f"{lesion.label}, IDRiD pixels", xlabel="Recall", ylabel="Precision", aspect=1)
        axes.legend(loc="lower left")
    page.savefig(file)


def worst_errors(questions: dict[str, list[Case]], outlined: list[Outcome], file: Path) -> None:
    """Shows each question's lowest-scored positives and highest-scored negatives, and then the worst outlines."""
    rows: dict[str, list[tuple[Outcome, str]]] = {}
    for title, cases in questions.items():
        ranked = sorted(cases, key=lambda case: case.score)
        worst = [c for c in ranked if c.truth][:SHOWN] + [c for c in reversed(ranked) if not c.truth][:SHOWN]
        rows[title] = [(c.outcome, f"{'present' if c.truth else 'absent'}, score {c.score:.2f}") for c in worst]
    dice = [(o, metrics.f1(np.sum(list(o.overlaps.values()), axis=0))) for o in outlined]
    rows["Outlines, IDRiD"] = [(o, f"Dice {d:.2f}") for o, d in sorted(dice, key=lambda pair: pair[1])[: 2 * SHOWN]]

    page = Figure((4 * 2 * SHOWN, 3.9 * len(rows)), layout="constrained")
    for row, (title, shown) in zip(page.subplots(len(rows), 2 * SHOWN), rows.items(), strict=True):
        row[0].set_ylabel(title)
        for axes, (outcome, verdict) in zip(row, shown, strict=False):
            axes.imshow(outcome.thumbnail)
            axes.set(title=f"{outcome.sample.path.stem}: {verdict}, {outcome.quality}", xticks=[], yticks=[])
    for lesion in PHOTOGRAPH_LESIONS:
        page.axes[0].plot([], [], "s", color=np.divide(lesion.colour, 255), markeredgecolor="k", label=lesion.label)
    page.legend(loc="outside lower center", ncols=len(PHOTOGRAPH_LESIONS))
    page.savefig(file)
