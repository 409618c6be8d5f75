import contextlib

import cv2
import numpy as np
import pytest
import skimage.data

from pipelines.fundus import pipeline as fundus
from pipelines.fundus.plausibility import believed_fovea, believed_landmarks
from pipelines.imaging.regions import circle
from pipelines.lab.data.datasets import samples
from pipelines.lab.evaluation.fundus.faults import FAULTS, spoiled
from pipelines.model.scan import Kind, Quality, Scan, Ungradable
from pipelines.model.structures import HARD_EXUDATE, HEMORRHAGE
from pipelines.photograph.landmarks import disc_diameter_px
from pipelines.photograph.view import View

RETINA = skimage.data.retina()  # a healthy left eye
DISC, FOVEA = (640, 225), (700, 700)  # row and column
FIELD = circle((1280, 1280), (640, 640), 634)
VIEW = View(None, None, FIELD, (slice(0, 1280),) * 2, FIELD.shape)


def analyze(rgb, models, field_of_view_deg=None):
    return fundus.analyze(Scan(Kind.FUNDUS, rgb[None], None, field_of_view_deg), models)


def test_a_good_photograph_has_no_warning(models):
    findings = analyze(RETINA, models)
    assert (findings.quality, findings.warnings) == (Quality("good"), [])
    assert "macula" not in findings.not_assessed


@pytest.mark.parametrize(
    ("fault", "name", "mild", "remedy"),
    [
        ("blur", "blur", 0.22, "focus"),
        ("darkness", "darkness", 0.47, "raise the flash"),
        ("glare", "glare", 0.3, "lower the flash"),
        ("haze", "haze", 0.48, "clean the lens"),
        ("clipping", "clipped field", 0.3, "centre the camera"),
    ],
)
def test_each_fault_is_named_first_as_limited_and_then_as_ungradable(fault, name, mild, remedy, models):
    findings = analyze(spoiled(RETINA, fault, mild), models)
    assert findings.quality.grade == "limited"
    assert name in findings.warnings[0]
    assert "Review" in findings.warnings[0]
    with pytest.raises(Ungradable, match=f"{name}.*Retake it:.*{remedy}.*a clinician should see the eye"):
        analyze(spoiled(RETINA, fault, 0.7), models)


@pytest.fixture(scope="module", params=FAULTS)
def poor_but_passed(request, data, models):
    """The findings in spoiled photographs of the mildest sick eye, where the gate still calls them good."""
    mildest = min(samples(data, "fundus/idrid_seg", "val"), key=lambda s: int(s.row["hard_exudate_px"]))
    read = []
    for strength in (0.1, 0.2, 0.35):
        with contextlib.suppress(Ungradable):
            read.append(analyze(spoiled(mildest.photograph(), request.param, strength), models))
    return [findings for findings in read if findings.quality.grade == "good"]


def test_a_poor_photograph_of_a_sick_eye_is_never_clean(poor_but_passed):
    assert poor_but_passed
    for findings in poor_but_passed:
        assert findings.retinopathy.score >= 0.5  # from which the report asks for review
        assert any(findings.outlines.lesions[lesion].mask.any() for lesion in (HARD_EXUDATE, HEMORRHAGE))


def test_a_blurred_macula_in_a_sharp_photograph_asks_for_review(models):
    macula = circle(RETINA.shape[:2], FOVEA, 270)[..., None]
    findings = analyze(np.where(macula, cv2.GaussianBlur(RETINA, (0, 0), 14), RETINA), models)
    assert findings.quality == Quality("limited", ("hidden macula",))


@pytest.mark.parametrize("light", [0.35, 0.02])
def test_a_macula_in_shadow_is_limited_and_not_read(models, light):
    shadow = cv2.GaussianBlur(circle(RETINA.shape[:2], FOVEA, 230).astype(np.float32), (0, 0), 40)[..., None]
    findings = analyze((RETINA * (1 - (1 - light) * shadow)).astype(np.uint8), models)
    assert "macula in shadow" in findings.quality.faults
    assert (findings.landmarks.fovea, findings.not_assessed[0]) == (None, "macula")


@pytest.mark.parametrize(
    ("disc", "fovea", "is_believed"),
    [
        ((640, 1100), (680, 630), True),
        ((640, 640), (680, 150), True),  # The photograph is centred on the disc.
        ((640, 1100), (640, 60), False),
        ((640, 640), (1150, 600), False),
        ((640, 640), (640, 440), False),
        (None, (640, 640), True),
        (None, (640, 100), False),
    ],
)
def test_a_fovea_is_believed_only_where_an_eye_can_have_one(disc, fovea, is_believed):
    outline = circle(FIELD.shape, disc, 90) if disc else np.zeros_like(FIELD)
    assert believed_fovea(VIEW, outline, fovea) == (fovea if is_believed else None)


@pytest.mark.parametrize("fovea", [(680, 630), None])
def test_a_disc_of_half_its_size_measures_nothing(fovea):
    whole, half = (believed_landmarks(VIEW, circle(FIELD.shape, (640, 1100), radius), fovea) for radius in (90, 45))
    assert (round(whole.disc_diameter_px), half.disc_diameter_px, half.disc) == (180, None, whole.disc)


def test_a_narrow_field_on_the_macula_is_read_unless_no_vessel_shows(data, models):
    def narrow(sample):
        rgb, (row, column) = sample.photograph(), map(round, sample.point("fovea"))
        square = np.pad(rgb, ((384, 384), (384, 384), (0, 0)))[row : row + 768, column : column + 768]
        return analyze(square * circle((768, 768), (384, 384), 384)[..., None], models, 30)

    sharp, murky, *others = samples(data, "fundus/idrid_grading", "val", dr_grade="0")[:4]
    for fovea in (narrow(sample).landmarks.fovea for sample in (sharp, *others)):
        assert (fovea.y, fovea.x) == pytest.approx((384, 384), abs=30)
    with pytest.raises(Ungradable, match="hidden vessels"):
        narrow(murky)


@pytest.mark.parametrize(("column", "expected_px"), [(200, 180), (40, 180), (-30, None)])
def test_a_chord_is_not_taken_for_the_diameter_of_the_disc(column, expected_px):
    disc = circle((400, 400), (200, column), 90)
    assert disc_diameter_px(disc, np.ones_like(disc)) == pytest.approx(expected_px, abs=2)


def test_the_fovea_and_the_disc_are_placed_in_the_source(models):
    landmarks = analyze(np.pad(RETINA, ((50, 0), (300, 20), (0, 0))), models).landmarks
    assert (landmarks.fovea.y - 50, landmarks.fovea.x - 300) == pytest.approx(FOVEA, abs=30)
    assert (landmarks.disc.y - 50, landmarks.disc.x - 300) == pytest.approx(DISC, abs=30)
    assert 150 < landmarks.disc_diameter_px < 250


def test_with_no_fovea_in_view_the_macula_is_not_assessed(data, models):
    sample = samples(data, "fundus/idrid_grading", "val", dr_grade="0")[0]
    rgb, disc, fovea = sample.photograph(), *map(np.array, (sample.point("disc"), sample.point("fovea")))
    arcade = np.array([300, (disc[1] + 640) / 2])  # a small field above the line between the two
    radius_px = np.linalg.norm(arcade - fovea) - 20
    (top, left), size = np.rint(arcade - radius_px).astype(int).clip(0), round(2 * radius_px)
    narrow = (rgb * circle(rgb.shape[:2], arcade, radius_px)[..., None])[top : top + size, left : left + size]
    findings = analyze(narrow, models, 50 * size / 1280)
    assert findings.landmarks.fovea is None
    assert findings.not_assessed[0] == "macula"
    assert "Macula not assessed" in findings.warnings[-1]
