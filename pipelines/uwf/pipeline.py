"""Proliferative retinopathy and four classes of lesion in an ultra-widefield image."""

from dataclasses import replace
from typing import NamedTuple

from pipelines.imaging.arrays import Array
from pipelines.imaging.parallel import side_by_side
from pipelines.inference.models import Models
from pipelines.model.findings import Outlines
from pipelines.model.pipeline import DEFAULT, Method, Pipeline
from pipelines.model.scan import HIDDEN_MACULA, Kind, Quality, Scan
from pipelines.model.structures import HEMORRHAGE, MICROANEURYSM, OPTIC_DISC, RETINA, VESSELS, Lesions, Structure
from pipelines.pages import require_no_page, require_one_picture
from pipelines.photograph import anatomy
from pipelines.photograph.colour import require_colour, require_no_tint
from pipelines.photograph.grading import NO_MACULA, doubts
from pipelines.photograph.maps import Maps
from pipelines.uwf import gate, lesions, quality, rcnn
from pipelines.uwf.artefacts import where_gradable
from pipelines.uwf.findings import Proliferative, WideFindings
from pipelines.uwf.place import field
from pipelines.uwf.place.placing import Placed, place
from pipelines.uwf.unannounced import is_unannounced_wide_field

MODELS = (field.MODEL, anatomy.MODEL, gate.MODEL, lesions.MODEL)
RCNN_MODELS = (field.MODEL, anatomy.MODEL, gate.MODEL, rcnn.MODEL)
UNFIT_GEOMETRY = "The header's geometry does not fit the disc's size, as after a reduction, so areas are in pixels."
ASSUMED_SCALE = "No disc was found and the header gives no scale, so a field of 200 degrees is assumed. Review it."


class Examined(NamedTuple):
    """What both methods start from."""

    placed: Placed
    anatomy: anatomy.Anatomy
    quality: Quality
    gate: Array


def examine(scan: Scan, models: Models) -> Examined:
    rgb = scan.pixels[0]
    *_, placed = side_by_side(lambda: require_no_page(rgb), lambda: require_colour(rgb), lambda: place(scan, models))
    parts = anatomy.find_anatomy(placed.view, models.in_8_bits(anatomy.MODEL))
    grade, *_ = side_by_side(
        lambda: quality.assess(placed, parts), lambda: require_one_picture(rgb), lambda: require_no_tint(rgb)
    )
    if HIDDEN_MACULA in grade.faults:
        placed = placed._replace(landmarks=replace(placed.landmarks, fovea=None))
    return Examined(placed, parts, grade, gate.outputs(placed.view, models))


def analyze(scan: Scan, models: Models) -> WideFindings:
    seen = examine(scan, models)
    found = lesions.read(seen.placed, lesions.lesion_maps(seen.placed, models), models.thresholds(lesions.MODEL))
    return findings_of(scan, seen, gate.verdict(seen.gate, gate.AGAINST_ALL, models), found)


def analyze_by_rcnn(scan: Scan, models: Models) -> WideFindings:
    """Wang et al.'s flow chart: a proliferative eye ends at the gate."""
    seen = examine(scan, models)
    pdr = gate.verdict(seen.gate, gate.AGAINST_NPDR, models)
    if pdr.is_possible:
        return findings_of(scan, seen, pdr, {})
    thresholds = models.thresholds(rcnn.MODEL)
    maps = rcnn_maps(seen, rcnn.detect(seen.placed.view, models), near_class(thresholds))
    return findings_of(scan, seen, pdr, lesions.read(seen.placed, maps, thresholds))


def near_class(thresholds: dict[str, float]) -> Structure:
    return MICROANEURYSM if thresholds[rcnn.NEAR_IS_MICROANEURYSM] else HEMORRHAGE


def rcnn_maps(seen: Examined, found: list[rcnn.Detection], near: Structure | None) -> Maps:
    """With no microaneurysms to choose, the vessel rule would only lose haemorrhages."""
    if near and MICROANEURYSM in lesions.visible(seen.placed.pixel_mm):
        found = rcnn.by_vessel_rule(found, seen.anatomy.vessels, near)
    return where_gradable(rcnn.maps_of(found, seen.placed.view.field), seen.placed)


def findings_of(scan: Scan, seen: Examined, pdr: Proliferative, found: dict[Structure, Lesions]) -> WideFindings:
    placed = seen.placed
    not_assessed, warnings = lesions.not_assessed(found), doubts(seen.quality)
    if placed.landmarks.fovea is None:
        not_assessed, warnings = ("macula", *not_assessed), (*warnings, NO_MACULA)
    if placed.scale.source == "assumed":
        warnings += (ASSUMED_SCALE,)
    geometry = scan.geometry if placed.scale.source == "geometry" else None
    if scan.geometry and not geometry:
        warnings = (UNFIT_GEOMETRY, *warnings)
    masks = {
        VESSELS: seen.anatomy.vessels_in_source(placed.view),
        OPTIC_DISC: placed.disc[None],
        RETINA: placed.field[None],
    }
    return WideFindings.measure(
        Outlines(found, masks, geometry, scan.eye, placed.scale, placed.landmarks.apparent_eye()),
        pdr=pdr,
        landmarks=placed.landmarks,
        quality=seen.quality,
        not_assessed=not_assessed,
        warnings=warnings,
    )


REVIEW = gate.THRESHOLD, gate.MODEL
UWF = Pipeline(
    Kind.UWF,
    WideFindings,
    {
        DEFAULT: Method(MODELS, analyze, REVIEW, (anatomy.MODEL,)),
        "rcnn": Method(RCNN_MODELS, analyze_by_rcnn, REVIEW, (anatomy.MODEL,), (rcnn.NEAR_IS_MICROANEURYSM,)),
    },
    overlay_px=1920,
    claims=lambda scan, models: scan.kind is Kind.FUNDUS and is_unannounced_wide_field(scan, models),
)
