"""A visit's photograph and masks at the size at which visits are compared."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import inset
from pipelines.imaging.resampling import rescale
from pipelines.model.structures import RETINA, VESSELS, Structure
from pipelines.photograph.view import FIELD_PX, RIM_PX, find_field, local_contrast


@dataclass(frozen=True)
class Picture:
    rgb: Array
    field: Mask
    vessels: Mask
    lesions: dict[Structure, Mask]
    blur_px: float = 1  # These two make its `shade` like the other visit's.
    gain: float = 1

    @cached_property
    def contrast(self) -> Array:
        """The local contrast of the green channel, in which blood is darkest."""
        return local_contrast([self.rgb[..., 1]], self.field)[0]

    @cached_property
    def detail(self) -> Array:
        """The contrast at the size of a vessel, without fine noise or coarse shading."""
        return np.asarray(cv2.GaussianBlur(self.contrast, (0, 0), 1.2) - cv2.GaussianBlur(self.contrast, (0, 0), 6))

    @cached_property
    def log_brightness(self) -> Array:
        """The logarithm of brightness, in which a lesion's contrast does not depend on the flash."""
        return np.asarray(np.log(cv2.cvtColor(self.rgb + np.float32(10), cv2.COLOR_RGB2GRAY)))

    @cached_property
    def shade(self) -> Array:
        return np.asarray(self.gain * cv2.GaussianBlur(self.log_brightness, (0, 0), self.blur_px))

    @cached_property
    def any_lesion(self) -> Mask:
        return np.asarray(np.any([np.zeros_like(self.field), *self.lesions.values()], axis=0))

    def warped(self, places: Array) -> "Picture":
        """`places` holds the x and y in this picture of each pixel of the new one."""

        def mask(unwarped: Mask) -> Mask:
            return cv2.remap(unwarped.astype(np.uint8) * 255, places, None, cv2.INTER_LINEAR) > 100

        rgb = cv2.remap(self.rgb, places, None, cv2.INTER_CUBIC)
        lesions = {lesion: mask(drawn) for lesion, drawn in self.lesions.items()}
        return Picture(rgb, mask(self.field), mask(self.vessels), lesions)


def picture_of(pixels: Array, lesions: dict[Structure, Mask], anatomy: dict[Structure, Mask]) -> Picture:
    scale = FIELD_PX / max(pixels.shape)
    rgb = rescale(pixels, scale)

    def reduced(mask: Mask | None, least: int = 127) -> Mask:
        return np.zeros(rgb.shape[:2], bool) if mask is None else rescale(mask * np.uint8(255), scale) > least

    lit = reduced(anatomy[RETINA]) if RETINA in anatomy else find_field(rgb)
    faintest = int(100 * min(scale, 1) ** 2)  # With this, a lesion of one pixel survives.
    return Picture(
        rgb,
        inset(lit, RIM_PX),
        reduced(anatomy.get(VESSELS), 100),
        {lesion: reduced(mask, faintest) for lesion, mask in lesions.items()},
    )
