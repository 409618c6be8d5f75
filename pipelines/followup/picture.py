"""A visit's photograph and masks at the size at which visits are compared."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pipelines.fundus.view import FIELD_PX, RIM_PX, find_field, local_contrast
from pipelines.regions import shrink
from pipelines.resampling import rescale
from pipelines.types import OPTIC_DISC, RETINA, VESSELS, Array, Mask, Structure


@dataclass(frozen=True)
class Picture:
    rgb: Array
    field: Mask
    vessels: Mask
    disc: Mask
    lesions: dict[Structure, Mask]

    @cached_property
    def contrast(self) -> Array:
        """Of the green channel, in which blood is darkest."""
        return np.ascontiguousarray(local_contrast(self.rgb, self.field)[..., 1])

    @cached_property
    def any_lesion(self) -> Mask:
        return np.asarray(np.any([np.zeros_like(self.field), *self.lesions.values()], axis=0))

    def warped(self, places: Array) -> "Picture":
        """`places` holds the x and y in this picture of each pixel of the new one."""

        def mask(own: Mask) -> Mask:
            return cv2.remap(own.astype(np.uint8) * 255, places, None, cv2.INTER_LINEAR) > 100

        rgb = cv2.remap(self.rgb, places, None, cv2.INTER_CUBIC)
        lesions = {lesion: mask(own) for lesion, own in self.lesions.items()}
        return Picture(rgb, mask(self.field), mask(self.vessels), mask(self.disc), lesions)


def scale_of(shape: tuple[int, ...]) -> float:
    """Pixels of the picture to one of the photograph."""
    return FIELD_PX / max(shape[:2])


def picture_of(pixels: Array, lesions: dict[Structure, Mask], anatomy: dict[Structure, Mask]) -> Picture:
    scale = scale_of(pixels.shape)
    rgb = rescale(pixels, scale)

    def reduced(mask: Mask | None, least: int = 127) -> Mask:
        return np.zeros(rgb.shape[:2], bool) if mask is None else rescale(mask * np.uint8(255), scale) > least

    lit = reduced(anatomy[RETINA]) if RETINA in anatomy else find_field(rgb)
    faintest = int(100 * min(scale, 1) ** 2)  # a lesion of one pixel survives
    return Picture(
        rgb,
        shrink(np.pad(lit, 1), RIM_PX)[1:-1, 1:-1],
        reduced(anatomy.get(VESSELS), 100),
        reduced(anatomy.get(OPTIC_DISC)),
        {lesion: reduced(mask, faintest) for lesion, mask in lesions.items()},
    )
