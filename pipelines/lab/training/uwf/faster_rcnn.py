"""Faster R-CNN on a feature pyramid, with anchors from k-means (Wang et al.), of torchvision's parts."""

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from pipelines.imaging.arrays import Array
from pipelines.lab.training.common.networks import Backbone

ANCHORS_A_LEVEL = 3
PYRAMID_WIDTH, POOLED_PX, HEAD_WIDTH = 48, 5, 128
LEAST_SCORE, MOST_BOXES = 0.1, 300  # These hold for each tile.


def clustered_anchors(sizes_px: Array, levels: int) -> list[Tensor]:
    """Gives each level's boxes around the origin, finest first. By logarithm, a dot's size counts like a plaque's."""
    either_way = np.log(np.vstack([sizes_px, sizes_px[:, ::-1]]))
    count = levels * ANCHORS_A_LEVEL
    spread = np.linspace(0, 0.1, count)[:, None, None]  # With this, a few boxes still fill every cluster.
    centres = np.exp(KMeans(count, n_init=1, random_state=0).fit((either_way + spread).reshape(-1, 2)).cluster_centers_)
    halves = torch.tensor(centres[np.argsort(centres.prod(axis=1))] / 2, dtype=torch.float32)
    return list(torch.split(torch.cat([-halves, halves], dim=1), ANCHORS_A_LEVEL))


class FasterRcnn(nn.Module):
    def __init__(self, channels: int, classes: int, backbone: Backbone, sizes_px: Array) -> None:
        super().__init__()
        self.encoder, widths = backbone.encoder(channels)
        self.levels = [str(level) for level in range(backbone.stages)]
        self.pyramid = FeaturePyramidNetwork(list(widths[1:]), PYRAMID_WIDTH, LastLevelMaxPool())
        anchors = AnchorGenerator(((1,) * ANCHORS_A_LEVEL,) * (backbone.stages + 1), ((1,),) * (backbone.stages + 1))
        anchors.cell_anchors = clustered_anchors(sizes_px, backbone.stages + 1)
        self.proposals = RegionProposalNetwork(
            anchors,
            RPNHead(PYRAMID_WIDTH, ANCHORS_A_LEVEL),
            fg_iou_thresh=0.5,  # A dot is smaller than two strides, and seldom reaches the usual 0.7.
            bg_iou_thresh=0.3,
            batch_size_per_image=512,
            positive_fraction=0.25,
            pre_nms_top_n={"training": 120, "testing": 800},
            post_nms_top_n={"training": 60, "testing": 500},
            nms_thresh=0.6,
        )
        self.heads = RoIHeads(
            MultiScaleRoIAlign(self.levels, POOLED_PX, sampling_ratio=1, canonical_scale=96),
            TwoMLPHead(PYRAMID_WIDTH * POOLED_PX**2, HEAD_WIDTH),
            FastRCNNPredictor(HEAD_WIDTH, classes + 1),
            fg_iou_thresh=0.4,
            bg_iou_thresh=0.4,
            batch_size_per_image=48,
            positive_fraction=0.3,
            bbox_reg_weights=None,
            score_thresh=LEAST_SCORE,
            nms_thresh=0.25,
            detections_per_img=MOST_BOXES,
        )

    def forward(self, images: Tensor, targets: list[dict[str, Tensor]] | None = None) -> Tensor:
        """Gives the loss if there are targets, or else the first image's left, top, right, bottom, score and class."""
        features = self.pyramid(dict(zip(self.levels, self.encoder(images)[1:], strict=True)))
        with torch.autocast(images.device.type, enabled=False):  # Half precision cannot hold a box's corners.
            features = {level: planes.float() for level, planes in features.items()}
            sizes = [(int(images.shape[2]), int(images.shape[3]))] * len(images)
            self.proposals.train(targets is not None)
            self.heads.train(targets is not None)
            proposals, first = self.proposals(ImageList(images, sizes), features, targets)
            found, second = self.heads(features, proposals, sizes, targets)
        if targets is not None:
            return torch.stack([*first.values(), *second.values()]).sum()
        return torch.cat([found[0]["boxes"], found[0]["scores"][:, None], found[0]["labels"][:, None].float() - 1], 1)
