"""Where the retina is in an image, and how large. Analysis and training both start from this."""

from typing import NamedTuple

import numpy as np

from pipelines.imaging.arrays import Mask
from pipelines.imaging.geometry import Scale
from pipelines.imaging.parallel import side_by_side
from pipelines.imaging.regions import circle, inset
from pipelines.imaging.sphere import centre_pixel_mm
from pipelines.inference.models import Models
from pipelines.model.scan import Scan
from pipelines.model.structures import Landmarks
from pipelines.photograph.view import View
from pipelines.uwf.place.field import DISC, FIELD, find_field, layout, lettering, share_of, thumbnail
from pipelines.uwf.place.landmarks import find_landmarks
from pipelines.uwf.place.scale import PIXEL_MM, scale_of, view_at

POLE_MM = 9
RIM = 0.012  # Lashes and the lid's reflex cross the field's outline by this share of the image's width.


class Placed(NamedTuple):
    """Where the retina lies, and at what scale. The masks are of the source."""

    field: Mask  # This is the gradable area. The view reaches a little further, as context.
    share: float  # The field fills this share of the picture.
    disc: Mask
    landmarks: Landmarks
    scale: Scale
    pixel_mm: float  # This is the size at the image's centre.
    view: View

    def pole(self, radius_mm: float = POLE_MM) -> Mask:
        """Gives a circle in the view around the fovea, or else the disc, or else the middle."""
        view, centre = self.view, np.divide(self.view.field.shape, 2)
        if point := self.landmarks.fovea or self.landmarks.disc:
            centre = np.subtract((point.y, point.x), [side.start for side in view.box]) * view.scale
        return circle(view.field.shape, centre.tolist(), radius_mm / PIXEL_MM)


def place(scan: Scan, models: Models) -> Placed:
    rgb = scan.pixels[0]
    maps = layout(small := thumbnail(rgb), models)
    field = find_field(rgb, small, maps[..., FIELD])
    landmarks, disc = find_landmarks(rgb, field, maps[..., DISC], models)
    scale = scale_of(scan, landmarks.disc_diameter_px)
    pixel_mm = centre_pixel_mm(scale.projection, field.shape)
    view, gradable = side_by_side(
        lambda: view_at(rgb, field, pixel_mm),
        lambda: inset(field, RIM * max(field.shape)) & (disc | ~lettering(rgb)),
    )
    return Placed(gradable, share_of(gradable, rgb), disc & gradable, landmarks, scale, pixel_mm, view)
