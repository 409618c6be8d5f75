"""Whether a measure has changed by more than two takes of an unchanged eye differ."""

from enum import StrEnum
from typing import NamedTuple

Band = tuple[float, float]  # A second take of an unchanged eye falls in it, 19 times in 20.

TENFOLD = 10  # A change of this size is never put down to the takes, however much they may differ.


class Judgement(StrEnum):
    """Each ends a sentence such as "From 22 to 111"."""

    WITHIN = ", within repeatability."
    BEYOND = ", beyond repeatability."
    UNMEASURED = ". Not judged: the repeatability of this measure is unknown, or too poor."
    ONE_VISIT = ". Detected at one visit only. Two takes can differ in that too, so look at both images."
    TENFOLD = ". Tenfold or more. Two takes can differ as much, so look at both images."
    NOT_SHARED = ". Not judged: it rests on retina that only one of the images shows clearly."


class Amount(NamedTuple):
    """How much there is of one class of lesion."""

    number: float
    area: float


def count_band(count: float, limit: float | None) -> Band | None:
    return (max(count**0.5 - limit, 0) ** 2, (count**0.5 + limit) ** 2) if limit else None


def area_band(area: float, ratio: float | None) -> Band | None:
    """The ratio was measured between areas above zero. One that spans a tenfold change rules nothing out."""
    return (area / ratio, area * ratio) if area and ratio and ratio < TENFOLD else None


def fixed_band(value: float, limit: float | None) -> Band | None:
    return (value - limit, value + limit) if limit else None


def judge(before: float, now: float, band: Band | None) -> Judgement:
    """Judges the change from `before` to `now`, against the `band` that lies around `before`."""
    low, high = sorted((before, now))
    if not high:
        return Judgement.WITHIN
    if band and not band[0] <= now <= band[1]:
        return Judgement.BEYOND
    if not low:
        return Judgement.ONE_VISIT
    if round(high / low, 6) >= TENFOLD:
        return Judgement.TENFOLD
    return Judgement.WITHIN if band else Judgement.UNMEASURED


def judge_count(before: Amount, now: Amount, limit: float | None) -> Judgement:
    return judge(before.number, now.number, count_band(before.number, limit))


def judge_area(before: Amount, now: Amount, ratio: float | None, count_limit: float | None) -> Judgement:
    """No ratio holds from zero or to it, so there the count decides."""
    if not (before.area and now.area):
        return judge_count(before, now, count_limit)
    if ratio and max(before.area / now.area, now.area / before.area) > ratio:
        return Judgement.BEYOND
    return judge(before.area, now.area, area_band(before.area, ratio))
