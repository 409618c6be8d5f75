"""Places for the SVG charts in templates/parts.html."""

import math
from collections.abc import Sequence
from typing import NamedTuple

LEFT, RIGHT, TOP, BOTTOM = 65, 345, 12, 150
LABEL_WIDTH = 70


class Value(NamedTuple):
    x: float
    label: str
    y: float
    band: tuple[float, float] | None = None


class Line(NamedTuple):
    name: str
    points: list[tuple[float, float, str]]  # Each has x, y and the words of its tooltip.
    band: list[tuple[float, float]]  # These are the corners of the band around the line.


class Chart(NamedTuple):
    title: str
    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def chart(title: str, series: dict[str, Sequence[Value]]) -> Chart:
    """The y axis starts at zero."""
    values = sorted((value for course in series.values() for value in course), key=lambda value: value.x)
    highest = max(value.band[1] if value.band else value.y for value in values) or 1
    power = 10 ** math.floor(math.log10(highest / 4))
    step: float = next(factor * power for factor in (1, 2, 5, 10) if 4 * factor * power >= highest)
    steps, first, span = math.ceil(highest / step), values[0].x, values[-1].x - values[0].x

    def across(x: float) -> float:
        return round(LEFT + 20 + (RIGHT - LEFT - 55) * ((x - first) / span if span else 0.5), 1)

    def down(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * y / (step * steps), 1)

    def line(name: str, course: Sequence[Value]) -> Line:
        edges = [(across(value.x) + side, value.band) for value in course if value.band for side in (-5, 5)]
        band = [(x, down(high)) for x, (_, high) in edges] + [(x, down(low)) for x, (low, _) in reversed(edges)]
        return Line(
            name, [(across(value.x), down(value.y), f"{value.label}: {figure(value.y)}") for value in course], band
        )

    x_ticks: list[tuple[float, str]] = []
    for value in reversed(values):
        if not x_ticks or x_ticks[-1][0] - across(value.x) >= LABEL_WIDTH:
            x_ticks.append((across(value.x), value.label))
    y_ticks = [(down(step * number), figure(step * number)) for number in range(steps + 1)]
    return Chart(title, [line(name, course) for name, course in series.items() if course], x_ticks, y_ticks)
