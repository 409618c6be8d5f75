"""What follow-up compares, and how it words a change, from stored results alone."""

import pytest

from orthanc_plugin.analysis import name_the_model
from orthanc_plugin.config import Settings
from orthanc_plugin.ledger.shown.clinical import Image
from orthanc_plugin.ledger.tables import Job, State
from orthanc_plugin.report.results import Result, Status
from orthanc_plugin.web.followup import stored
from orthanc_plugin.web.followup.comparable import Earlier, Matcher
from orthanc_plugin.web.followup.courses import courses_of
from orthanc_plugin.web.followup.follow_up import change_check_of
from orthanc_plugin.web.followup.obstacles import difference_from, obstacle_to
from orthanc_plugin.web.followup.stored import Comparison
from orthanc_plugin.web.site import Site
from pipelines.followup.coverage import Coverage, Shares
from pipelines.followup.judgement import Amount, Judgement, judge_area, judge_count
from pipelines.followup.place import Place
from pipelines.inference.manifest import SHIPPED, Manifest
from pipelines.model.findings import Measurement
from pipelines.model.scan import Kind, Quality
from pipelines.model.structures import HEMORRHAGE, Landmarks, Point
from pipelines.oct.grid import Foci, Fovea, Macula
from pipelines.oct.quality import PARTIAL

SITE = Site(None, None, Settings(), None)


@pytest.fixture(autouse=True)
def without_orthanc(monkeypatch):
    monkeypatch.setattr(stored, "sweep_of", lambda *_: 6)
    monkeypatch.setattr(stored, "place_of", lambda *_: Place.ELSEWHERE)


def image(name, year, kind, **fields):
    job = Job(id=name, state=State.DONE, study_date=f"{year}0101", description="", patient="p", eye="R")
    return Image(job, Result(status=Status.ANALYZED, pipeline=kind, **fields))


def photograph(name, year, count=1, disc_x=900, faults=()):
    return image(
        name,
        year,
        Kind.FUNDUS,
        lesions={HEMORRHAGE.key: Measurement(count=count, area_px=100 * count, area_mm2=None, score=1)},
        landmarks=Landmarks(None, Point(disc_x, 500), None),
        quality=Quality("limited" if faults else "good", faults),
        repeatability={"hemorrhage count": 2, "hemorrhage area": 2.85},
    )


def raster(name, year, by_b_scan=(5, 5, 5, 5, 5, 5), column=256, uncertain=False, faults=(), um=None, version=None):
    count = sum(filter(None, by_b_scan))
    return image(
        name,
        year,
        Kind.OCT,
        lesions={"hyperreflective_focus": Measurement(count=count, area_px=count, area_mm2=None, score=1)},
        foci=Foci(list(by_b_scan), 0, 0, 0),
        macula=Macula(Fovea(3, column, uncertain), um, {}),
        version=version,
        quality=Quality("limited" if faults else "good", faults),
        scan_pattern="6 B-scans, 512 x 496 pixels, horizontal, 6 mm wide",
        repeatability={"hyperreflective_focus count": 1},
    )


def comparison(earlier=Shares(), later=Shares()):  # noqa: B008
    return Comparison({}, (), 1, (Coverage(0.9, {HEMORRHAGE: earlier}), Coverage(0.9, {HEMORRHAGE: later})), [], 0)


def compared(chosen, *others):
    visits = Matcher(SITE, chosen, [*others, chosen]).visits()
    return [earlier.image.job.id for visit in visits for earlier in visit if not earlier.obstacle]


@pytest.mark.parametrize("ratio", [None, 1.2, 4.04, 10, 18.57])
@pytest.mark.parametrize("areas", [(1000, 100), (0.7, 0.07), (5000, 3), (1000, 0)])
def test_a_tenfold_change_is_never_within_repeatability(ratio, areas):
    first, second = (Amount(3 if area else 0, area) for area in areas)
    assert Judgement.WITHIN not in (judge_area(first, second, ratio, 2), judge_area(second, first, ratio, 2))


@pytest.mark.parametrize(
    ("first", "second", "ratio", "expected"),
    [
        (Amount(9, 100), Amount(9, 150), 2, Judgement.WITHIN),
        (Amount(9, 100), Amount(9, 250), 2, Judgement.BEYOND),
        (Amount(9, 100), Amount(9, 500), 18.57, Judgement.UNMEASURED),
        (Amount(9, 100), Amount(9, 2000), 18.57, Judgement.BEYOND),
        (Amount(0, 0), Amount(1, 9), 2, Judgement.ONE_VISIT),
        (Amount(0, 0), Amount(30, 900), 2, Judgement.BEYOND),
    ],
)
def test_an_area_is_judged_alike_rising_and_falling(first, second, ratio, expected):
    assert judge_area(first, second, ratio, 2) is judge_area(second, first, ratio, 2) is expected


def test_a_wide_limit_does_not_excuse_a_count_that_falls_tenfold_or_to_zero():
    assert judge_count(Amount(40, 1), Amount(4, 1), 4.9) is Judgement.TENFOLD
    assert judge_count(Amount(20, 1), Amount(0, 0), 4.9) is Judgement.ONE_VISIT


def test_lesions_that_only_one_photograph_could_show_are_no_change():
    earlier, chosen = photograph("earlier", 2024, count=10), photograph("chosen", 2025, count=50)
    for later, words in ((Shares(), "beyond repeatability"), (Shares(0.2, 0.2), "only one of the images shows")):
        courses = courses_of([Earlier(earlier, None, comparison(later=later))], chosen)
        assert [words in course.words for course in courses] == [True, True]


def test_foci_in_b_scans_of_part_width_are_no_change():
    earlier = raster("earlier", 2024, (1,) * 6, faults=(PARTIAL,))
    count, _ = courses_of([Earlier(earlier, None)], raster("chosen", 2025))
    assert count.words == f"From 6 to 30{Judgement.NOT_SHARED}"


@pytest.mark.parametrize("order", [1, -1])
def test_of_a_visits_photographs_the_one_with_the_same_gaze_and_quality_is_compared(monkeypatch, order):
    monkeypatch.setattr(stored, "comparison", lambda *_: comparison())
    visit = [
        photograph("disc", 2024, disc_x=500),
        photograph("blurred", 2024, faults=("blur",)),
        photograph("macula", 2024, disc_x=880),
    ][::order]
    assert compared(photograph("chosen", 2025), *visit) == ["macula"]
    assert compared(photograph("chosen", 2025, disc_x=520), *visit) == ["disc"]


def test_an_uncertain_fovea_of_the_first_release_counts_only_in_a_thickened_retina():
    """That release gave a peripheral raster a fovea too."""
    earlier = (
        raster("peripheral", 2022, uncertain=True, um=220, version="0.1.0"),
        raster("swollen", 2023, uncertain=True, um=480, version="0.1.0"),
        raster("flattened", 2024, uncertain=True, um=220, version="0.2.0"),
    )
    assert compared(raster("chosen", 2025), *earlier) == ["flattened", "swollen"]
    assert compared(raster("chosen", 2025, uncertain=True, um=220, version="0.1.0"), *earlier) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pipeline": Kind.UWF}, "Its field is unlike"),
        ({"device": "Other"}, "The device differs: Other then, and not stated now"),
        ({"scan_pattern": "9 x 9 pixels, 30 degrees"}, "The scan pattern differs"),
        ({"method": "knn"}, "The method differs"),
        ({"model": "fundus network 1234"}, "The model or its thresholds differ"),
    ],
)
def test_each_difference_in_the_record_is_named(change, cause):
    job, result = photograph("earlier", 2024)
    assert cause in difference_from(result, Image(job, result.model_copy(update=change)))


@pytest.mark.parametrize(
    ("pattern", "is_alike"),
    [
        ("1280 x 1279 pixels, 45 degrees", True),
        ("1280 x 1069 pixels, 45 degrees", False),
        ("1280 x 1280 pixels", False),
    ],
)
def test_a_few_cropped_pixels_make_no_other_pattern(pattern, is_alike):
    earlier = image("earlier", 2024, Kind.FUNDUS, scan_pattern=pattern)
    chosen = image("chosen", 2025, Kind.FUNDUS, scan_pattern="1280 x 1280 pixels, 45 degrees")
    assert (difference_from(chosen.result, earlier) is None) == is_alike


def test_a_raster_of_another_part_of_the_macula_or_with_other_b_scans_is_not_compared():
    assert compared(raster("chosen", 2025), raster("aside", 2023, column=60), raster("near", 2024, column=230)) == [
        "near"
    ]
    assert (
        compared(raster("chosen", 2025, (None, None, 1, 1, 1, 1)), raster("other", 2024, (1, 1, 1, None, None, None)))
        == []
    )


def test_a_superseded_result_shows_no_change():
    """Nothing would tell it that its image has since come to stand under another patient."""
    chosen = raster("chosen", 2025)
    assert not obstacle_to(chosen)
    chosen.job.state = State.SUPERSEDED
    assert "superseded" in obstacle_to(chosen)


def test_a_check_holds_only_for_the_weights_and_thresholds_that_it_was_made_with(models):
    result = Result(status=Status.ANALYZED)
    name_the_model(result, Kind.UWF, "network", models, {})
    assert change_check_of(result, SHIPPED) == Manifest.load(SHIPPED).models["uwf_lesions"].change_check is not None
    for change in (
        {"models": dict.fromkeys(result.models, "0")},
        {"thresholds": dict.fromkeys(result.thresholds, 0.123)},
        {"method": "knn"},
    ):
        assert change_check_of(result.model_copy(update=change), SHIPPED) is None
