"""The choice of a device, and CUDA's path: on a GPU where there is one, and with the CPU standing in for it."""

import contextlib
import ctypes
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from orthanc_plugin.analysis import analyze
from orthanc_plugin.config import Settings
from orthanc_plugin.demo import synthetic
from orthanc_plugin.host.checks import doctor
from orthanc_plugin.jobs.analyser import Analyser, Request
from orthanc_plugin.report.results import Result, Status
from pipelines.inference import drivers, graphs
from pipelines.inference.devices import CPU, CUDA, WEBGPU, GpuError
from pipelines.inference.manifest import SHIPPED, Manifest, ModelError
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import CIRRUS_SPACING, foci_scans, optos_images, samples
from pipelines.lab.data.phantom import SPACING
from pipelines.lab.evaluation.metrics import f1, overlap
from pipelines.model.pipeline import DEFAULT
from pipelines.model.scan import Kind, Scan
from pipelines.registry import METHODS
from tests.support.gpu import masks_of, rounding_to_half, stand_in_for_cuda
from tests.support.instances import tomography

RNG = np.random.default_rng(0)
SPECS = {name: model.network for name, model in Manifest.load(SHIPPED).models.items() if model.network}
needs_the_cuda_build = pytest.mark.skipif(
    CUDA.provider not in onnxruntime.get_available_providers(), reason="onnxruntime is built without CUDA"
)


def scans_of(kind, data):
    if kind is Kind.OCT:
        return [Scan(kind, scan.read()[None], (CIRRUS_SPACING,)) for scan in foci_scans(data, "val")[::4]]
    if kind is Kind.FUNDUS:
        rgb = samples(data, "fundus/idrid_seg", "val")[0].photograph()
        return [Scan(kind, rgb[None, :-150, :-150].copy())]  # so that retina lies where a GPU would pad
    return [Scan(kind, eye.photograph()[None]) for eye in optos_images(data, "train") if eye.path.stem.endswith("113")]


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture(params=["real", "stand-in"])
def on_gpu(request, monkeypatch):
    if request.param == "stand-in":
        stand_in_for_cuda(monkeypatch.setattr)
        monkeypatch.setattr(graphs, "in_half_precision", rounding_to_half)
    if not (found := Models()).device.is_gpu:
        assert request.param == "real"
        pytest.skip("no GPU")
    return found


@pytest.mark.parametrize("kind", Kind)
def test_it_draws_what_the_cpu_draws(on_gpu, models, data, kind):
    pairs = [[METHODS[kind][DEFAULT].analyze(scan, each) for each in (on_gpu, models)] for scan in scans_of(kind, data)]
    assert any(found.mask.any() for _, findings in pairs for found in findings.outlines.lesions.values())
    for structure in masks_of(pairs[0][1]):
        tally = sum(overlap(*(masks_of(findings)[structure] for findings in pair)) for pair in pairs)
        assert not tally.any() or f1(tally) >= 0.99, structure.key


@pytest.mark.parametrize("name", [name for name, spec in SPECS.items() if "half" in spec.lower_precisions])
def test_a_graph_in_half_precision_gives_nearly_the_same_maps(models, name):
    half = CPU.session(graphs.in_half_precision(models.weights[name]))
    batch = RNG.normal(0, 1, (1, half.get_inputs()[0].shape[1], 64, 96)).astype(np.float32)
    expected = models[name](batch[0].transpose(1, 2, 0))
    np.testing.assert_allclose(half.run(None, {"image": batch})[0][0].transpose(1, 2, 0), expected, rtol=0.1, atol=1e-5)


def test_only_half_precision_may_use_tensor_cores(models, monkeypatch):
    settings, on_cuda = stand_in_for_cuda(monkeypatch.setattr), models.on(CUDA)
    on_cuda["fundus_anatomy"], on_cuda.in_8_bits("fundus_anatomy"), on_cuda["fundus_fovea"]
    assert [session["use_tf32"] for session in settings] == ["1", "0", "0"]


def test_images_of_several_shapes_each_get_their_maps(models, monkeypatch):
    shapes = []
    stand_in_for_cuda(monkeypatch.setattr, lambda batch: shapes.append(batch.shape))
    images = [RNG.normal(0, 1, (rows, 32, 1)) for rows in (32, 64, 30, 32, 64, *[32] * 6)]
    for image, maps in zip(images, models.on(CUDA)["oct_retina"].each(images), strict=True):
        np.testing.assert_allclose(maps, models["oct_retina"](image), rtol=0.1, atol=1e-5)
    assert shapes == [(8, 1, 32, 32), (8, 1, 32, 32), (8, 1, 64, 32)]


def test_a_volume_fills_its_batches(models, monkeypatch):
    filled = []
    stand_in_for_cuda(monkeypatch.setattr, lambda batch: filled.append(int(batch.any(axis=(1, 2, 3)).sum())))
    scan = Scan(Kind.OCT, np.stack(synthetic.volume(8)), (SPACING,) * 8)
    METHODS[Kind.OCT][DEFAULT].analyze(scan, models.on(CUDA))
    assert filled == [8, 8]


@pytest.mark.parametrize(
    ("working", "chosen"), [({CUDA, WEBGPU}, CUDA), ({CUDA}, CUDA), ({WEBGPU}, WEBGPU), (set(), CPU)]
)
def test_auto_prefers_cuda_then_webgpu_then_the_cpu(monkeypatch, working, chosen):
    def trial(on_gpu, _):
        if on_gpu.device not in working:
            raise GpuError("It fails.")

    monkeypatch.setattr(drivers, "load_cuda", lambda: None)
    monkeypatch.setattr(drivers, "load_webgpu", lambda allow_software: None)
    monkeypatch.setattr("pipelines.inference.models.require_same_maps", trial)
    assert (Models().device, Models(device="cpu").device) == (chosen, CPU)


@pytest.mark.parametrize("wrong", [0, np.nan])
def test_a_gpu_that_gives_other_maps_is_refused(monkeypatch, wrong):
    stand_in_for_cuda(monkeypatch.setattr, lambda batch: batch.fill(wrong))
    with pytest.raises(ModelError, match=r'device is "cuda", but CUDA does not work here\. In a trial it gives other'):
        Models(device="cuda")


@needs_the_cuda_build
@pytest.mark.parametrize(
    ("driver", "missing", "cause"), [(11, "", "driver is for CUDA 11"), (99, "libcudnn.so.9", "Install the gpu extra")]
)
def test_doctor_names_why_cuda_is_not_used(monkeypatch, driver, missing, cause):
    def load(name):
        if name in (missing, "libvulkan.so.1"):
            raise OSError(f"{name}: cannot open shared object file")

    monkeypatch.setattr(drivers, "driver_cuda_version", lambda: driver)
    monkeypatch.setattr(ctypes, "CDLL", load)
    (warned,) = (words for level, words in doctor.models(Settings()) if level is doctor.Level.WARNING)
    assert cause in warned


@pytest.mark.parametrize("when", ["loading", "running"])
def test_after_any_error_of_the_gpu_the_cpu_takes_the_image_and_the_result_says_so(models, monkeypatch, when):
    def session_of_cpu_alone(weights, options, providers, **rest):
        return (real if providers[0][0] == CPU.provider else fail)(weights, options, providers, **rest)

    real, fail, volume = onnxruntime.InferenceSession, raising(RuntimeError("CUDNN_BACKEND_API_FAILED")), [tomography()]
    stand_in_for_cuda(monkeypatch.setattr, fail)
    if when == "loading":
        monkeypatch.setattr(onnxruntime, "InferenceSession", session_of_cpu_alone)
    taken_over, expected = (analyze(volume, each, Settings().methods).result for each in (models.on(CUDA), models))
    assert (taken_over, taken_over.status) == (expected, Status.ANALYZED)


# Once the file `fault` appears beside it, this process's GPU fails for good, as a real one does after error 719.
FAILING_GPU = """
from pathlib import Path
from tests.support.gpu import stand_in_for_cuda

fault, has_failed = Path(__file__).with_name("fault"), False

def before_run(batch):
    global has_failed
    if has_failed := has_failed or fault.exists():
        fault.unlink(missing_ok=True)
        raise RuntimeError("CUDA failure 719: unspecified launch failure")

stand_in_for_cuda(setattr, before_run)
"""


def test_after_an_error_of_the_gpu_a_new_analyser_uses_it_again(tmp_path, monkeypatch, caplog):
    (tmp_path / "sitecustomize.py").write_text(FAILING_GPU)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2])]))
    tomography().save_as(file := tmp_path / "volume.dcm", enforce_file_format=True)
    outcomes = []
    with contextlib.closing(Analyser(Settings(device="cuda"), 300)) as analyser:
        analyser.await_ready()
        (tmp_path / "fault").touch()
        for out in (tmp_path / "first", tmp_path / "second"):
            analyser.await_ready()
            analyser.analyze(Request(files=[file], out=out))
            result = Result.model_validate_json((out / "result.json").read_bytes())
            outcomes.append((result.status, result.provider))
    assert outcomes == [(Status.ANALYZED, CPU.provider), (Status.ANALYZED, CUDA.provider)]
    assert caplog.text.count("since its GPU failed") == 1
