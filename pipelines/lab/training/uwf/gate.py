"""The gate for proliferative retinopathy, from graded wide-field eyes."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from pipelines.imaging.arrays import Array
from pipelines.inference.manifest import NetworkSpec
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import optos_images
from pipelines.lab.data.eyes import NONE, NPDR, PDR, graded_wide_field
from pipelines.lab.data.marks import name_of
from pipelines.lab.data.voc import BadData
from pipelines.lab.training.common.augment import around_one, pick
from pipelines.lab.training.common.export import load_weights
from pipelines.lab.training.common.loop import UNKNOWN, Patch, Recipe
from pipelines.lab.training.common.networks import COMPACT, RESNET_50, AttentiveResNet, ResNetUNet
from pipelines.lab.training.setup import Setup
from pipelines.lab.training.uwf import eyes as uwf_eyes
from pipelines.model.scan import Kind, Scan
from pipelines.model.structures import OUTLINED_LESIONS
from pipelines.uwf import lesions
from pipelines.uwf.gate import middle_of
from pipelines.uwf.place.placing import place

LASERED, CLEAR = "lasered", "clear"
# Against non-proliferative retinopathy, and against all other eyes.
TARGETS = {PDR: (1, 1), NPDR: (0, 0), NONE: (UNKNOWN, 0), LASERED: (1, 1), CLEAR: (0, 0)}
SHARES = {PDR: 0.46, NPDR: 0.27, NONE: 0.19, LASERED: 0.04, CLEAR: 0.04}
RIDGE = 1.5  # This is the inverse strength for weights that sum to one.
# Model-labelled. No Optos image has a grade, and without these that device's look alone could decide.
OPTOS = {
    LASERED: ("mshf/UWF-mosaic-110", "mshf/UWF-mosaic-112", "mshf/UWF-mosaic-120", "lpuwf/2", "lpuwf/3"),
    CLEAR: ("uwafa/1", "uwafa/2", "uwafa/3"),
}


class UwfGate(Recipe):
    spec = NetworkSpec(classes=("pdr_against_npdr", "pdr_against_all"))
    channels = 4
    batch_size = 8
    steps = 100
    learning_rate = 3e-4
    dice_weight = 0

    def __init__(self, setup: Setup) -> None:
        self.setup, models = setup, Models(setup.models)
        self.images: dict[str, list[Array]] = {}
        eyes = [eye for eye in setup.site.eyes("train") if eye.grade]
        self.data_sets = ("site",) * bool(eyes)
        if setup.data:
            eyes += graded_wide_field(setup.data, setup.held_out)
            self.data_sets += ("mexico_wide", "mshf", "uwafa", "lpuwf")
            for sample in optos_images(setup.data, "train"):
                for kind in (kind for kind, names in OPTOS.items() if name_of(sample) in names):
                    self.add(kind, middle_of(place(Scan(Kind.UWF, sample.photograph()[None]), models).view))
        if not {PDR, NPDR} <= {eye.grade for eye in eyes}:
            raise BadData("The gate needs training eyes graded pdr and npdr. Give --data, or more --grades.")
        for eye in eyes:
            self.add(str(eye.grade), middle_of(uwf_eyes.view_of_eye(eye, models)))
        inherited = () if setup.published_backbones else models.manifest.models[lesions.MODEL].learned_from
        self.learned_from = tuple(sorted({*inherited, *(eye.digest for eye in eyes)}))

    def add(self, kind: str, image: Array) -> None:
        self.images.setdefault(kind, []).append(image.astype(np.float16))

    def network(self) -> nn.Module:
        encoder, widths = (RESNET_50 if self.setup.published_backbones else COMPACT).encoder(self.channels)
        if not self.setup.published_backbones:
            # Dozens of eyes cannot train a ResNet. The lesion network's knows retinopathy, and stays as it is.
            trained = ResNetUNet(self.channels, len(OUTLINED_LESIONS))
            load_weights(trained, self.setup.models / f"{lesions.MODEL}.onnx")
            encoder.requires_grad_(False).load_state_dict(trained.encoder.state_dict(), strict=False)
        network = AttentiveResNet(encoder, widths[-1], 2).eval()
        self.fit_head(network)
        return network

    @torch.no_grad()
    def fit_head(self, network: AttentiveResNet) -> None:
        """Start from logistic regression, which small batches of few eyes would take long to reach."""
        kinds = [kind for kind, images in self.images.items() for _ in images]
        images = (torch.tensor(image).float() for group in self.images.values() for image in group)
        pooled = torch.cat([network.pooled(image.permute(2, 0, 1)[None]) for image in images])
        network.standardise.running_mean = pooled.mean((0, 2, 3))
        network.standardise.running_var = pooled.var((0, 2, 3))
        features = network.standardise(pooled).flatten(1).numpy()
        weights = np.array([SHARES[kind] / len(self.images[kind]) for kind in kinds])
        for task, targets in enumerate(np.array([TARGETS[kind] for kind in kinds]).T):
            known = targets != UNKNOWN
            fitted = LogisticRegression(C=RIDGE, max_iter=1000).fit(features[known], targets[known], weights[known])
            network.head.weight[task] = torch.tensor(fitted.coef_[0])
            network.head.bias[task] = float(fitted.intercept_[0])

    def patch(self, rng: np.random.Generator) -> Patch:
        shares = np.array([SHARES[kind] for kind in self.images])
        kind = list(self.images)[rng.choice(len(shares), p=shares / shares.sum())]
        image = pick(rng, self.images[kind])[:: pick(rng, (1, -1)), :: pick(rng, (1, -1))].astype(np.float32)
        gains = np.array([around_one(rng, 1.1) for _ in range(self.channels)], np.float32)
        return Patch(image * gains, np.array([[TARGETS[kind]]]))
