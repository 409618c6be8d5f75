"""Each measure of an eye over the visits that are compared, and its last change in words."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from dicom_io.provenance import in_iso
from orthanc_plugin.ledger.shown.clinical import Image
from orthanc_plugin.web.charts import Chart, Value, chart, figure
from orthanc_plugin.web.followup.comparable import Earlier
from pipelines.followup.coverage import Shares
from pipelines.followup.judgement import (
    Amount,
    Band,
    Judgement,
    area_band,
    count_band,
    fixed_band,
    judge,
    judge_area,
    judge_count,
)
from pipelines.model.structures import Structure
from pipelines.oct.quality import PARTIAL


class Point(NamedTuple):
    image: Image
    value: float
    band: Band | None


class Course(NamedTuple):
    chart: Chart
    words: str
    since: Image  # The words compare the chosen image with this one.


def course_of(title: str, points: Sequence[Point], judgement: Judgement) -> Course:
    values = [
        Value(datetime.date.fromisoformat(image.job.study_date).toordinal(), in_iso(image.job.study_date), value, band)
        for image, value, band in points
    ]
    before, now = points[-2:]
    words = f"From {figure(before.value)} to {figure(now.value)}{judgement}"
    words = words if before.value or now.value else "None detected at either of the last two visits."
    return Course(chart(title, {"value": values}), words, before.image)


def courses_of(compared: Sequence[Earlier], chosen: Image) -> Iterator[Course]:
    """`compared` has the oldest first. A measure that is zero throughout has no course."""
    yield from quantity_courses([*(earlier.image for earlier in compared), chosen])
    for lesion in chosen.result.findings.by_class():
        visits = [earlier for earlier in compared if lesion.key in earlier.image.result.findings.lesions]
        if visits:
            yield from lesion_courses(lesion, visits, chosen)


def quantity_courses(images: Sequence[Image]) -> Iterator[Course]:
    """Yields a course for each quantity of the last image that its pipeline wants charted."""
    facts = [image.result.findings.facts for image in images]
    for quantity in facts[-1].quantities:
        if not quantity.charted:
            continue
        limit = images[-1].result.repeatability.get(quantity.charted.repeatability)
        values = ((image, stated.value(*quantity.key)) for image, stated in zip(images, facts, strict=True))
        points = [Point(image, value, fixed_band(value, limit)) for image, value in values if value is not None]
        if len(points) > 1:
            before, now = points[-2:]
            yield course_of(quantity.charted.title, points, judge(before.value, now.value, before.band))


def lesion_courses(lesion: Structure, visits: Sequence[Earlier], chosen: Image) -> Iterator[Course]:
    images = [*(earlier.image for earlier in visits), chosen]
    limit, ratio = (chosen.result.repeatability.get(f"{lesion.key} {key}") for key in ("count", "area"))
    in_mm = all(image.result.findings.lesions[lesion.key].area_mm2 is not None for image in images)
    b_scans = set.intersection(*(image.result.findings.frames_read() for image in images))

    def amount_in(image: Image) -> Amount:
        found, count = image.result.findings.lesions[lesion.key], image.result.findings.count_in(lesion, b_scans)
        return Amount(count, (found.area_mm2 or 0) if in_mm else found.area_px)

    def judged(earlier: Earlier, rule: Callable[[Amount, Amount], Judgement]) -> Judgement:
        """Judges the whole images, unless retina that only one of them shows may have made a change or hidden one."""
        then, now = amount_in(earlier.image), amount_in(chosen)
        whole, holds = rule(then, now), is_partial(earlier.image) == is_partial(chosen)
        if earlier.comparison:
            of_then, of_now = (coverage.lesions.get(lesion, Shares()) for coverage in earlier.comparison.coverages)
            holds = rule(part_of(then, of_then), part_of(now, of_now)) is whole
        return Judgement.NOT_SHARED if whole in (Judgement.WITHIN, Judgement.BEYOND) and not holds else whole

    counts = [Point(image, (count := amount_in(image).number), count_band(count, limit)) for image in images]
    if any(point.value for point in counts):
        judgement = judged(visits[-1], partial(judge_count, limit=limit))
        yield course_of(f"{lesion.label}, count", counts, judgement)

    # An area is stored for a whole volume only, so it is compared where the same B-scans were read.
    visits = [
        earlier
        for earlier in visits
        if earlier.image.result.findings.frames_read() == chosen.result.findings.frames_read()
    ]
    images = [*(earlier.image for earlier in visits), chosen]
    areas = [Point(image, (area := amount_in(image).area), area_band(area, ratio)) for image in images]
    if visits and any(point.value for point in areas):
        judgement = judged(visits[-1], partial(judge_area, ratio=ratio, count_limit=limit))
        yield course_of(f"{lesion.label}, {'mm²' if in_mm else 'pixels'}", areas, judgement)


def part_of(amount: Amount, shares: Shares) -> Amount:
    return Amount(amount.number * shares.of_count, amount.area * shares.of_area)


def is_partial(image: Image) -> bool:
    """Whether it has B-scans that show retina over only part of their width."""
    return bool(image.result.findings.quality and PARTIAL in image.result.findings.quality.faults)
