import subprocess
import sys

import numpy as np
import pytest

from orthanc_plugin.analysis import analyze
from orthanc_plugin.config import Settings
from orthanc_plugin.demo import synthetic
from pipelines import network
from pipelines.evaluation.oct.phantom import SPACING
from pipelines.manifest import SHIPPED, ModelError
from pipelines.network import CPU, CUDA
from pipelines.oct.network import network_input
from pipelines.oct.retina import segment
from pipelines.registry import DEFAULT, METHODS
from pipelines.runner import Models
from pipelines.types import Kind, Scan
from tests.support.instances import tomography


@pytest.fixture(scope="module")
def automatic():
    return Models()


def test_the_provider_named_is_the_one_in_use(automatic):
    assert automatic["oct_foci"].session.get_providers()[0] == automatic.provider


def test_asking_for_cuda_without_it_is_an_error(automatic):
    if automatic.provider == CUDA:
        pytest.skip("CUDA works here")
    assert automatic.provider == CPU
    with pytest.raises(ModelError, match="CUDA does not work"):
        Models(device="cuda")


@pytest.mark.parametrize("kind", [Kind.FUNDUS, Kind.OCT])
def test_cuda_draws_what_the_cpu_draws(automatic, models, sample_photograph, kind):
    if automatic.provider != CUDA:
        pytest.skip("no GPU")
    scan = Scan(kind, synthetic.volume() if kind is Kind.OCT else sample_photograph.pixel_array[None])
    on_gpu, on_cpu = (METHODS[kind][DEFAULT].analyze(scan, m).lesions for m in (automatic, models))
    for lesion, (mask, _) in on_cpu.items():
        assert 2 * (mask & on_gpu[lesion].mask).sum() >= 0.99 * (mask.sum() + on_gpu[lesion].mask.sum())


def test_when_the_gpus_memory_runs_out_the_cpu_takes_the_image_and_the_result_says_so(models, monkeypatch):
    class Full:
        def run(self, *_):
            raise RuntimeError("BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer of size 9")

    real, on_gpu, volume = network.session_of, models.on(CUDA, batched=False), [tomography()]
    monkeypatch.setattr(network, "session_of", lambda weights, on, _: Full() if on == CUDA else real(weights, on))
    assert analyze(volume, on_gpu, Settings().methods).result == analyze(volume, models, Settings().methods).result
    assert on_gpu.provider == CUDA


def test_tiles_leave_no_seam(models, monkeypatch):
    b_scan = network_input(segment(synthetic.volume(1)[0], SPACING, models))[:491, :507]
    wanted = np.ones(b_scan.shape[:2], bool)
    wanted[:, 400:] = False
    whole = models["oct_foci"](b_scan) * wanted[..., None]
    monkeypatch.setattr(network, "TILE_PX", 224)
    assert whole.max() > 0.5
    np.testing.assert_allclose(models["oct_foci"].tiled(b_scan, wanted), whole, atol=0.01)


def test_the_shipped_models_are_those_in_use_and_small(models):
    sizes = {path.stem: path.stat().st_size for path in SHIPPED.glob("*.onnx")}
    in_use = {name for methods in METHODS.values() for method in methods.values() for name in method.models}
    assert set(sizes) == set(models.manifest.models) == in_use
    assert max(sizes.values()) < 15e6
    assert sum(sizes.values()) < 50e6


def test_onnxruntime_keeps_no_telemetry(tmp_path):
    """With telemetry on, it leaves a device identifier and a queue of events in the user's cache."""
    program = "from pipelines.runner import Models; Models(device='cpu')['oct_foci']"
    subprocess.run([sys.executable, "-c", program], env={"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []
