"""What the benchmark holds us against: one forward pass of U-Net with ResNet-34, in eager PyTorch."""

import time

import segmentation_models_pytorch
import torch


def forward_seconds(shape: tuple[int, int], on_gpu: bool, repeats: int) -> list[float]:
    """Times warm passes, with no reading or writing. The weights are random, which takes the same time."""
    device, times = torch.device("cuda" if on_gpu else "cpu"), []
    network = segmentation_models_pytorch.Unet("resnet34", encoder_weights=None).eval().to(device)
    image = torch.rand(1, 3, *shape, device=device)
    with torch.inference_mode():
        for _ in range(repeats + 1):
            started = time.perf_counter()
            network(image).cpu()
            times.append(time.perf_counter() - started)
    return times[1:]
