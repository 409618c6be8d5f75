"""Four lesion classes in wide-field views: IDRiD's outlines, on their own retina and on real wide-field ones."""

import cv2
import numpy as np
from torch import nn

from pipelines.fundus import lesions as fundus
from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import circle, grow, touching
from pipelines.inference.manifest import NetworkSpec
from pipelines.inference.models import Models
from pipelines.inference.network import TILE_PX
from pipelines.lab.data.datasets import graded_eyes, not_learned, odir_eyes, optos_images, samples
from pipelines.lab.data.eyes import NONE, WideFieldEye, graded_wide_field
from pipelines.lab.data.voc import BadData
from pipelines.lab.training.common.augment import around_one, pick
from pipelines.lab.training.common.export import load_weights
from pipelines.lab.training.common.loop import UNKNOWN, Patch, Predict, Recipe
from pipelines.lab.training.common.networks import ResNetUNet
from pipelines.lab.training.fundus.lesions import EXUDATE, HEMORRHAGE, Places, darkest_pit, places_of
from pipelines.lab.training.fundus.photographs import Photograph, places
from pipelines.lab.training.setup import Setup
from pipelines.lab.training.uwf import eyes as uwf_eyes
from pipelines.lab.training.uwf.augment import as_other_device, blurred, distorted, hazy
from pipelines.lab.training.uwf.painting import with_large_lesion, with_lashes, with_reflex, with_scars
from pipelines.model.structures import OUTLINED_LESIONS, PHOTOGRAPH_LESIONS
from pipelines.uwf.place.scale import FINENESS, PIXEL_MM

CLASS_SHARES = np.array([0.25, 0.17, 0.38, 0.2])
# Model-labelled: how far from the middle these Optos images may hold lesions, in mm. Beyond it are laser scars.
LESIONS_WITHIN_MM = {"UWF-mosaic-110": 13, "UWF-mosaic-112": 12, "UWF-mosaic-120": 12}
LESIONS_WITHIN_MM |= {"UWF-mosaic-113": 22, "UWF-mosaic-119": 22}
ANYWHERE_MM = 100
UNSCARRED_MM = 5  # A laser spares the macula.
POSSIBLE, DOUBTFUL, SURE = 0.08, 0.25, 0.95


def fundus_network(setup: Setup) -> ResNetUNet:
    """The fundus lesion network, without its drusen."""
    network = ResNetUNet(4, len(PHOTOGRAPH_LESIONS))
    load_weights(network, setup.models / f"{fundus.MODEL}.onnx")
    kept = network.head.out_channels = 4 * len(OUTLINED_LESIONS)
    network.head.weight = nn.Parameter(network.head.weight[:kept].detach())
    network.head.bias = nn.Parameter(network.head.get_parameter("bias")[:kept].detach())
    return network


def label_candidates(eye: Photograph, maps: Array, within_mm: float) -> None:
    """In an eye with retinopathy and no outlines, candidates are unknown, and sure ones in the macula are lesions."""
    middle = np.array(maps.shape[:2]) / 2
    possible, macula = (circle(maps.shape[:2], middle.tolist(), mm / PIXEL_MM) for mm in (within_mm, UNSCARRED_MM))
    eye.target = np.zeros(maps.shape, np.int8)
    eye.target[grow(maps.max(axis=2) > POSSIBLE, 3) & possible] = UNKNOWN
    for lesion in (EXUDATE, HEMORRHAGE):
        eye.target[touching(maps[..., lesion] > 0.5, (maps[..., lesion] > SURE) & macula), lesion] = 1


def excuse_blood(eye: Photograph, maps: Array) -> None:
    """An eye without retinopathy can still bleed, so a sure haemorrhage in it is unknown."""
    eye.target, blood = np.zeros(maps.shape, np.int8), maps[..., HEMORRHAGE]
    eye.target[grow(touching(blood > DOUBTFUL, blood > SURE), 3)] = UNKNOWN


class UwfLesions(Recipe):
    spec = NetworkSpec(
        classes=tuple(lesion.key for lesion in OUTLINED_LESIONS),
        lower_precisions=("half",),
        rewrite_for_cpu=True,
        gpu_batch=2,
        fixed_steps_px=(TILE_PX, TILE_PX),
    )
    channels = 4
    batch_size = 16
    steps = 12000
    learning_rate = 1e-3
    revisions: tuple[float, ...] = (0.1, 0.35, 0.65)
    shape = (96, 96)
    uses_graded_set = True

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.outlined: list[Photograph] = []
        self.healthy: list[Photograph] = []
        self.with_drusen: list[Photograph] = []
        self.clear: list[Photograph] = []  # These and the next two are wide fields.
        self.graded_none: list[Photograph] = []
        self.unoutlined: list[tuple[Photograph, float]] = []  # Each has the reach of its lesions in mm.
        self.data_sets = ()
        eyes = setup.site.eyes("train")
        if eyes:
            self.data_sets += ("site",)
        if setup.data:
            self.add_public(setup)
            if self.uses_graded_set and (graded := graded_wide_field(setup.data, setup.held_out)):
                eyes, self.data_sets = [*eyes, *graded], (*self.data_sets, "mexico_wide")
        self.add_wide_field(eyes, Models(setup.models))
        self.lesions = [places_of(self.outlined, lesion) for lesion in range(len(OUTLINED_LESIONS))]
        if not any(self.lesions):
            raise BadData("No training image has a lesion outlined or boxed. Give --data, or more --boxes.")
        shares = CLASS_SHARES * [bool(of_class) for of_class in self.lesions]
        self.class_shares = shares / shares.sum()
        self.alone = {id(eye): uwf_eyes.lesions_alone(eye) for eye in self.outlined}
        self.backgrounds = [*self.clear, *self.graded_none]
        self.foveas: Places = [[darkest_pit(eye, FINENESS)] for eye in self.healthy]
        self.false_alarms: Places = []
        self.wide_false_alarms: Places = []
        self.model_labelled: Places = []

    def add_public(self, setup: Setup) -> None:
        data = setup.public
        self.data_sets += ("idrid", "odir", "mshf", "uwafa", "lpuwf")
        self.outlined += map(uwf_eyes.rendered, samples(data, "fundus/idrid_seg", "train"))
        healthy = [
            *samples(data, "fundus/idrid_grading", "train", dr_grade="0"),
            *odir_eyes(data, "train", "normal")[::2],
        ]
        healthy += [s for s in not_learned(data, graded_eyes(data, "train")) if s.grade == 0][::2]
        self.healthy += map(uwf_eyes.rendered, healthy)
        self.with_drusen += map(uwf_eyes.rendered, odir_eyes(data, "train", "drusen")[::3])
        for sample in optos_images(data, "train"):
            if within_mm := LESIONS_WITHIN_MM.get(sample.path.stem):
                self.unoutlined.append((uwf_eyes.optos(sample), within_mm))
            else:
                self.clear.append(uwf_eyes.optos(sample))

    def add_wide_field(self, eyes: list[WideFieldEye], models: Models) -> None:
        eyes = [eye for eye in eyes if eye.boxes is not None or eye.grade]
        self.learned_from = tuple(eye.digest for eye in eyes)
        for eye in eyes:
            seen = uwf_eyes.wide_field(eye, models)
            if eye.boxes:
                self.outlined.append(seen)
            elif eye.boxes is not None:
                self.clear.append(seen)
            elif eye.grade == NONE:
                self.graded_none.append(seen)
            else:
                self.unoutlined.append((seen, ANYWHERE_MM))

    def network(self) -> nn.Module:
        return fundus_network(self.setup)

    def revise(self, predict: Predict) -> None:
        """Label the eyes that have no outlines, and add the places where the network draws what is not there."""

        def false_alarms(eye: Photograph, maps: Array) -> Places:
            found = places(eye, (maps.max(axis=2) > DOUBTFUL) & (eye.target == 0).all(axis=2))
            return [found] if found else []

        self.model_labelled = []
        for eye, within_mm in self.unoutlined:
            label_candidates(eye, maps := eye.maps(predict), within_mm)
            self.wide_false_alarms += false_alarms(eye, maps)
            self.model_labelled += [*places_of([eye], EXUDATE), *places_of([eye], HEMORRHAGE)]
        for eye in self.graded_none:
            excuse_blood(eye, maps := eye.maps(predict))
            self.wide_false_alarms += false_alarms(eye, maps)
        for eye in self.clear:
            self.wide_false_alarms += false_alarms(eye, eye.maps(predict))
        self.backgrounds = [*self.clear, *self.graded_none, *(eye for eye, _ in self.unoutlined)]
        for eye in (*self.healthy, *self.with_drusen):
            self.false_alarms += false_alarms(eye, eye.maps(predict))

    def near(self, rng: np.random.Generator, where: Places, alone: bool = False) -> Patch:
        eye, points = pick(rng, pick(rng, where))
        reach = self.shape[0] // 3
        centre = pick(rng, points) + rng.integers(-reach, reach + 1, 2)
        return (self.alone[id(eye)] if alone else eye).patch(centre, self.shape, distorted(rng))

    def anywhere(self, rng: np.random.Generator, eyes: list[Photograph]) -> Patch:
        eye = pick(rng, eyes or self.outlined)
        return self.near(rng, [[(eye, eye.anywhere)]])

    def lesion(self, rng: np.random.Generator, alone: bool = False) -> Patch:
        return self.near(rng, self.lesions[rng.choice(len(self.lesions), p=self.class_shares)], alone)

    def with_lesions(self, patch: Patch, rng: np.random.Generator, coarse: bool) -> Patch:
        """Adds another eye's lesions, so that this eye's grain runs on through them."""
        donor = self.lesion(rng, alone=True)
        image, field = donor.image, patch.image[..., 1:2] != 0
        if coarse:
            image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.2))
        gains = rng.uniform(0.9, 1.7) * np.array([rng.uniform(0.3, 1.3), 1, 0, around_one(rng, 1.4)], np.float32)
        return Patch(
            patch.image + image * gains * field, np.where(donor.target * field != 0, donor.target, patch.target)
        )

    def fundus_patch(self, rng: np.random.Generator) -> Patch:
        draw = rng.random()
        if draw < 0.68:
            patch = self.lesion(rng)
        elif draw < 0.84 and self.false_alarms:
            patch = self.near(rng, self.false_alarms)
        elif draw < 0.88 and self.foveas:
            patch = self.near(rng, self.foveas)
        else:
            patch = self.anywhere(rng, pick(rng, (self.healthy, self.outlined)))
        if rng.random() < 0.2:
            patch = self.with_lesions(patch, rng, coarse=False)
        return Patch(blurred(patch.image, rng), patch.target) if rng.random() < 0.2 else patch

    def wide_field_patch(self, rng: np.random.Generator) -> Patch:
        draw = rng.random()
        if draw < 0.08 and self.model_labelled:
            return self.near(rng, self.model_labelled)
        hard = draw < 0.55 and self.wide_false_alarms
        patch = self.near(rng, self.wide_false_alarms) if hard else self.anywhere(rng, self.backgrounds)
        return self.with_lesions(patch, rng, coarse=True) if rng.random() < 0.4 else patch

    def patch(self, rng: np.random.Generator) -> Patch:
        patch = self.wide_field_patch(rng) if rng.random() < 0.42 else self.fundus_patch(rng)
        for paint, share in ((with_large_lesion, 0.02), (with_scars, 0.07), (with_reflex, 0.07), (with_lashes, 0.04)):
            if rng.random() < share:
                patch = paint(patch, rng)
        if rng.random() < 0.07:
            patch = Patch(hazy(patch.image, rng), patch.target * (1, 1, 1, 0))
        return Patch(as_other_device(patch.image, rng), patch.target)
