"""A training photograph as the lesion network's input and target, and the places worth a patch."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import label
from pipelines.imaging.resampling import resize
from pipelines.lab.data.datasets import Sample, reduced_jpeg
from pipelines.lab.training.common.augment import cut, points_in
from pipelines.lab.training.common.loop import Patch, Predict
from pipelines.model.structures import PHOTOGRAPH_LESIONS
from pipelines.photograph.view import view_of_photograph

Points = list[tuple[int, int]]


@dataclass
class Photograph:
    image: Array
    target: Array  # rows, columns, classes
    step: int  # A coarse photograph keeps every second pixel of its view, to save memory.
    anywhere: Points

    @classmethod
    def of(cls, sample: Sample, field_of_view_deg: float | None = None, width_px: int | None = None) -> "Photograph":
        rgb = reduced_jpeg(sample.photograph(), width_px) if width_px else sample.photograph()
        view = view_of_photograph(rgb, field_of_view_deg)
        step = 2 if view.scale > 1.9 else 1
        field = view.field[::step, ::step]
        target = np.broadcast_to(np.int8(0), (*field.shape, len(PHOTOGRAPH_LESIONS)))
        if sample.row["label"]:
            target = target.copy()
            for index, mask in enumerate(sample.lesion_masks()):
                # Cropped at the labels' own size: a reduced photograph's pixels would blur them.
                factor = mask.shape[1] / rgb.shape[1]
                (top, bottom), (left, right) = ((side.start * factor, side.stop * factor) for side in view.box)
                size = round(right - left), round(bottom - top)
                part = cv2.getRectSubPix(
                    mask.astype(np.float32), size, ((left + right - 1) / 2, (top + bottom - 1) / 2)
                )
                target[..., index] = (resize(part, *view.field.shape)[::step, ::step] >= 0.5) & field
        return cls(view.network_input[::step, ::step].astype(np.float16), target, step, points_in(field))

    def patch(self, centre: Array, shape: tuple[int, int], turn: Array) -> Patch:
        image, target = (cut(planes, centre.tolist(), shape, turn / self.step) for planes in (self.image, self.target))
        return Patch(image, target)

    def maps(self, predict: Predict) -> Array:
        rows, columns = self.image.shape[:2]
        whole = resize(self.image.astype(np.float32), rows * self.step, columns * self.step)
        maps = predict(whole)[self.step // 2 :: self.step, self.step // 2 :: self.step]
        return np.asarray(maps * (self.image[..., 1:2] != 0))


Place = tuple[Photograph, Points]


def places(photograph: Photograph, mask: Mask) -> list[Place]:
    """Gives an entry for each region, and more for large ones, so that neither dots nor plaques prevail."""
    count, labels = label(mask)
    points, numbers = np.argwhere(mask), labels[mask]
    found: list[Place] = []
    for number in range(1, count + 1):
        region = points[numbers == number]
        spread = [(row, column) for row, column in region[:: len(region) // 50 + 1].tolist()]
        found += [(photograph, spread)] * (1 + int(np.sqrt(len(region)) * photograph.step / 8))
    return found
