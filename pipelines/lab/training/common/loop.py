"""One seeded, resumable training loop for every network."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.imaging.arrays import Array
from pipelines.inference.manifest import NetworkSpec
from pipelines.lab.training.common.batches import made_ahead, spare_cores
from pipelines.lab.training.common.export import load_weights, to_onnx

CHECKPOINT_EVERY_S = 60
WARM_UP = 0.02
UNKNOWN = -1  # A target of this value teaches nothing.
DICE_BATCHES = 8
SETTLED = 0.8  # From this share of a run, normalisation is fixed as it will be in use.

Predict = Callable[[Array], Array]  # rows, columns, channels -> rows, columns, classes


class Patch(NamedTuple):
    """An image and its target, both as rows, columns, channels. A negative target is unknown, and teaches nothing."""

    image: Array
    target: Array


class Recipe(ABC):
    """A network and what it learns from."""

    spec: NetworkSpec
    channels: int
    batch_size: int
    steps: int  # A full run takes so many.
    data_sets: tuple[str, ...]
    learning_rate = 1.5e-3
    dice_weight = 1.0  # This is Dice's weight beside cross-entropy.
    revisions: tuple[float, ...] = ()  # At these shares of the run, `revise` is called.
    # These are the digests of images that `evaluate` must not score with this network.
    learned_from: tuple[str, ...] = ()

    @abstractmethod
    def __init__(self, setup: Any) -> None:
        """The setup says where the data is. The loop never looks into it."""

    @abstractmethod
    def network(self) -> nn.Module: ...

    @abstractmethod
    def patch(self, rng: np.random.Generator) -> Patch:
        """It may run in another process, so it must not change the recipe."""

    def revise(self, predict: Predict) -> None:
        """Change what is sampled, in the light of the network so far."""
        raise NotImplementedError

    def loss(self, network: nn.Module, images: Tensor, targets: Tensor, of_maps: "SegmentationLoss") -> Tensor:
        loss: Tensor = of_maps(network(images).float(), targets)
        return loss

    def export(self, network: nn.Module) -> bytes:
        return to_onnx(network, self.channels)


@dataclass(frozen=True)
class Budget:
    """A run ends at whichever limit comes first. Only one that ends by steps repeats exactly."""

    steps: int
    minutes: float | None = None

    def spent(self, step: int, seconds: float) -> float:
        return max(step / self.steps, seconds / (60 * self.minutes) if self.minutes else 0)


class SegmentationLoss(nn.Module):
    """Cross-entropy, and Dice for each class over the last few batches.

    Over one batch, Dice would weigh a lone speck like a plaque, and punish any doubt about a class that is absent.
    """

    def __init__(self, dice_weight: float = 1.0) -> None:
        super().__init__()
        self.dice_weight = dice_weight
        self.past = torch.zeros(())

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        known = (target >= 0).float()
        target = target * known
        entropy = functional.binary_cross_entropy_with_logits(logits, target, known)
        predicted = logits.sigmoid() * known
        axes = (0, 2, 3)
        shared, total = sums = torch.stack([(predicted * target).sum(axes), (predicted + target).sum(axes)]) + self.past
        self.past = sums.detach() * (1 - 1 / DICE_BATCHES)
        dice = ((2 * shared + 1) / (total + 1)).mean()
        dice = dice.detach() + DICE_BATCHES * (dice - dice.detach())  # Only this batch's part has a gradient.
        loss: Tensor = 12 * entropy + self.dice_weight * (1 - dice)
        return loss


def half_precision(device: torch.device) -> torch.autocast:
    """Computes in bfloat16 where the processor has it. Emulated, it is slower than single precision."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, bool(torch.cpu.get_capabilities().get("avx512_bf16")))


def fit(
    recipe: Recipe,
    budget: Budget,
    seed: int,
    checkpoint: Path,
    report: Callable[[float, float], None],
    start: Path | None = None,
) -> nn.Module:
    """Train from `checkpoint` if it exists, or else from the ONNX file `start`. `report` gets share done and loss."""
    torch.manual_seed(seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = recipe.network().to(device)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 0.03  # Batches are small, and unlike each other.
    loss_of = SegmentationLoss(recipe.dice_weight)
    revisions, learning_rate = recipe.revisions, recipe.learning_rate
    if start:  # A trained network can revise at once, and a full rate would undo it.
        load_weights(network, start)
        revisions, learning_rate = (0,) if revisions else (), learning_rate / 2
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    step, seconds, revised = 0, 0.0, 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        step, seconds = saved["step"], saved["seconds"]
        loss_of.past = saved["dice"]

    def batch_of(step: int) -> list[Patch]:
        rng = np.random.default_rng([seed, step])
        return [recipe.patch(rng) for _ in range(recipe.batch_size)]

    def tensor(images: Array) -> Tensor:
        # The permuted view is channels-last in memory, which the CPU's kernels prefer.
        return torch.from_numpy(images).permute(0, 3, 1, 2).to(device)

    @torch.no_grad()
    def predict(image: Array) -> Array:
        rows, columns = image.shape[:2]
        padded = np.pad(image, ((0, -rows % 16), (0, -columns % 16), (0, 0)))
        with half_precision(device):
            logits = network(tensor(padded[None].astype(np.float32))).float()
        return np.asarray(logits.sigmoid()[0, :, :rows, :columns].permute(1, 2, 0).cpu())

    def save() -> None:
        state = {"network": network.state_dict(), "optimizer": optimizer.state_dict(), "dice": loss_of.past}
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        torch.save(state | {"step": step, "seconds": seconds}, partial := checkpoint.with_suffix(".partial"))
        partial.replace(checkpoint)

    batches = None
    started, saved_at = time.monotonic() - seconds, seconds
    while (done := budget.spent(step, seconds)) < 1:
        if (due := sum(done >= share for share in revisions)) > revised:
            network.eval()
            recipe.revise(predict)
            revised, batches = due, None  # Those made ahead are of the recipe as it was.
        if batches is None:
            batches = made_ahead(batch_of, range(step, budget.steps), spare_cores(device))
        network.train(done < SETTLED)
        for group in optimizer.param_groups:
            group["lr"] = learning_rate * min(0.05 + done / WARM_UP, 1 - done)
        images, targets = map(tensor, next(batches))
        with half_precision(device):
            loss = recipe.loss(network, images, targets, loss_of)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimizer.step()
        step, seconds = step + 1, time.monotonic() - started
        report(done, loss.item())
        if seconds - saved_at > CHECKPOINT_EVERY_S:
            save()
            saved_at = seconds
    save()
    return network.eval().cpu()
