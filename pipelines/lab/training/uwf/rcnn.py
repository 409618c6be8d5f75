"""The paper's detector. It learns from the lesion network's patches, with a box around each outlined lesion."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from pipelines.imaging.arrays import Array
from pipelines.inference.manifest import NetworkSpec
from pipelines.lab.training.common.export import detector_to_onnx
from pipelines.lab.training.common.loop import SegmentationLoss
from pipelines.lab.training.common.networks import COMPACT, RESNET_50
from pipelines.lab.training.setup import Setup
from pipelines.lab.training.uwf.faster_rcnn import FasterRcnn
from pipelines.lab.training.uwf.lesions import UwfLesions, fundus_network
from pipelines.model.structures import OUTLINED_LESIONS
from pipelines.uwf.rcnn import TILE_PX

MARGIN_PX = 2  # A reader draws a box with such a margin.


def boxes_of(target: Array) -> Array:
    """Gives each lesion's left, top, right and bottom, and its class, which counts from 1."""
    found = [np.zeros((0, 5))]
    for index in range(target.shape[2]):
        stats = cv2.connectedComponentsWithStats((target[..., index] >= 0.5).astype(np.uint8))[2][1:]
        corners = stats[:, :2] - MARGIN_PX, stats[:, :2] + stats[:, 2:4] + MARGIN_PX
        found.append(np.column_stack([*corners, np.full(len(stats), index + 1)]))
    return np.vstack(found)


class UwfRcnn(UwfLesions):
    spec = NetworkSpec(classes=UwfLesions.spec.classes)
    batch_size = 8
    steps = 4000
    revisions = ()
    shape = (128, 128)
    uses_graded_set = False  # The paper's detector learns from boxes alone.

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        boxes = np.vstack([boxes_of(eye.target) for eye in self.outlined])
        self.sizes_px = boxes[:, 2:4] - boxes[:, :2]

    def network(self) -> nn.Module:
        backbone = RESNET_50 if self.setup.published_backbones else COMPACT
        network = FasterRcnn(self.channels, len(OUTLINED_LESIONS), backbone, self.sizes_px)
        if backbone is COMPACT:  # Its first stages know lesions already.
            network.encoder.load_state_dict(fundus_network(self.setup).encoder.state_dict(), strict=False)
        return network

    def loss(self, network: nn.Module, images: Tensor, targets: Tensor, of_maps: SegmentationLoss) -> Tensor:
        masks = targets.permute(0, 2, 3, 1).cpu().numpy()
        boxes = [torch.tensor(boxes_of(mask), device=images.device) for mask in masks]
        loss: Tensor = network(images, [{"boxes": rows[:, :4].float(), "labels": rows[:, 4].long()} for rows in boxes])
        return loss

    def export(self, network: nn.Module) -> bytes:
        return detector_to_onnx(network, self.channels, TILE_PX)
