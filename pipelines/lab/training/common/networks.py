"""The network shapes. They take sizes that divide by their deepest stride, and give logits."""

from typing import Any, NamedTuple, Self

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


def head(inputs: int, outputs: int) -> nn.Conv2d:
    """Makes the last layer, which starts from the belief that nearly all is background."""
    layer = nn.Conv2d(inputs, outputs, 3, padding=1)
    layer.bias = nn.Parameter(torch.full((outputs,), -4.0))
    return layer


class Decoder(nn.Module):
    """Leads from an encoder's features, finest first, back to the finest one's size."""

    def __init__(self, skips: tuple[int, ...], widths: tuple[int, ...]) -> None:
        super().__init__()
        below = (*widths[1:], skips[-1])
        self.narrow = nn.ModuleList(nn.Conv2d(b, w, 1) for b, w in zip(below, widths, strict=True))
        self.merge = nn.ModuleList(convolution(s + w, w) for s, w in zip(skips[:-1], widths, strict=True))

    def forward(self, features: list[Tensor]) -> Tensor:
        x = features[-1]
        for level in reversed(range(len(self.merge))):
            x = functional.interpolate(self.narrow[level](x), scale_factor=2.0)
            x = self.merge[level](torch.cat([x, features[level]], dim=1))
        return x


class Backbone(NamedTuple):
    depth: int = 18
    stages: int = 3  # It keeps so many of a ResNet's four.

    def encoder(self, channels: int) -> tuple[nn.Module, tuple[int, ...]]:
        """Gives the encoder with ImageNet's weights, and the widths of its features from half size down."""
        encoder: Any = timm.create_model(
            f"resnet{self.depth}.a1_in1k",
            pretrained=True,
            in_chans=channels,
            features_only=True,
            out_indices=range(self.stages + 1),
        )
        return encoder, tuple(encoder.feature_info.channels())


SLIM, COMPACT, RESNET_50 = Backbone(), Backbone(18, stages=2), Backbone(50, stages=4)


class ResNetUNet(nn.Module):
    """A U-Net that stops at half size and predicts four pixels at a time, which saves a third of the work."""

    def __init__(self, channels: int, classes: int, backbone: Backbone = SLIM) -> None:
        super().__init__()
        self.encoder, skips = backbone.encoder(channels)
        self.decoder = Decoder(skips, (24, 48, 96, 192)[: backbone.stages])
        self.head = head(24, 4 * classes)

    def forward(self, image: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.head(self.decoder(self.encoder(image))), 2)


class NestedUNet(nn.Module):
    """U-Net++ (Zhou et al.): each node joins all earlier ones of its size with the latest of the size below."""

    def __init__(self, channels: int, classes: int, widths: tuple[int, ...] = (16, 32, 48, 64)) -> None:
        super().__init__()
        self.encoder, skips = SLIM.encoder(channels)
        self.narrow = nn.ModuleList(nn.Conv2d(skip, width, 1) for skip, width in zip(skips, widths, strict=True))
        self.up, self.merge = nn.ModuleDict(), nn.ModuleDict()
        self.nodes = [(level, step) for step in range(1, len(widths)) for level in range(len(widths) - step)]
        for level, step in self.nodes:
            self.up[f"{level}_{step}"] = nn.Conv2d(widths[level + 1], widths[level], 1)
            self.merge[f"{level}_{step}"] = convolution((step + 1) * widths[level], widths[level])
        self.head = head(widths[0], 4 * classes)

    def forward(self, image: Tensor) -> Tensor:
        levels = [[narrow(features)] for narrow, features in zip(self.narrow, self.encoder(image), strict=True)]
        for level, step in self.nodes:
            below = functional.interpolate(self.up[f"{level}_{step}"](levels[level + 1][step - 1]), scale_factor=2.0)
            levels[level].append(self.merge[f"{level}_{step}"](torch.cat([*levels[level], below], dim=1)))
        return functional.pixel_shuffle(self.head(levels[0][-1]), 2)


class ResNetClassifier(nn.Module):
    """Gives one logit for an image, as a map of one pixel. It pools by maximum too, since one dot can decide."""

    def __init__(self, channels: int, backbone: Backbone) -> None:
        super().__init__()
        self.encoder, widths = backbone.encoder(channels)
        self.head = nn.Conv2d(2 * widths[-1], 1, 1)

    def forward(self, image: Tensor) -> Tensor:
        features = self.encoder(image)[-1]
        logit: Tensor = self.head(torch.cat([features.mean((2, 3), True), features.amax((2, 3), True)], dim=1))
        return logit


class Attention(nn.Module):
    """CBAM (Woo et al.): it weighs the channels, and then the places. It starts by weighing all alike."""

    def __init__(self, width: int) -> None:
        super().__init__()
        last = nn.Conv2d(width // 16, width, 1)
        self.channels = nn.Sequential(nn.Conv2d(width, width // 16, 1), nn.ReLU(), last)
        self.places = nn.Conv2d(2, 1, 7, padding=3)
        for weights in (*last.parameters(), *self.places.parameters()):
            nn.init.zeros_(weights)

    def forward(self, x: Tensor) -> Tensor:
        x = x * (self.channels(x.mean((2, 3), True)) + self.channels(x.amax((2, 3), True))).sigmoid()
        weighted: Tensor = x * self.places(torch.cat([x.mean(1, True), x.amax(1, True)], dim=1)).sigmoid()
        return weighted


class AttentiveResNet(nn.Module):
    """Wang et al.'s gate: a ResNet with another kernel size, and CBAM at its end. It gives a map of one pixel."""

    def __init__(self, encoder: nn.Module, width: int, classes: int) -> None:
        super().__init__()
        # The paper does not name its sizes, only that the network has fewer parameters. The first 7 x 7 becomes 5 x 5.
        first = encoder.get_submodule("conv1")
        assert isinstance(first, nn.Conv2d)
        first.weight = nn.Parameter(first.weight.detach()[..., 1:-1, 1:-1].clone(), first.weight.requires_grad)
        first.kernel_size, first.padding = (5, 5), (2, 2)
        self.encoder, self.attention = encoder, Attention(width)
        self.standardise, self.head = nn.BatchNorm2d(width, affine=False), nn.Linear(width, classes)

    def train(self, mode: bool = True) -> Self:
        """The network never enters training mode, since its batches are too small to normalise by."""
        return super().train(False)

    def pooled(self, image: Tensor) -> Tensor:
        features = self.encoder(image)[-1]
        with torch.autocast(image.device.type, enabled=False):  # Eyes differ in the last digits of a mean.
            # The factor clears BatchNorm's epsilon.
            means: Tensor = 100 * self.attention(features.float()).mean((2, 3), True)
        return means

    def forward(self, image: Tensor) -> Tensor:
        logits: Tensor = self.head(self.standardise(self.pooled(image)).flatten(1))
        return logits[..., None, None]


class SmallUNet(nn.Module):
    """A plain U-Net that starts at full size, for objects a few pixels wide."""

    def __init__(self, channels: int, classes: int, widths: tuple[int, ...] = (16, 24, 48, 64)) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(inputs, width), convolution(width, width))
            for inputs, width in zip((channels, *widths), widths, strict=False)
        )
        self.decoder = Decoder(widths, widths[:-1])
        self.head = head(widths[0], classes)

    def forward(self, image: Tensor) -> Tensor:
        features = [self.stages[0](image)]
        for stage in list(self.stages)[1:]:
            features.append(stage(functional.max_pool2d(features[-1], 2)))
        logits: Tensor = self.head(self.decoder(features))
        return logits
