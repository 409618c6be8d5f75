"""Exudates, cotton-wool spots, drusen, haemorrhages and microaneurysms in a colour photograph."""

from typing import NamedTuple

from pipelines.fundus import fovea, lesions, quality
from pipelines.fundus.findings import FundusFindings, Retinopathy
from pipelines.fundus.knn import method as knn
from pipelines.fundus.plausibility import believed_fovea, believed_landmarks
from pipelines.imaging.arrays import Mask
from pipelines.imaging.parallel import side_by_side
from pipelines.inference.models import Models
from pipelines.model.findings import Outlines
from pipelines.model.pipeline import DEFAULT, Method, Pipeline
from pipelines.model.scan import Kind, Quality, Scan
from pipelines.model.structures import REVIEW_FROM, Landmarks, Structure
from pipelines.pages import require_no_page, require_one_picture
from pipelines.photograph import anatomy
from pipelines.photograph.colour import require_colour, require_no_tint
from pipelines.photograph.grading import NO_MACULA, doubts
from pipelines.photograph.maps import Maps
from pipelines.photograph.view import View, view_of_photograph

MODELS = (anatomy.MODEL, fovea.MODEL, lesions.MODEL)
KNN_MODELS = (*MODELS, *knn.MODELS)


class Examined(NamedTuple):
    """What both methods start from."""

    view: View
    anatomy: anatomy.Anatomy
    masks: dict[Structure, Mask]  # These show the anatomy in the source.
    landmarks: Landmarks
    quality: Quality
    maps: Maps


def examine(scan: Scan, models: Models) -> Examined:
    rgb = scan.pixels[0]
    view, *_ = side_by_side(
        lambda: view_of_photograph(rgb, scan.field_of_view_deg),
        lambda: require_no_page(rgb),
        lambda: require_colour(rgb),
    )

    def judged() -> tuple[anatomy.Anatomy, dict[Structure, Mask], Landmarks, Quality]:
        parts = anatomy.find_anatomy(view, models[anatomy.MODEL])
        centre = believed_fovea(view, parts.disc, fovea.find_fovea(view, models))
        grade = quality.assess(view, parts, centre)
        require_one_picture(rgb)
        require_no_tint(rgb)
        shown = centre if centre and quality.shows_macula(view, centre, grade) else None
        return parts, parts.in_source(view), believed_landmarks(view, parts.disc, shown), grade

    (parts, masks, landmarks, grade), maps = side_by_side(judged, lambda: lesions.lesion_maps(view, models))
    return Examined(view, parts, masks, landmarks, grade, lesions.off_the_disc(maps, parts.disc))


def by_network(seen: Examined, models: Models) -> lesions.LesionMaps:
    return lesions.read(seen.view, seen.maps, models)


def by_knn(seen: Examined, models: Models) -> lesions.LesionMaps:
    return knn.read(seen.view, seen.anatomy, by_network(seen, models), models)


def findings_of(scan: Scan, seen: Examined, reading: lesions.LesionMaps, models: Models) -> FundusFindings:
    not_assessed, warnings = lesions.not_assessed(reading.lesions), doubts(seen.quality)
    if seen.landmarks.disc is None:
        warnings += (quality.NO_DISC,)
    if seen.landmarks.fovea is None:
        not_assessed = ("macula", *not_assessed)
        warnings += (NO_MACULA,)
    threshold = models.thresholds(lesions.MODEL).get(lesions.RETINOPATHY, REVIEW_FROM)
    return FundusFindings.measure(
        Outlines(reading.lesions, seen.masks, scan.geometry, scan.eye, apparent_eye=seen.landmarks.apparent_eye()),
        retinopathy=Retinopathy(score=round(reading.retinopathy, 4), threshold=threshold),
        landmarks=seen.landmarks,
        quality=seen.quality,
        not_assessed=not_assessed,
        warnings=warnings,
    )


def analyze(scan: Scan, models: Models) -> FundusFindings:
    seen = examine(scan, models)
    return findings_of(scan, seen, by_network(seen, models), models)


def analyze_by_knn(scan: Scan, models: Models) -> FundusFindings:
    seen = examine(scan, models)
    return findings_of(scan, seen, by_knn(seen, models), models)


REVIEW = lesions.RETINOPATHY, lesions.MODEL
FUNDUS = Pipeline(
    Kind.FUNDUS,
    FundusFindings,
    {DEFAULT: Method(MODELS, analyze, REVIEW), "knn": Method(KNN_MODELS, analyze_by_knn, REVIEW)},
)
