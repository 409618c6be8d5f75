"""Each measure of an eye over the visits that are compared, and its last change in words."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from dicom_io.provenance import in_iso
from orthanc_plugin.ledger.clinical import Image
from orthanc_plugin.web.charts import Chart, Value, chart, figure
from orthanc_plugin.web.comparable import Earlier, b_scans_read
from pipelines.followup.coverage import Shares
from pipelines.followup.judgement import (
    Amount,
    Band,
    Judgement,
    area_band,
    count_band,
    judge,
    judge_area,
    judge_count,
    thickness_band,
)
from pipelines.oct.quality import PARTIAL
from pipelines.types import HYPERREFLECTIVE_FOCUS, LESIONS, Structure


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
    yield from thickness_course([*(earlier.image for earlier in compared), chosen])
    for lesion in LESIONS:
        visits = [earlier for earlier in compared if lesion.key in earlier.image.result.lesions]
        if visits and lesion.key in chosen.result.lesions:
            yield from lesion_courses(lesion, visits, chosen)


def thickness_course(images: Sequence[Image]) -> Iterator[Course]:
    limit_um = images[-1].result.repeatability.get("thickness_um")
    points = [
        Point(image, um, thickness_band(um, limit_um))
        for image in images
        if (macula := image.result.macula) and (um := macula.central_subfield_thickness_um)
    ]
    if len(points) > 1 and points[-1].image is images[-1]:
        before, now = points[-2:]
        yield course_of("Central thickness, µm", points, judge(before.value, now.value, before.band))


def lesion_courses(lesion: Structure, visits: Sequence[Earlier], chosen: Image) -> Iterator[Course]:
    images = [*(earlier.image for earlier in visits), chosen]
    limit, ratio = (chosen.result.repeatability.get(f"{lesion.key} {key}") for key in ("count", "area"))
    in_mm = all(image.result.lesions[lesion.key].area_mm2 is not None for image in images)
    b_scans = set.intersection(*(b_scans_read(image.result) for image in images))

    def amount_in(image: Image) -> Amount:
        found, foci = image.result.lesions[lesion.key], image.result.foci
        by_b_scan = foci.by_b_scan if foci and lesion == HYPERREFLECTIVE_FOCUS else None
        count = sum(by_b_scan[index] or 0 for index in b_scans) if by_b_scan else found.count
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
    visits = [earlier for earlier in visits if b_scans_read(earlier.image.result) == b_scans_read(chosen.result)]
    images = [*(earlier.image for earlier in visits), chosen]
    areas = [Point(image, (area := amount_in(image).area), area_band(area, ratio)) for image in images]
    if visits and any(point.value for point in areas):
        judgement = judged(visits[-1], partial(judge_area, ratio=ratio, count_limit=limit))
        yield course_of(f"{lesion.label}, {'mm²' if in_mm else 'pixels'}", areas, judgement)


def part_of(amount: Amount, shares: Shares) -> Amount:
    return Amount(amount.number * shares.of_count, amount.area * shares.of_area)


def is_partial(image: Image) -> bool:
    """Whether it has B-scans that show retina over only part of their width."""
    return bool(image.result.quality and PARTIAL in image.result.quality.faults)
