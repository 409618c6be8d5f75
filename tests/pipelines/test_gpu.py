"""The GPU's path: on a GPU where there is one, and on the CPU in any case."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from orthanc_plugin.analysis import analyze
from orthanc_plugin.config import Settings
from pipelines.evaluation.datasets import CIRRUS_SPACING, foci_scans, optos_images, samples
from pipelines.evaluation.metrics import f1, overlap
from pipelines.inference import batching, graphs, network
from pipelines.inference.batching import BatchedNetwork, Plan
from pipelines.inference.models import IN_FLOATS, Models, agree, cuda_loads
from pipelines.inference.network import CPU, CUDA
from pipelines.model.pipeline import DEFAULT
from pipelines.registry import METHODS
from pipelines.types import Kind, Scan
from tests.support.gpu import masks_of, rounding_to_half
from tests.support.instances import tomography

RNG = np.random.default_rng(0)


def scans_of(kind, data):
    if kind is Kind.OCT:
        return [Scan(kind, own.read()[None], (CIRRUS_SPACING,)) for own in foci_scans(data, "val")[::4]]
    if kind is Kind.FUNDUS:
        rgb = samples(data, "fundus/idrid_seg", "val")[0].photograph()
        return [Scan(kind, rgb[None, :-150, :-150].copy())]  # so that retina lies where a GPU would pad
    return [Scan(kind, own.photograph()[None]) for own in optos_images(data, "train") if own.path.stem.endswith("113")]


@pytest.fixture(params=["cuda", "emulated"])
def on_gpu(request, models, monkeypatch):
    if request.param == "emulated":
        monkeypatch.setattr(graphs, "in_half_precision", rounding_to_half)
        return Models(device="cpu").on(CPU, batched=True)
    if not cuda_loads(models):
        pytest.skip("no GPU")
    return Models(device="cuda")


@pytest.mark.parametrize("kind", Kind)
def test_it_draws_what_the_cpu_draws(on_gpu, models, data, kind):
    pairs = [[METHODS[kind][DEFAULT].analyze(scan, own) for own in (on_gpu, models)] for scan in scans_of(kind, data)]
    assert any(own.mask.any() for _, findings in pairs for own in findings.outlines.lesions.values())
    for structure in masks_of(pairs[0][1]):
        tally = sum(overlap(*(masks_of(findings)[structure] for findings in pair)) for pair in pairs)
        assert not tally.any() or f1(tally) >= 0.99, structure.key


def test_the_trial_passes_half_precision_and_catches_a_wrong_map(models, monkeypatch):
    batched = Models(device="cpu").on(CPU, batched=True)
    assert agree(batched, models)
    monkeypatch.setattr(batched["fundus_anatomy"], "infer", lambda planes: np.zeros((1, 2, *planes.shape[1:])))
    assert not agree(batched, models)


def test_callers_that_wait_share_a_batch_and_each_gets_its_own_map(models, monkeypatch):
    batched, sizes = BatchedNetwork(models.weights["oct_foci"], CPU, Plan(4)), []
    images = [RNG.normal(0, 1, (rows, 64, 4)) for rows in (32, 64, 32, 32, 32, 64, 32)]
    run_batch = batched._run_batch
    monkeypatch.setattr(batched, "_run_batch", lambda planes: sizes.append(len(planes)) or run_batch(planes))
    with ThreadPoolExecutor(len(images)) as pool, batched._turn:
        found = pool.map(batched, images)
        while len(batched._waiting) < len(images):
            time.sleep(0.01)
    for image, maps in zip(images, found, strict=True):
        np.testing.assert_allclose(maps, models["oct_foci"](image), rtol=1e-3, atol=1e-6)
    assert sorted(sizes) == [1, 2, 4]


@pytest.mark.parametrize("name", IN_FLOATS)
def test_a_graph_in_half_precision_gives_nearly_the_same_maps(models, name):
    half = network.Network(graphs.in_half_precision(models.weights[name]), CPU)
    image = RNG.normal(0, 1, (64, 96, half.session.get_inputs()[0].shape[1]))
    np.testing.assert_allclose(half(image), models[name](image), rtol=0.1, atol=1e-5)


@pytest.mark.parametrize("failing", ["session_of", "Buffers"])
def test_when_its_memory_runs_out_the_cpu_takes_the_image_and_the_result_says_so(models, monkeypatch, failing):
    def full(*_):
        raise RuntimeError("BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer of size 9")

    def session_of(weights, provider, *rest):
        return full() if (provider, failing) == (CUDA, "session_of") else real(weights, CPU, *rest)

    real, on_gpu, volume = network.session_of, Models(device="cpu").on(CUDA, batched=True), [tomography()]
    monkeypatch.setattr(network, "session_of", session_of)
    monkeypatch.setattr(batching, "Buffers", full)
    assert analyze(volume, on_gpu, Settings().methods).result == analyze(volume, models, Settings().methods).result
    assert on_gpu.provider == CUDA
