"""Five lesion classes. IDRiD outlines four; drusen are painted, then model-labelled in eyes known to hold them."""

import cv2
import numpy as np
from torch import nn

from pipelines.fundus.knn.filters import Derivatives
from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import grow, label, shrink, touching
from pipelines.imaging.resampling import rescale, resize
from pipelines.inference.manifest import NetworkSpec
from pipelines.lab.data.datasets import CHASE_FIELD_DEG, Sample, odir_eyes, optos_images, samples
from pipelines.lab.data.marks import field_outline
from pipelines.lab.training.common.augment import any_turn, as_other_camera, cut, pick, points_in
from pipelines.lab.training.common.loop import UNKNOWN, Patch, Predict, Recipe
from pipelines.lab.training.common.networks import ResNetUNet
from pipelines.lab.training.fundus.painting import (
    as_featureless,
    with_drusen,
    with_dust,
    with_grain_of,
    with_lesions_of,
    with_plaque,
)
from pipelines.lab.training.fundus.photographs import Photograph, Place, places
from pipelines.lab.training.setup import Setup
from pipelines.model.structures import PHOTOGRAPH_LESIONS
from pipelines.photograph.view import PIXEL_MM, view_of_field
from pipelines.uwf.place.scale import RED_GREEN, USUAL_FIELD_DEG, pixel_of_field_mm

PATCH_PX = 144
SHAPE = (PATCH_PX, PATCH_PX)
FULL_OF_LESIONS = ("images/UWF-mosaic-113.jpg", "images/UWF-mosaic-119.jpg")
EXUDATE, COTTON_WOOL, HEMORRHAGE, MICROANEURYSM, DRUSEN = range(len(PHOTOGRAPH_LESIONS))
CLASS_SHARES = (0.25, 0.18, 0.36, 0.21)
DRUSE_SIGMA_PX, LARGEST_DRUSE_PX, MOST_DRUSEN = 4, 3000, 25

Places = list[list[Place]]  # They are grouped by eye so that each eye counts alike.


def wide_field_backgrounds(sample: Sample) -> list[Array]:
    """Cuts patches of choroid, laser scars and compression. They are unlabelled, but a lesion in one is rare."""
    rgb = sample.photograph()
    scale = pixel_of_field_mm(USUAL_FIELD_DEG, rgb.shape) / PIXEL_MM
    view = view_of_field(rgb * RED_GREEN, field_outline(sample, *rgb.shape[:2]), scale)
    image = view.network_input
    return [cut(image, centre, SHAPE, np.eye(2)) for centre in points_in(shrink(view.field, PATCH_PX), 300)]


def places_of(eyes: list[Photograph], lesion: int) -> Places:
    return [found for eye in eyes if (found := places(eye, eye.target[..., lesion] >= 0.5))]


def label_drusen(eye: Photograph, maps: Array) -> None:
    """In an eye with drusen and no retinopathy, the few clearest round spots are drusen, and other candidates may be.

    Were all candidates taken, the network would teach itself that any bright texture is drusen.
    """
    bright, green = np.maximum(maps[..., DRUSEN], maps[..., EXUDATE]), eye.image[..., 1].astype(np.float32)
    curved = Derivatives.of(green, DRUSE_SIGMA_PX / eye.step)
    # It is 0 along a streak.
    roundness = -(curved.xx + curved.yy) / 2 - np.hypot((curved.xx - curved.yy) / 2, curved.xy)
    count, labels = label((bright > min(0.7, 0.8 * bright.max())) & shrink(green != 0, 30 / eye.step))
    clearness = np.zeros(count + 1)
    np.maximum.at(clearness, labels[labels > 0], (roundness * bright**4)[labels > 0])
    clearness[np.bincount(labels.ravel()) * eye.step**2 > LARGEST_DRUSE_PX] = 0
    clearest = [number for number in np.argsort(-clearness)[:MOST_DRUSEN] if clearness[number] > clearness.max() / 2]
    eye.target = np.zeros(maps.shape, np.int8)
    eye.target[bright > 0.4, DRUSEN] = UNKNOWN
    eye.target[np.isin(labels, clearest), DRUSEN] = 1


def label_retinopathy(eye: Photograph, maps: Array) -> None:
    """In an eye with retinopathy and no drusen, clear lesions are taken. What looks like drusen may be exudate."""
    maps[..., EXUDATE] = np.maximum(maps[..., EXUDATE], 0.5 * maps[..., DRUSEN])
    eye.target = np.zeros(maps.shape, np.int8)
    for lesion in range(DRUSEN):
        lesion_map = maps[..., lesion]
        eye.target[grow(lesion_map > 0.05, 2), lesion] = UNKNOWN
        if lesion != COTTON_WOOL:  # In these eyes, most are laser scars.
            eye.target[touching(lesion_map > 0.4, lesion_map > 0.8), lesion] = 1


def false_drusen(eye: Photograph, maps: Array) -> Places:
    found = places(eye, maps[..., DRUSEN] > max(0.3, 0.95 * maps[..., DRUSEN].max()))
    return [found] if found else []


def darkest_pit(eye: Photograph, fineness: float = 1.0) -> Place:
    """Finds the darkest hollow. As a rule it is the fovea, which passes for a haemorrhage."""
    smooth = cv2.GaussianBlur(eye.image[..., 3].astype(np.float32), (0, 0), 25 * fineness / eye.step)
    return eye, points_in(smooth == smooth.min())


class FundusLesions(Recipe):
    spec = NetworkSpec(
        classes=tuple(lesion.key for lesion in PHOTOGRAPH_LESIONS), lower_precisions=("half",), rewrite_for_cpu=True
    )
    channels = 4
    batch_size = 10
    steps = 18000
    data_sets = ("idrid", "hrf", "odir", "chase_db1", "mshf", "uwafa", "lpuwf")
    learning_rate = 1.2e-3
    revisions = (0.14, 0.4)

    def __init__(self, setup: Setup) -> None:
        data = setup.public
        outlined = samples(data, "fundus/idrid_seg", "train")
        self.sick = [Photograph.of(s) for s in outlined]
        # Every drusen eye has 512 px. Without these, blur alone would tell drusen from exudates.
        coarse = [Photograph.of(s, width_px=480 + 40 * (index % 4)) for index, s in enumerate(outlined)]
        self.healthy = [
            [Photograph.of(s) for s in samples(data, "fundus/idrid_grading", "train", dr_grade="0")],
            [Photograph.of(s) for s in odir_eyes(data, "train", "normal")],
            [
                *map(Photograph.of, samples(data, "fundus/hrf", "train", diagnosis="glaucoma")),
                *(Photograph.of(s, CHASE_FIELD_DEG) for s in samples(data, "fundus/chase_db1", "train")),
            ],
        ]
        self.foveas = [[darkest_pit(eye)] for eye in (*self.healthy[0], *self.healthy[0], *self.healthy[1])]
        self.with_drusen = odir_eyes(data, "train", "drusen")
        self.with_retinopathy = odir_eyes(data, "train", "retinopathy")
        self.outlined, self.coarse = ([places_of(eyes, c) for c in range(DRUSEN)] for eyes in (self.sick, coarse))
        optos = [s for s in optos_images(data, "train") if s.row["image"] not in FULL_OF_LESIONS]
        self.backgrounds = [patch for sample in optos for patch in wide_field_backgrounds(sample)]
        self.drusen: Places = []
        self.retinopathy: Places = []
        self.false_alarms: Places = []
        self.false_drusen: Places = []

    def network(self) -> nn.Module:
        return ResNetUNet(self.channels, len(PHOTOGRAPH_LESIONS))

    def revise(self, predict: Predict) -> None:
        """Label the eyes that have only a diagnosis, and add the places where the network draws what is not there."""
        self.drusen = []
        for eye in map(Photograph.of, self.with_drusen):
            label_drusen(eye, eye.maps(predict))
            self.drusen += places_of([eye], DRUSEN)
        for eye in map(Photograph.of, () if self.retinopathy else self.with_retinopathy):
            maps = eye.maps(predict)
            self.false_drusen += false_drusen(eye, maps)
            label_retinopathy(eye, maps)
            self.retinopathy += [found for c in (EXUDATE, EXUDATE, HEMORRHAGE) for found in places_of([eye], c)]
        idrid, odir, others = self.healthy
        for eye in (*idrid, *odir, *others):
            maps = eye.maps(predict)
            if eye.step == 1:  # Unlike ODIR's, these eyes are not known to be free of drusen.
                eye.target = np.zeros(maps.shape, np.int8)
                eye.target[grow(maps[..., [EXUDATE, DRUSEN]].max(axis=2) > 0.5, 2), DRUSEN] = UNKNOWN
            self.false_drusen += 2 * false_drusen(eye, maps) if eye.step > 1 else []
            if found := places(eye, maps[..., :DRUSEN].max(axis=2) > 0.4):
                self.false_alarms += [found] * (3 if eye.step == 1 else 1)

    def near(self, rng: np.random.Generator, place: Place) -> Patch:
        eye, points = place
        patch = eye.patch(pick(rng, points) + rng.integers(-48, 49, 2) // eye.step, SHAPE, any_turn(rng))
        if eye.step > 1 and rng.random() < 0.45:  # Otherwise a sharp photograph's grain would rule out drusen.
            sharp = pick(rng, self.healthy[0])
            return with_grain_of(patch, self.near(rng, (sharp, sharp.anywhere)), rng)
        return patch

    def lesion(self, rng: np.random.Generator, by_class: list[Places], shares: tuple[float, ...]) -> Patch:
        return self.near(rng, pick(rng, pick(rng, by_class[rng.choice(len(shares), p=shares)])))

    def background(self, rng: np.random.Generator, hard: Places) -> Patch:
        """Picks a place that as a rule has no lesion, and sometimes paints lesions into it."""
        if hard:
            patch = self.near(rng, pick(rng, pick(rng, hard)))
        else:
            eye = pick(rng, pick(rng, (self.sick, *self.healthy, *self.healthy[:2])))
            patch = self.near(rng, (eye, eye.anywhere))
        draw = rng.random()
        if draw < (0.07 if self.drusen else 0.3):
            return with_drusen(patch, rng)
        if draw < 0.17 and self.drusen:
            return with_lesions_of(patch, self.near(rng, pick(rng, pick(rng, self.drusen))))
        return with_lesions_of(patch, self.lesion(rng, self.outlined, CLASS_SHARES)) if draw > 0.7 else patch

    def patch(self, rng: np.random.Generator) -> Patch:
        draw = rng.random()
        if draw < 0.46:
            patch = self.lesion(rng, self.outlined, CLASS_SHARES)
            if draw < 0.08:
                patch = with_lesions_of(patch, self.lesion(rng, self.outlined, CLASS_SHARES))
            elif draw < 0.095:
                patch = with_plaque(patch, rng)
        elif draw < 0.5:
            patch = self.lesion(rng, self.coarse, (0.6, 0.15, 0.25))
        elif draw < 0.59 and self.drusen:
            patch = self.near(rng, pick(rng, pick(rng, self.drusen)))
        elif draw < 0.62 and self.retinopathy:
            patch = self.near(rng, pick(rng, pick(rng, self.retinopathy)))
        elif draw < 0.63:
            patch = as_featureless(self.background(rng, []), rng)
        elif draw < 0.655:
            patch = self.background(rng, self.foveas)
        else:
            patch = self.background(rng, [] if draw < 0.71 else self.false_drusen if draw < 0.83 else self.false_alarms)
        if rng.random() < 0.1:
            patch = with_dust(patch, rng)
        if rng.random() < 0.08:
            return self.as_wide_field(patch, rng)
        return Patch(as_other_camera(patch.image, rng), patch.target)

    def as_wide_field(self, patch: Patch, rng: np.random.Generator) -> Patch:
        """Shows a patch as a wide-field device would. One in three shows that device's background alone."""
        shown = rng.random() < 2 / 3
        coarse = resize(rescale(patch.image, 1 / rng.uniform(1.3, 2.8)), *SHAPE) * [shown, shown, 0, shown]
        background = np.rot90(pick(rng, self.backgrounds), int(rng.integers(4)))
        gain = rng.uniform(0.6, 1.1 if shown else 1.6)
        return Patch(coarse * rng.uniform(0.9, 1.4) + background * gain, patch.target * shown)
