"""Exudates, cotton-wool spots, haemorrhages and microaneurysms in a colour photograph."""

from pipelines.fundus import anatomy, lesions
from pipelines.fundus.colour import require_colour
from pipelines.fundus.view import View, view_of_photograph
from pipelines.runner import Models
from pipelines.types import Findings, Scan

MODELS = (anatomy.MODEL, lesions.MODEL)
LEAST_VESSEL_SHARE = 0.035
LEAST_READABLE, USUAL_READABLE = 0.6, 0.85


def readable_view(scan: Scan, models: Models) -> tuple[View, anatomy.Anatomy]:
    view = view_of_photograph(scan.pixels[0], scan.field_of_view_deg)
    require_colour(scan.pixels[0])
    parts = anatomy.find_anatomy(view, models)
    anatomy.require_vessels(view, parts, LEAST_VESSEL_SHARE, LEAST_READABLE)
    return view, parts


def analyze(scan: Scan, models: Models) -> Findings:
    view, parts = readable_view(scan, models)
    maps = lesions.lesion_maps(view, parts.disc, models)
    drawn = dict(lesions.draw(view, maps, models.thresholds(lesions.MODEL)))
    warnings = anatomy.doubts(parts, USUAL_READABLE)
    return Findings(drawn, parts.in_source(view), lesions.not_assessed(drawn), warnings, anatomy.apparent_eye(parts))
