"""Pixels that are not what the header, or a rule, says they are."""

import io

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw, ImageFont

from orthanc_plugin.demo import synthetic
from pipelines.fundus import pipeline as fundus
from pipelines.imaging.resampling import thumbnail
from pipelines.lab.data.datasets import samples
from pipelines.model.scan import Kind, Scan, Ungradable, Unsupported
from pipelines.oct import pipeline as tomography
from pipelines.pages import pictures_in, require_no_page, require_one_picture, require_plain_b_scan
from pipelines.photograph.colour import require_colour, require_no_tint
from pipelines.uwf import pipeline as uwf

RETINA = skimage.data.retina()[::2, ::2].copy()
B_SCAN = synthetic.volume(1)[0]
LINE = "Patient: Test Name   Born 1950-01-01   Macular cube 512x128   Signal 8/10"
PHOTOGRAPHS = [(Kind.FUNDUS, fundus), (Kind.UWF, uwf)]


def page(picture, ground, lines):
    sheet = Image.new("RGB", (1300, 1000), ground)
    sheet.paste(Image.fromarray(picture), (300, 250))
    for line in range(lines):
        ink = "white" if ground == "black" else "black"
        ImageDraw.Draw(sheet).text((40, 20 + 35 * line), LINE, ink, ImageFont.load_default(24))
    return np.array(sheet)


def as_jpeg(rgb):
    Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=90)
    return np.array(Image.open(file))


@pytest.mark.parametrize(("ground", "lines"), [("white", 0), ("lightgrey", 2), ("black", 6)])
@pytest.mark.parametrize(("kind", "pipeline"), PHOTOGRAPHS)
def test_quirk_12_a_page_with_a_photograph(ground, lines, kind, pipeline, models):
    with pytest.raises(Unsupported, match="page"):
        pipeline.analyze(Scan(kind, as_jpeg(page(RETINA, ground, lines))[None]), models)


@pytest.mark.parametrize("ground", ["white", "black"])
def test_quirk_12_a_page_with_a_b_scan(ground, models):
    with pytest.raises(Unsupported, match="page"):
        tomography.analyze(Scan(Kind.OCT, page(B_SCAN, ground, 3)[None, ..., 1]), models)


def test_speckle_on_black_is_no_text():
    grains = np.random.default_rng(0).random((128, 256)) < 0.3  # as in a B-scan that was not averaged
    require_plain_b_scan(np.uint8(110) * grains.repeat(4, axis=0).repeat(2, axis=1))


def test_a_grey_shadow_across_a_photograph_makes_no_montage():
    shaded = RETINA.copy()
    band = shaded[:, len(shaded) * 4 // 9 : len(shaded) * 5 // 9]
    band[:] = band.max(axis=2, keepdims=True) // 2
    assert pictures_in(thumbnail(shaded, 256)) == 2
    require_one_picture(shaded)


def test_a_caption_makes_no_page():
    require_no_page(page(RETINA, "black", 2))
    captioned = Image.fromarray(B_SCAN)
    ImageDraw.Draw(captioned).text((8, 8), "Test Name 2024-01-01 OD 200 um", 255, ImageFont.load_default(14))
    require_plain_b_scan(np.array(captioned))


@pytest.mark.parametrize(("kind", "pipeline"), PHOTOGRAPHS)
def test_two_eyes_side_by_side_are_not_counted_as_one(data, kind, pipeline, models):
    eye = samples(data, "fundus/idrid_seg", "train")[2].photograph()
    with pytest.raises(Unsupported, match="several pictures"):
        pipeline.analyze(Scan(kind, np.hstack([eye, eye[:, ::-1]])[None]), models)


def test_quirk_15_other_light_under_a_colour_header(data, models):
    folder = data / "uwf/other_modalities/images"
    for path in folder.iterdir():
        with pytest.raises(Unsupported, match="grey"):
            require_colour(np.array(Image.open(path).convert("RGB")))
    infrared = np.array(Image.open(folder / "ir_spectralis.webp").convert("RGB"))
    with pytest.raises(Unsupported, match="false colour"):
        fundus.analyze(Scan(Kind.FUNDUS, cv2.applyColorMap(infrared, cv2.COLORMAP_HOT)[None, ..., ::-1]), models)
    with pytest.raises(Ungradable):
        tomography.analyze(Scan(Kind.OCT, infrared[None, ..., 1]), models)


def test_a_tinted_red_free_image(data, models):
    green = samples(data, "fundus/idrid_seg", "train")[2].photograph()[..., 1:2]
    with pytest.raises(Unsupported, match="tinted"):
        uwf.analyze(Scan(Kind.UWF, as_jpeg((green * (1, 0.7, 0.4)).astype(np.uint8))[None]), models)


def test_a_wide_field_under_an_ordinary_header_is_doubted(data, models):
    findings = fundus.analyze(Scan(Kind.FUNDUS, samples(data, "uwf/mshf", "train")[1].photograph()[None]), models)
    assert any("wide-field" in warning for warning in findings.warnings)


@pytest.mark.parametrize("name", ["fundus/chase_db1", "fundus/hrf", "fundus/odir", "fundus/idrid_seg", "uwf/mshf"])
def test_each_cameras_photographs_pass(data, name):
    for sample in samples(data, name, "val")[:2]:
        for require in (require_no_page, require_one_picture, require_no_tint):
            require(sample.photograph())
