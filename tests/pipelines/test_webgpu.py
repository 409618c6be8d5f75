"""WebGPU's real kernels, on a software adapter. That is very slow, so the images are tiny."""

import numpy as np
import pytest

from pipelines.inference import drivers
from pipelines.inference.devices import CPU, WEBGPU
from pipelines.inference.manifest import SHIPPED, Manifest, ModelError
from pipelines.inference.models import Models
from pipelines.inference.network import Network, difference
from pipelines.lab.training.common.export import detector_to_onnx, load_weights
from pipelines.lab.training.uwf.faster_rcnn import FasterRcnn
from pipelines.lab.training.uwf.rcnn import COMPACT
from pipelines.uwf import rcnn
from tests.support.gpu import software_adapter, vessel_like_lines

MAPPING = [name for name, model in Manifest.load(SHIPPED).models.items() if model.network and name != rcnn.MODEL]


@pytest.fixture(scope="module")
def on_webgpu():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in software_adapter().items():
            patch.setenv(name, value)
        patch.setattr("pipelines.inference.models.TRIAL_PX", 32)
        yield Models(device="webgpu")


@pytest.mark.parametrize("name", MAPPING)
def test_each_network_gives_the_maps_of_the_cpu(on_webgpu, models, name):
    network, rng = on_webgpu[name], np.random.default_rng(0)
    assert network.session.get_providers()[0] == on_webgpu.provider == WEBGPU.provider
    images = rng.normal(0, 1, (min(network.batch, 2), 30, 44, network.session.get_inputs()[0].shape[1]))
    for image, maps in zip(images, network.each(list(images)), strict=True):
        np.testing.assert_allclose(maps, models[name](image), rtol=1e-3, atol=1e-6)  # The CPU rounds its sigmoid.


def test_the_detector_finds_the_boxes_of_the_cpu(on_webgpu):
    """Its file takes only a whole tile, which would cost minutes here. So its weights are exported for a small one."""
    spec = on_webgpu.manifest.models[rcnn.MODEL].network
    detector = FasterRcnn(4, len(spec.classes), COMPACT, np.array([[6.0, 6], [10, 10], [20, 20]]))
    load_weights(detector, SHIPPED / f"{rcnn.MODEL}.onnx")
    weights, tile = detector_to_onnx(detector, 4, 32), np.random.default_rng(0).normal(0, 0.1, (32, 32, 4))
    tile[8:13, 8:13], tile[20:25, 18:24] = (-1, -3, -1, 0), (2, 3, 1, 0)  # a dark dot and a bright one
    found, expected = (Network(weights, spec, device).boxes(tile) for device in (WEBGPU, CPU))
    assert len(expected) >= 5
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_it_rounds_to_8_bits_as_the_cpu_does(on_webgpu, models):
    maps, expected = (each.in_8_bits("fundus_anatomy")(vessel_like_lines(48)) for each in (on_webgpu, models))
    assert expected.max() > 0.5
    assert difference(maps, expected) < 0.03


def test_auto_never_takes_a_software_adapter(on_webgpu, monkeypatch):
    monkeypatch.setattr("pipelines.inference.models.GPUS_TO_TRY", {"auto": (WEBGPU,)})
    automatic = Models()
    assert (automatic.device, str(automatic.passed_over[WEBGPU])) == (CPU, "Vulkan lists no GPU.")
    # Were the same adapter of a GPU's type, it would be taken.
    monkeypatch.setattr(drivers, "VULKAN_GPU_TYPES", drivers.vulkan_adapter_types())
    assert Models().device == WEBGPU


def test_asking_for_it_with_no_adapter_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setenv("VK_ICD_FILENAMES", str(tmp_path / "none.json"))
    with pytest.raises(ModelError, match=r"WebGPU does not work here\. Vulkan lists no GPU"):
        Models(device="webgpu")
