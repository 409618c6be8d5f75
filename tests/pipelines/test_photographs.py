import cv2
import numpy as np
import pytest
import skimage.data

from pipelines.fundus import pipeline as fundus
from pipelines.fundus.lesions import as_if_coarse, class_score
from pipelines.imaging.resampling import rescale
from pipelines.lab.data.datasets import reduced_jpeg, samples
from pipelines.lab.evaluation import metrics
from pipelines.model.scan import Eye, Kind, Scan, Ungradable, Unsupported
from pipelines.model.structures import (
    COTTON_WOOL_SPOT,
    DRUSEN,
    HARD_EXUDATE,
    MICROANEURYSM,
    OPTIC_DISC,
    PHOTOGRAPH_LESIONS,
)
from pipelines.photograph.anatomy import true_disc
from pipelines.photograph.view import view_of_photograph
from pipelines.uwf import pipeline as uwf

RETINA = skimage.data.retina()
UNREADABLE = {
    "black": lambda: np.zeros_like(RETINA),
    "white": lambda: np.full_like(RETINA, 255),
    "flat orange": lambda: np.full_like(RETINA, (190, 100, 45)),
    "noise": lambda: (np.random.default_rng(0).random(RETINA.shape) * (250, 150, 80)).astype(np.uint8),
    "out of focus": lambda: cv2.GaussianBlur(RETINA, (0, 0), 14),
    "a cat": skimage.data.chelsea,
    "a cup": skimage.data.coffee,
}


def photograph(rgb, kind=Kind.FUNDUS, field_of_view_deg=None):
    return Scan(kind, rgb[None], None, field_of_view_deg)


@pytest.mark.parametrize(("kind", "pipeline"), [(Kind.FUNDUS, fundus), (Kind.UWF, uwf)])
@pytest.mark.parametrize("name", UNREADABLE)
def test_no_retina_is_never_a_clean_report(name, kind, pipeline, models):
    with pytest.raises(Ungradable, match="Retake"):
        pipeline.analyze(photograph(UNREADABLE[name](), kind, 100 if kind is Kind.UWF else None), models)


@pytest.mark.parametrize(("channels", "cause"), [([1, 1, 1], "grey"), ([2, 1, 0], "swapped")])
def test_other_colours_are_skipped(channels, cause, models):
    with pytest.raises(Unsupported, match=cause):
        fundus.analyze(photograph(RETINA[..., channels]), models)


def test_a_partly_hidden_retina_asks_for_review(models):
    assert fundus.analyze(photograph(RETINA), models).warnings == []
    hidden = RETINA.copy()
    hidden[:, 900:] = cv2.GaussianBlur(RETINA, (0, 0), 40)[:, 900:]
    warning, *_ = fundus.analyze(photograph(hidden), models).warnings
    assert "Review" in warning


def test_a_shadow_is_not_taken_for_the_edge_of_the_field(models):
    (warning,) = fundus.analyze(photograph(RETINA * (np.arange(1411) < 1000)[:, None]), models).warnings
    assert "Review" in warning
    with pytest.raises(Ungradable):
        fundus.analyze(photograph(RETINA * (np.arange(1411) < 700)[:, None]), models)


def test_the_disc_tells_the_side(models):
    both = (fundus.analyze(photograph(rgb), models) for rgb in (RETINA, RETINA[:, ::-1].copy()))
    assert [findings.landmarks.apparent_eye() for findings in both] == [Eye.LEFT, Eye.RIGHT]


def test_a_class_too_small_for_the_pixels_is_not_reported_as_absent(models):
    findings = fundus.analyze(photograph(rescale(RETINA, 0.35)), models)
    assert MICROANEURYSM not in findings.outlines.lesions
    assert "microaneurysms" in findings.not_assessed[0]


def test_a_mask_returns_to_its_pixels_through_crop_and_scale():
    rgb = np.pad(RETINA, ((30, 170), (400, 90), (0, 0)))
    mask = np.zeros(rgb.shape[:2], bool)
    mask[300:340, 900:1000] = True
    view = view_of_photograph(rgb, 30)
    assert view.scale < 0.6
    assert (
        np.abs(
            np.argwhere(view.to_source(view.from_source(mask)) > 0.5).mean(axis=0) - np.argwhere(mask).mean(axis=0)
        ).max()
        < 1
    )


def test_a_plaque_without_vessels_is_not_the_disc():
    candidates, vessels = np.zeros((2, 400, 600), bool)
    candidates[50:350, 20:300] = True
    assert not true_disc(candidates, vessels).any()
    candidates[100:200, 400:500] = vessels[140:160, 350:] = True
    assert true_disc(candidates, vessels).sum() == 100 * 100


def test_a_real_macular_plaque_is_drawn_as_exudate(data, models):
    sample = samples(data, "fundus/idrid_seg", "val")[1]
    findings, truth = fundus.analyze(photograph(sample.photograph()), models), sample.lesion_masks()[0]
    assert not (findings.outlines.anatomy[OPTIC_DISC][0] & truth).any()
    assert findings.outlines.lesions[HARD_EXUDATE].mask[0][truth].mean() > 0.6


def test_a_mirrored_photograph_gives_the_mirrored_lesions(data, models):
    rgb = samples(data, "fundus/idrid_seg", "val")[0].photograph()
    plain, mirrored = (
        fundus.analyze(photograph(image), models).outlines.lesions for image in (rgb, rgb[:, ::-1].copy())
    )
    for lesion in (HARD_EXUDATE, MICROANEURYSM):
        assert metrics.f1(metrics.overlap(plain[lesion].mask, mirrored[lesion].mask[..., ::-1])) > 0.97


def test_faint_cotton_wool_is_drawn_only_beside_other_retinopathy(models):
    scores = models.manifest.models["fundus_lesions"].scores
    clear = {lesion.key: 0 for lesion in PHOTOGRAPH_LESIONS} | {"microaneurysm": 3}
    reflex = clear | {"cotton_wool_spot": 5}
    assert class_score(COTTON_WOOL_SPOT, reflex, scores) < 0.5
    assert class_score(COTTON_WOOL_SPOT, reflex | {"hemorrhage": 8, "hard_exudate": 7}, scores) > 0.5
    assert class_score(COTTON_WOOL_SPOT, clear | {"cotton_wool_spot": 9}, scores) > 0.5


def test_sharpness_discounts_specks_but_not_a_large_haemorrhage(models):
    scores = models.manifest.models["fundus_lesions"].scores
    specks, blot = (as_if_coarse({"hemorrhage": np.log1p(px)}, 1, scores)["hemorrhage"] for px in (100, 8000))
    assert np.expm1(specks) < 20
    assert np.expm1(blot) > 6000


def test_dense_drusen_are_not_called_exudates(data, models):
    (sample,) = (s for s in samples(data, "fundus/odir", "val") if s.path.stem == "102_left")
    lesions = fundus.analyze(photograph(sample.photograph()), models).outlines.lesions
    assert lesions[DRUSEN].mask.sum() > 200
    assert not lesions[HARD_EXUDATE].mask.any()


def test_exudates_stay_exudates_at_512_px(data, models):
    rgb = reduced_jpeg(samples(data, "fundus/idrid_seg", "val")[1].photograph(), 512)
    lesions = fundus.analyze(photograph(rgb), models).outlines.lesions
    assert lesions[HARD_EXUDATE].mask.sum() > 20 * lesions[DRUSEN].mask.sum()
