import cv2
import numpy as np
import pytest

from pipelines.imaging.regions import circle
from pipelines.imaging.resampling import rescale
from pipelines.imaging.sphere import centre_pixel_mm
from pipelines.lab.data.datasets import optos_images, read_index
from pipelines.lab.data.marks import marked_landmarks
from pipelines.model.scan import Eye, Kind, Scan, Ungradable
from pipelines.model.structures import (
    COTTON_WOOL_SPOT,
    HARD_EXUDATE,
    HEMORRHAGE,
    MICROANEURYSM,
    OUTLINED_LESIONS,
    RETINA,
)
from pipelines.uwf import lesions, pipeline
from pipelines.uwf.artefacts import without_glints
from pipelines.uwf.place import scale
from pipelines.uwf.place.placing import place


def wide(rgb, field_of_view_deg=None):
    return Scan(Kind.UWF, np.ascontiguousarray(rgb[None]), None, field_of_view_deg)


def image(data, folder, name):
    return next(s for s in read_index(data / "uwf" / folder) if s.path.stem.endswith(name)).photograph()


def at(mask, x_percent, y_percent):
    return mask[y_percent * mask.shape[0] // 100, x_percent * mask.shape[1] // 100]


def test_the_field_leaves_out_caption_frame_and_lashes(data, models):
    field = place(wide(image(data, "mshf", "115")), models).field
    spots = {"fovea": (52, 50), "periphery": (85, 30), "caption": (5, 5), "frame": (92, 90), "lashes": (16, 84)}
    assert {name for name, point in spots.items() if at(field, *point)} == {"fovea", "periphery"}


def test_disc_and_fovea_of_eyes_that_were_not_learned(data, models):
    for sample in optos_images(data, "val"):
        rgb = sample.photograph()
        marked, found = marked_landmarks(sample, *rgb.shape[:2]), place(wide(rgb), models).landmarks
        # In diameters. One fovea lies under a reflex, so its mark is a guess.
        for point, true, reach in ((found.disc, marked.disc, 0.25), (found.fovea, marked.fovea, 1)):
            assert np.hypot(point.x - true.x, point.y - true.y) < reach * marked.disc_diameter_px
        assert found.disc_diameter_px == pytest.approx(marked.disc_diameter_px, rel=0.15)
        assert place(wide(rgb[:, ::-1]), models).landmarks.apparent_eye() is Eye.LEFT


@pytest.mark.parametrize(
    ("degrees", "disc_px", "source", "pixel_um"),
    [
        (200, 120, "field of view", 14.3),
        (None, 120, "disc", 15.8),
        (100, 120, "disc", 15.8),  # an angle at the pupil
        (133, None, "field of view", 7.9),
        (None, None, "assumed", 14.3),
    ],
)
def test_the_scale_is_the_headers_or_else_the_discs(degrees, disc_px, source, pixel_um):
    found = scale.scale_of(Scan(Kind.UWF, np.zeros((1, 3000, 4000, 0), np.uint8), None, degrees), disc_px)
    assert (found.source, round(1000 * centre_pixel_mm(found.projection, (3000, 4000)), 1)) == (source, pixel_um)


def test_plain_haemorrhages_are_found_inside_the_field(data, models):
    findings = pipeline.analyze(wide(image(data, "mshf", "113")), models)
    blood = findings.outlines.lesions[HEMORRHAGE].mask[0]
    assert blood[[755, 609, 584], [897, 749, 817]].all()
    assert not any(
        (found.mask & ~findings.outlines.anatomy[RETINA]).any() for found in findings.outlines.lesions.values()
    )
    measured = findings.lesions[HEMORRHAGE.key]
    assert measured.count == sum(sum(zone.values()) for zone in measured.zones.values()) > 30
    assert MICROANEURYSM not in findings.outlines.lesions
    assert "microaneurysms (too few pixels)" in findings.not_assessed


def test_laser_scars_raise_the_gate_and_are_not_counted_by_the_hundred(data, models):
    findings = pipeline.analyze(wide(image(data, "mshf", "108")), models)
    assert findings.pdr.is_possible
    assert sum(measured.count for measured in findings.lesions.values()) < 40
    assert "few pixels" in findings.quality.faults
    assert findings.outlines.lesions.keys() == {COTTON_WOOL_SPOT, HEMORRHAGE}


def test_a_caption_on_the_retina_is_left_out_and_a_margin_changes_nothing(data, models):
    rgb = image(data, "uwafa", "4")
    letters = cv2.putText(np.zeros(rgb.shape[:2], np.uint8), "OD 12:30", (900, 1000), 0, 1.2, 255, 2) > 0
    plain = place(wide(rgb), models)
    captioned = place(wide(np.where(letters[..., None], 255, rgb).astype(np.uint8)), models)
    assert plain.field[letters].all()
    assert not captioned.field[letters].any()
    assert place(wide(np.pad(rgb, ((230, 230), (0, 0), (0, 0)))), models).share == pytest.approx(plain.share, abs=0.05)


def test_a_macula_behind_an_opacity_is_not_assessed(data, models):
    rgb = image(data, "mshf", "113")
    opacity = cv2.GaussianBlur(circle(rgb.shape[:2], (774, 960), 180).astype(np.float32), (0, 0), 10)[..., None]
    hidden = (rgb * (1 - opacity) + cv2.blur(rgb, (151, 151)) * opacity).astype(np.uint8)
    findings = pipeline.analyze(wide(hidden), models)
    assert findings.landmarks.fovea is None
    assert "macula" in findings.not_assessed
    assert pipeline.examine(wide(image(data, "mexico_wide", "1979_OD_f_1"), 133), models).placed.landmarks.fovea


def lid_over(rgb, share):
    covered = rgb.copy()
    covered[: int(share * len(rgb))] = (250, 250, 0)
    return covered


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda rgb: lid_over(rgb, 0.8), "small field"),
        (lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 4), "blur or haze"),
        (lambda rgb: rescale(rgb, 0.45), "few pixels"),
    ],
)
def test_a_spoiled_image_is_ungradable(spoil, fault, data, models):
    with pytest.raises(Ungradable, match="Retake") as refusal:
        pipeline.analyze(wide(spoil(image(data, "mshf", "115")), 200), models)
    assert fault in refusal.value.quality.faults


def test_a_bright_spot_far_out_needs_a_red_lesion_beside_it():
    maps = {lesion: np.zeros((1400, 1400), np.float32) for lesion in OUTLINED_LESIONS}
    spots = {"central": (700, 600, 3), "speck": (100, 700, 3), "plaque": (1300, 700, 15), "leak": (700, 100, 3)}
    for y, x, side in spots.values():
        maps[HARD_EXUDATE][y : y + side, x : x + side] = maps[COTTON_WOOL_SPOT][y, x] = 1
    maps[MICROANEURYSM][720, 120] = 1
    kept = without_glints(maps, circle((1400, 1400), (700, 700), 400))
    assert {name for name, (y, x, _) in spots.items() if kept[HARD_EXUDATE][y, x]} == {"central", "plaque", "leak"}
    assert {name for name, (y, x, _) in spots.items() if kept[COTTON_WOOL_SPOT][y, x]} == {"central", "leak"}


def test_a_faint_lesion_counts_only_beside_a_clear_haemorrhage_or_exudate():
    classes = (HARD_EXUDATE, COTTON_WOOL_SPOT, HEMORRHAGE)
    thresholds = {f"{lesion.key}{kind}": at for lesion in classes for kind, at in (("", 0.6), ("_alone", 0.9))}

    def drawn(*peaks):
        return [
            score >= 0.5 for score in lesions.scores_of(dict(zip(classes, peaks, strict=True)), thresholds).values()
        ]

    assert drawn(0.8, 0.8, 0.8) == [False, False, False]
    assert drawn(0.8, 0.95, 0.8) == [False, True, False]
    assert drawn(0.8, 0.5, 0.95) == [True, False, True]
