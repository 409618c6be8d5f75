"""Figures of merit, and their intervals by bootstrap over patients."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import centres

BINS = 4096
RESAMPLES = 1000
MATCH_PX = 3


class Figure(NamedTuple):
    value: float
    low: float
    high: float
    images: int


Rows = Iterator[tuple[str, Figure]]  # each with its title


class Evaluation(NamedTuple):
    figures: dict[str, dict[str, Figure]]  # by method, and then by title
    remarks: Sequence[str] = ()


def figure(tallies: Iterable[tuple[str, Array]], statistic: Callable[[Array], float]) -> Figure:
    """Gives a statistic of the summed tallies, each of one image and named by its patient, with its 95% interval."""
    by_patient: dict[str, list[Array]] = defaultdict(list)
    for patient, tally in tallies:
        by_patient[patient].append(tally)
    sums = np.array([np.sum(of_patient, axis=0) for of_patient in by_patient.values()], float)
    draws = np.random.default_rng(0).multinomial(len(sums), np.full(len(sums), 1 / len(sums)), RESAMPLES)
    low, high = np.nanpercentile([statistic(np.tensordot(draw, sums, 1)) for draw in draws], (2.5, 97.5))
    return Figure(statistic(sums.sum(axis=0)), float(low), float(high), sum(map(len, by_patient.values())))


def mean(values: Iterable[tuple[str, float]]) -> Figure:
    return figure(((patient, np.array([value, 1])) for patient, value in values), lambda sums: float(sums[0] / sums[1]))


def auc(cases: Sequence[tuple[str, float, bool]]) -> Figure:
    """Gives the area under the ROC curve, from each image's patient, score and truth. Ties count half."""
    levels, ranks = np.unique([score for _, score, _ in cases], return_inverse=True)
    tallies = np.zeros((len(cases), 2, len(levels)))
    tallies[range(len(cases)), [int(truth) for *_, truth in cases], ranks] = 1

    def area(tally: Array) -> float:
        negatives, positives = tally
        pairs = negatives.sum() * positives.sum()
        return float(positives @ (np.cumsum(negatives) - negatives / 2) / pairs) if pairs else np.nan

    return figure(zip((patient for patient, *_ in cases), tallies, strict=True), area)


def histograms(scores: Array, truth: Mask) -> Array:
    """Counts how many negative and how many positive pixels have each score."""
    bins = np.minimum(scores * BINS, BINS - 1).astype(np.intp)
    return np.array([np.bincount(bins[~truth], minlength=BINS), np.bincount(bins[truth], minlength=BINS)])


def average_precision(histogram: Array) -> float:
    """The area under the precision-recall curve."""
    false, true = np.cumsum(histogram[:, ::-1], axis=1)
    return float(np.sum(histogram[1, ::-1] * true / np.maximum(true + false, 1)) / max(true[-1], 1))


def overlap(drawn: Mask, truth: Mask) -> Array:
    """Counts the pixels that are in both masks, those that are drawn, and those that are true."""
    return np.array([np.sum(drawn & truth), drawn.sum(), truth.sum()])


def matches(drawn: Mask, truth: Mask) -> Array:
    """Counts the regions that match one to one with centres within MATCH_PX, the drawn ones, and the true ones."""
    return one_to_one(cdist(centres(drawn), centres(truth)) <= MATCH_PX)


def one_to_one(near: Mask) -> Array:
    """Counts the matched, drawn and true regions. `near` says which drawn ones (rows) may pair with which true ones."""
    matched = np.sum(maximum_bipartite_matching(csr_matrix(near)) >= 0) if near.size else 0
    return np.array([matched, *near.shape])


def f1(tally: Array) -> float:
    """Gives F1 from a tally of `matches`, and Dice from a tally of `overlap`."""
    return float(2 * tally[0] / max(tally[1] + tally[2], 1))
