"""The field, disc and fovea of wide-field images: from a few marked Optos images and many fundus photographs."""

from typing import NamedTuple

import cv2
import numpy as np
from torch import nn

from pipelines.fundus import fovea
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import circle, extended, shrink
from pipelines.imaging.resampling import rescale, resize
from pipelines.inference.manifest import NetworkSpec
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample, graded_eyes, optos_images, samples
from pipelines.lab.data.marks import field_outline, marked_landmarks
from pipelines.lab.training.common.augment import around_one, cut, pick, rotation
from pipelines.lab.training.common.counter_examples import noise, other_pictures
from pipelines.lab.training.common.loop import UNKNOWN, Patch, Recipe
from pipelines.lab.training.common.networks import ResNetUNet
from pipelines.lab.training.setup import Setup
from pipelines.lab.training.uwf.obstacles import with_caption, with_lashes, with_lid, with_spots
from pipelines.model.structures import Point
from pipelines.photograph import anatomy
from pipelines.photograph.landmarks import landmarks_of
from pipelines.photograph.view import find_field, view_of_photograph
from pipelines.uwf.place.field import DISC, FIELD, THUMBNAIL, normalise, thumbnail
from pipelines.uwf.place.landmarks import DISC_PX, diameter_of

FOVEA_RADIUS = 0.35  # This is in disc diameters.
WIDE_APERTURE_PX = 16 * DISC_PX


class Marked(NamedTuple):
    """An image and its target, both at the size at which the disc is DISC_PX across."""

    red_green: Array
    target: Array

    @classmethod
    def of(cls, rgb: Array, field: Mask, disc: Mask, centre: Point) -> "Marked":
        diameter_px = diameter_of(disc)
        around = circle(field.shape, (centre.y, centre.x), FOVEA_RADIUS * diameter_px)
        target = np.dstack([field, disc, around]).astype(np.float32)
        return cls(*(rescale(image, DISC_PX / diameter_px).astype(np.float32) for image in (rgb[..., :2], target)))


def marked_optos(sample: Sample) -> Marked:
    rgb = sample.photograph()
    marks = marked_landmarks(sample, *rgb.shape[:2])
    assert marks.fovea and marks.disc and marks.disc_diameter_px
    disc = circle(rgb.shape[:2], (marks.disc.y, marks.disc.x), marks.disc_diameter_px / 2)
    return Marked.of(rgb, field_outline(sample, *rgb.shape[:2]), disc, marks.fovea)


def marked_photograph(sample: Sample, models: Models) -> list[Marked]:
    """Labels a photograph with the fundus networks, if they find a whole disc and the fovea."""
    view = view_of_photograph(rgb := sample.photograph())
    disc = anatomy.find_anatomy(view, models[anatomy.MODEL]).disc
    marks = landmarks_of(view, disc, fovea.find_fovea(view, models))
    if not (marks.fovea and disc.sum() > 14_000 and shrink(view.field, 4)[disc].all()):
        return []
    return [Marked.of(rgb, shrink(find_field(rgb), rgb.shape[1] / 120), view.to_source(disc) > 0.5, marks.fovea)]


def widened(pole: Marked, optos: Marked, rng: np.random.Generator) -> Marked:
    """Shows a pole as a true-colour wide-field camera might: in a round aperture, with a tinted Optos periphery."""
    shape = (WIDE_APERTURE_PX, WIDE_APERTURE_PX)
    middle = (np.array(pole.target.shape[:2]) / 2 + rng.normal(0, 12, 2)).tolist()
    image, target = (cut(planes, middle, shape, np.eye(2)) for planes in pole)
    inside = shrink(target[..., FIELD] > 0.5, 6)
    colour = cv2.GaussianBlur(extended(image, inside), (0, 0), 10)
    around_disc = np.argwhere(optos.target[..., DISC] > 0.5).mean(axis=0)
    pole_disc = np.argwhere(target[..., DISC] > 0.5).mean(axis=0)
    donor = cut(optos.red_green, (around_disc + WIDE_APERTURE_PX / 2 - pole_disc).tolist(), shape, np.eye(2)) + 10
    texture = np.clip(donor / cv2.GaussianBlur(donor, (0, 0), 12), 0.6, 1.4) ** rng.uniform(0.4, 1.2)
    weight = cv2.GaussianBlur(shrink(inside, 5).astype(np.float32), (0, 0), 3)[..., None]
    aperture = circle(shape, (shape[0] / 2, shape[1] / 2), shape[0] / 2 - 1)
    target[..., FIELD] = shrink(aperture, 3)
    return Marked((weight * image + (1 - weight) * colour * texture) * aperture[..., None], target)


def any_tilt(rng: np.random.Generator) -> Array:
    return np.asarray(rotation(rng.normal(0, 0.15)) * rng.choice([-1, 1], 2))


def whole(eye: Marked, rng: np.random.Generator) -> Patch:
    turn = any_tilt(rng) * [around_one(rng, 1.15), around_one(rng, 1.25)]
    centre = (np.array(THUMBNAIL) / 2 + rng.normal(0, 8, 2)).tolist()
    return Patch(*(cut(resize(planes, *THUMBNAIL), centre, THUMBNAIL, turn) for planes in eye))


def close_up(eye: Marked, rng: np.random.Generator) -> Patch:
    centre = (np.argwhere(eye.target[..., DISC] > 0.5).mean(axis=0) + rng.normal(0, 5, 2)).tolist()
    turn = any_tilt(rng) * around_one(rng, 1.5)
    return Patch(*(cut(planes, centre, THUMBNAIL, turn) for planes in eye))


class UwfField(Recipe):
    spec = NetworkSpec(classes=("field", "optic_disc", "fovea"))
    channels = 2
    batch_size = 6
    steps = 3000
    data_sets = ("mshf", "uwafa", "lpuwf", "odir", "idrid", "scikit-image")

    def __init__(self, setup: Setup) -> None:
        data, models, rng = setup.public, Models(setup.models), np.random.default_rng(0)
        self.optos = [marked_optos(sample) for sample in optos_images(data, "train")]
        fundus = (*samples(data, "fundus/odir", "train")[::4], *graded_eyes(data, "train")[::4])
        self.poles = [eye for sample in fundus for eye in marked_photograph(sample, models)]
        self.round = [widened(pole, pick(rng, self.optos), rng) for pole in self.poles]
        nothing = np.zeros((*THUMBNAIL, 3), np.float32)
        self.others = [Marked(thumbnail(picture), nothing) for picture in other_pictures()]

    def network(self) -> nn.Module:
        return ResNetUNet(self.channels, 3)

    def patch(self, rng: np.random.Generator) -> Patch:
        eyes = (self.optos, self.round, self.poles, self.others)[rng.choice(4, p=[0.47, 0.38, 0.12, 0.03])]
        near = eyes is not self.others and rng.random() < (0.3 if eyes is self.optos else 0.4)
        patch = (close_up if near else whole)(pick(rng, eyes), rng)
        lids = 0.1 if near else 0.75 if eyes is self.round else 0.15
        for paint, share in ((with_spots, 0.5), (with_lashes, 0.3 * (not near)), (with_lid, lids), (with_caption, 0.2)):
            if rng.random() < share:
                patch = paint(patch, rng)
        if near:
            patch.target[..., FIELD] = UNKNOWN
        lighting = np.exp(rng.uniform(0, 0.25) * resize(noise(rng, (6, 7, 2), 0.6), *THUMBNAIL))
        lit = np.clip(patch.image * lighting * 1.6 ** rng.uniform(-1, 1, 2), 0, 255)
        return Patch(normalise(lit) * around_one(rng, 1.5), patch.target)
