"""The two network shapes. Both take sizes that divide by 16 and give one logit a class and pixel."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


def head(inputs: int, outputs: int) -> nn.Conv2d:
    """The last layer, starting from the belief that nearly all is background."""
    layer = nn.Conv2d(inputs, outputs, 3, padding=1)
    layer.bias = nn.Parameter(torch.full((outputs,), -4.0))
    return layer


class Decoder(nn.Module):
    """From an encoder's features, finest first, back to the finest one's size."""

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


class ResNetUNet(nn.Module):
    """A U-Net on the first three stages of an ImageNet ResNet-18.

    It stops at half size and predicts four pixels at a time, which saves a third of the work.
    """

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            "resnet18.a1_in1k", pretrained=True, in_chans=channels, features_only=True, out_indices=(0, 1, 2, 3)
        )
        self.decoder = Decoder((64, 64, 128, 256), (24, 48, 96))
        self.head = head(24, 4 * classes)

    def forward(self, image: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.head(self.decoder(self.encoder(image))), 2)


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
