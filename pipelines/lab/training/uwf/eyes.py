"""Eyes as the wide-field networks see them: fundus photographs rendered so, and wide-field images."""

from dataclasses import replace

import cv2
import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import grow, label
from pipelines.imaging.resampling import resize
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample
from pipelines.lab.data.eyes import WideFieldEye
from pipelines.lab.data.marks import field_outline
from pipelines.lab.data.voc import BadData
from pipelines.lab.training.common.augment import points_in
from pipelines.lab.training.common.loop import UNKNOWN
from pipelines.lab.training.fundus.photographs import Photograph
from pipelines.model.scan import Ungradable, Unsupported
from pipelines.model.structures import OUTLINED_LESIONS
from pipelines.photograph import view as fundus
from pipelines.photograph.colour import require_colour
from pipelines.photograph.view import View
from pipelines.uwf.boxes import lesion_in
from pipelines.uwf.place import scale
from pipelines.uwf.place.placing import place

FAINTEST = 0.45  # This is in units of the green contrast.
PAST_THE_OUTLINE = 0.03  # This share of the width brings lashes and lids into the backgrounds.


def without_lesions(view: View) -> Photograph:
    target = np.broadcast_to(np.int8(0), (*view.field.shape, len(OUTLINED_LESIONS)))
    return Photograph(view.network_input.astype(np.float16), target, 1, points_in(view.field))


def in_view(view: View, mask: Array) -> Array:
    """The share of each of the view's pixels that the mask covers."""
    return np.asarray(resize(mask[view.box].astype(np.float32), *view.field.shape) * view.field)


def fundus_view(rgb: Array) -> View:
    field = fundus.find_field(rgb)
    width_px = max(cv2.boundingRect(field.astype(np.uint8))[2:])
    return scale.view_at(rgb, field, fundus.FIELD_PX * fundus.PIXEL_MM / width_px)


def rendered(sample: Sample) -> Photograph:
    """Renders a fundus photograph at the wide-field scale, in red and green."""
    view = fundus_view(sample.photograph())
    if not sample.row["label"]:
        return without_lesions(view)
    target = np.dstack([in_view(view, mask) for mask in sample.lesion_masks()])
    return replace(without_lesions(view), target=target.astype(np.float16))


def lesions_alone(eye: Photograph) -> Photograph:
    """Isolates what the lesions add to the retina around them, to be laid on another eye's."""
    image, lesions = eye.image.astype(np.float32), grow(eye.target.max(axis=2) > 0.1, 1.5)
    around = (~lesions)[..., None].astype(np.float32)
    sums, weights = (
        sum(cv2.GaussianBlur(plane, (0, 0), sigma_px) * 0.02**level for level, sigma_px in enumerate((2, 6, 20)))
        for plane in (image * around, around)
    )
    added = image - sums / np.maximum(weights, 1e-12)[..., None]
    # A faint or very wide lesion adds next to nothing, and its outline would teach the network to guess.
    count, labels = label(lesions)
    inside = eye.target.max(axis=2) > 0.5
    contrast, areas = (np.bincount(labels[inside], values, count + 1) for values in (np.abs(added[inside][:, 1]), None))
    shown = (contrast > FAINTEST * areas)[labels] & lesions
    added *= cv2.GaussianBlur(shown.astype(np.float32), (0, 0), 0.7)[..., None]
    return replace(eye, image=added.astype(np.float16), target=eye.target * shown[..., None])


def optos(sample: Sample) -> Photograph:
    rgb = sample.photograph()
    field = grow(field_outline(sample, *rgb.shape[:2]), PAST_THE_OUTLINE * rgb.shape[1])
    return without_lesions(scale.view_at(rgb, field, scale.pixel_of_field_mm(scale.USUAL_FIELD_DEG, rgb.shape)))


def view_of_eye(eye: WideFieldEye, models: Models) -> View:
    scan = eye.scan()
    try:
        require_colour(scan.pixels[0])
        return place(scan, models).view
    except (Ungradable, Unsupported) as reason:
        raise BadData(f"{eye.path} cannot be learned from; leave it out. {reason}") from None


def wide_field(eye: WideFieldEye, models: Models) -> Photograph:
    """Outlines the lesion in each of the eye's boxes, as the paper's method outlines those that it finds."""
    view = view_of_eye(eye, models)
    seen = without_lesions(view)
    if eye.boxes:
        green, seen.target = eye.scan().pixels[0, ..., 1], seen.target.astype(np.float16)
        for index, lesion in enumerate(OUTLINED_LESIONS):
            outlined, doubtful = np.zeros((2, *green.shape), bool)
            for box in (box for box in eye.boxes if box.lesion is lesion):
                outlined[box.part] |= lesion_in(green[box.part], lesion)
                doubtful[box.part] |= box.difficult
            seen.target[..., index] = np.where(in_view(view, doubtful) > 0, UNKNOWN, in_view(view, outlined))
    return seen
