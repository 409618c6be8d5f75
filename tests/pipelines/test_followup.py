import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from orthanc_plugin.cli.evaluate import run_change_check, run_repeatability
from orthanc_plugin.config import Settings
from pipelines.followup.change import Fate, Mark, NotRegistered, Visit, compare
from pipelines.followup.picture import picture_of
from pipelines.followup.registration import is_plausible, register
from pipelines.imaging.regions import circle
from pipelines.inference.manifest import SHIPPED, Manifest
from pipelines.lab.data.datasets import read_index, samples
from pipelines.lab.evaluation.followup import change_check, repeatability
from pipelines.lab.evaluation.followup.figures import tally_of, with_true_masks
from pipelines.lab.evaluation.followup.pairs import mirrored, visit_of, with_camera_marks
from pipelines.lab.evaluation.followup.retakes import gaze, moved, moved_mask
from pipelines.lab.evaluation.painted import visits_of
from pipelines.model.scan import Kind
from pipelines.model.structures import HARD_EXUDATE, HEMORRHAGE, MICROANEURYSM, RETINA, VESSELS
from pipelines.photograph.view import find_field


def traced(sample):
    return Visit(sample.photograph(), {}, {VESSELS: sample.read("vessels") > 0})


@pytest.fixture(scope="module")
def eye(data):
    """The eye is 1280 px wide, so that marks are in its own pixels."""
    return traced(read_index(data / "fundus/hrf")[1])


def with_dots(visit, lesion, *dots):
    """Paints dark spots, each given as an x, a y and a radius."""
    mask = np.zeros(visit.pixels.shape[:2], bool)
    for x, y, radius_px in dots:
        mask |= circle(mask.shape, (y, x), radius_px)
    pixels = np.where(mask[..., None], visit.pixels // 2, visit.pixels)
    return Visit(pixels, {lesion: mask}, {VESSELS: visit.anatomy[VESSELS] & ~mask})


def fates(change):
    return [(round(mark.x, -1), mark.fate) for mark in sorted(change.marks, key=lambda mark: mark.x)]


def test_painted_lesions_are_labelled_right(data, models):
    detected, outlined = np.zeros((2, 3, 3))
    for number, sample in enumerate(samples(data, "fundus/idrid_seg", "val")[:2]):
        takes = visits_of(sample, np.random.default_rng(number))
        visits = [visit_of(take.pixels, models) for take in takes]
        detected += tally_of(takes, visits).marks
        outlined += tally_of(takes, list(map(with_true_masks, visits, takes))).marks
    for marks in (detected, outlined):
        assert np.trace(marks) >= 0.9 * marks.sum()
        assert np.diag(marks).min() >= 10


def test_registration_follows_the_curve_of_the_eye(eye):
    places = gaze(np.random.default_rng(3), eye.pixels.shape, 0.25)
    vessels = moved_mask(eye.anatomy[VESSELS], places)
    later = picture_of(moved(eye.pixels, places, cv2.INTER_CUBIC), {}, {VESSELS: vessels})
    found = register(picture_of(eye.pixels, {}, eye.anatomy), later)
    assert np.percentile(np.linalg.norm(found - places, axis=2)[vessels], 95) < 1.5


def test_different_eyes_never_register(data, models):
    left, right, stranger = (
        visit_of(with_camera_marks(sample.photograph()), models) for sample in read_index(data / "fundus/chase_db1")[:3]
    )
    for other in (right, mirrored(right), mirrored(left), stranger):
        with pytest.raises(NotRegistered, match="do not match"):
            compare(left, other)


def test_a_warp_may_not_mirror_or_squash():
    assert is_plausible(np.array([[1.1, 0.2], [-0.2, 1.05]]))
    assert not any(is_plausible(np.diag(scales)) for scales in ((-1, 1), (1, 0.5), (0.1, 0.1), (-1, -1)))


def test_lesions_may_merge_split_and_grow(eye):
    apart = with_dots(eye, HEMORRHAGE, (380, 450, 6), (400, 450, 6), (500, 400, 4))
    merged = with_dots(eye, HEMORRHAGE, (390, 450, 18), (500, 400, 20), (700, 500, 70))
    assert fates(compare(apart, merged)) == [(390, Fate.STILL), (500, Fate.STILL), (700, Fate.NEW)]
    assert fates(compare(merged, apart)) == [(380, Fate.STILL), (400, Fate.STILL), (500, Fate.STILL), (700, Fate.GONE)]


def test_a_lesion_that_the_network_misses_or_renames_is_no_change(eye):
    dot = with_dots(eye, HEMORRHAGE, (500, 400, 4))
    mask = dot.lesions[HEMORRHAGE]
    none = np.zeros_like(mask)
    earlier = replace(dot, lesions={HEMORRHAGE: none, MICROANEURYSM: mask, HARD_EXUDATE: mask})
    for drawn in (none, mask):
        later = replace(dot, lesions={HEMORRHAGE: drawn, MICROANEURYSM: none})  # and no exudates were looked for
        assert fates(compare(earlier, later)) == [(500, Fate.STILL)]


@pytest.mark.parametrize("fault", ["black", "burnt out", "hidden", "displaced", "ungradable"])
def test_a_part_that_one_visit_does_not_show_gets_no_mark(eye, fault):
    pixels, vessels = eye.pixels.copy(), eye.anatomy[VESSELS].copy()
    part, anatomy = circle(vessels.shape, (200, 600), 110), {VESSELS: vessels}
    if fault == "ungradable":
        anatomy[RETINA] = ~part & (pixels.max(axis=2) > 20)
    elif fault == "displaced":
        pixels[part], vessels[part] = (np.roll(image, (40, 30), (0, 1))[part] for image in (pixels, vessels))
    else:
        pixels[part], vessels[part] = {"black": 0, "burnt out": 255, "hidden": pixels[part].mean(axis=0)}[fault], False
    later = Visit(pixels, {HEMORRHAGE: np.zeros_like(part)}, anatomy)
    change = compare(with_dots(eye, HEMORRHAGE, (600, 200, 5), (500, 500, 5)), later)
    assert fates(change) == [(500, Fate.GONE)]
    assert change.shared[part].mean() < 0.2
    assert change.shared_share > 0.8


def test_coverage_tells_how_much_of_each_photograph_the_other_shows(eye):
    earlier = with_dots(eye, HEMORRHAGE, (250, 450, 10), (800, 400, 5))
    kept = np.arange(eye.pixels.shape[1]) >= 400
    masks = ({part: mask & kept for part, mask in masks.items()} for masks in (earlier.lesions, earlier.anatomy))
    lesions, anatomy = masks
    before, after = compare(
        earlier, Visit(earlier.pixels, lesions, anatomy | {RETINA: find_field(eye.pixels) & kept})
    ).coverages
    assert (before.field, after.field) == pytest.approx((0.72, 1), abs=0.04)
    assert (*before.lesions[HEMORRHAGE], *after.lesions[HEMORRHAGE]) == pytest.approx((0.5, 0.2, 1, 1), abs=0.02)


def test_photographs_of_different_sizes_keep_a_lesion_of_one_pixel(eye):
    pixels, vessels = (image.repeat(3, axis=0).repeat(3, axis=1) for image in (eye.pixels, eye.anatomy[VESSELS]))
    speck = np.zeros_like(vessels)
    speck[1201, 1501] = True
    earlier = replace(eye, lesions={MICROANEURYSM: circle(eye.pixels.shape[:2], (400, 500), 1)})
    change = compare(earlier, Visit(pixels, {MICROANEURYSM: speck}, {VESSELS: vessels}))
    assert change.earlier.shape == change.later.shape == eye.pixels.shape
    assert fates(change) == [(500, Fate.STILL)]


def test_a_photograph_with_nothing_to_line_up_says_so(eye):
    with pytest.raises(NotRegistered, match="earlier photograph is too dark"):
        compare(replace(eye, pixels=np.zeros_like(eye.pixels)), eye)
    with pytest.raises(NotRegistered, match="later photograph shows no vessels"):
        compare(eye, replace(eye, anatomy={}))


def test_two_real_wide_field_images_of_one_eye_register(data):
    """A plain filter draws the vessels, since the networks would take longer than all other tests here."""

    def visit(number):
        (sample,) = (s for s in read_index(data / "uwf/mshf") if s.path.stem.endswith(f"-{number}"))
        green = cv2.GaussianBlur(sample.photograph()[..., 1].astype(np.float32), (0, 0), 1.5)
        retina = circle(green.shape, np.divide(green.shape, 2), 450)
        vessels = (green < 0.97 * cv2.GaussianBlur(green, (0, 0), 6)) & retina
        return Visit(sample.photograph(), {}, {VESSELS: vessels, RETINA: retina})

    assert compare(visit(113), visit(119)).shared_share > 0.5
    with pytest.raises(NotRegistered):
        compare(visit(113), mirrored(visit(110)))


def test_limits_are_of_roots_ratios_and_differences():
    first = {"a count": 9, "a area": 10, "b count": 0, "b area": 0, "c count": 0, "c area": 0, "thickness_um": 300}
    second = first | {"a count": 16, "a area": 20, "b count": 4, "b area": 7, "thickness_um": 290}
    limits = {key: limit.value for key, limit in repeatability.limits_of([[first, second, {}]] * 4).items()}
    assert limits == pytest.approx({"a count": 1.96, "a area": 2**1.96, "b count": 3.92, "thickness_um": 19.6})
    assert not repeatability.limits_of([[first, second]] * 3)


def test_repeatability_is_recorded_under_the_last_model(data, tmp_path, monkeypatch):
    scans = repeatability.scans_of(Kind.OCT, data)[:4]
    monkeypatch.setattr(repeatability, "scans_of", lambda *_: scans)
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    run_repeatability(Kind.OCT, data, Settings(models=folder, device="cpu"), record=True)
    assert 0 < Manifest.load(folder).models["oct_foci"].repeatability["thickness_um"] < 50


@pytest.mark.parametrize(
    ("patients", "false", "passed"), [(20, 1, True), (19, 0, False), (40, 3, False), (0, 0, False)]
)
def test_the_marks_pass_with_enough_patients_and_few_false_changes(patients, false, passed):
    marks = [Mark(HEMORRHAGE, Fate.NEW if number < false else Fate.STILL, 0, 0, 1) for number in range(20)]
    pairs = [change_check.Pair(str(patient), marks) for patient in range(patients)]
    unmarked = [change_check.Pair("not registered", None), change_check.Pair("healthy", [])]
    check = change_check.check_of([*pairs, *pairs, *unmarked])
    assert (check.is_passed, check.patients, check.compared) == (passed, patients, 2 * patients + 1)


def test_the_marks_do_not_pass_on_a_low_share_that_is_uncertain():
    still, new = (Mark(HEMORRHAGE, fate, 0, 0, 1) for fate in (Fate.STILL, Fate.NEW))
    check = change_check.check_of([change_check.Pair(str(n), [still if n else new] * 10) for n in range(20)])
    assert (check.false_share, check.is_passed) == (0.05, False)


def test_the_check_is_recorded_under_the_last_model(data, tmp_path, monkeypatch):
    sample = samples(data, "fundus/idrid_seg", "val")[0]
    monkeypatch.setattr(change_check, "real_pairs", lambda *_: [[sample, sample]])
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    run_change_check(Kind.FUNDUS, data, Settings(models=folder, device="cpu"), validation=False, record=True)
    check = Manifest.load(folder).models["fundus_lesions"].change_check
    assert (check.patients, check.false_share, check.is_passed) == (1, 0, False)
