import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from orthanc_plugin.analysis import name_the_model
from orthanc_plugin.demo import synthetic
from orthanc_plugin.results import Result, Status
from pipelines.evaluation.metrics import f1, overlap
from pipelines.evaluation.oct.phantom import SPACING
from pipelines.fundus import anatomy
from pipelines.fundus.view import PIXEL_MM, view_of_photograph
from pipelines.inference import graphs, network
from pipelines.inference.manifest import SHIPPED, ModelError
from pipelines.inference.models import IN_8_BITS, IN_FLOATS, Models
from pipelines.inference.network import CPU, CUDA, Network
from pipelines.model.pipeline import DEFAULT
from pipelines.oct.network import network_input
from pipelines.oct.retina import segment
from pipelines.registry import METHODS
from pipelines.types import Kind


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


def test_tiles_leave_no_seam(models, monkeypatch):
    b_scan = network_input(segment(synthetic.volume(1)[0], SPACING, models))[:491, :507]
    wanted = np.ones(b_scan.shape[:2], bool)
    wanted[:, 400:] = False
    whole = models["oct_foci"](b_scan) * wanted[..., None]
    monkeypatch.setattr(network, "TILE_PX", 224)
    assert whole.max() > 0.5
    np.testing.assert_allclose(models["oct_foci"].tiled(b_scan, wanted), whole, atol=0.01)


@pytest.mark.parametrize("name", IN_FLOATS)
def test_a_rewritten_graph_gives_the_files_own_maps(models, name):
    plain = Network(models.weights[name], CPU)
    image = np.random.default_rng(0).normal(0, 1, (70, 100, plain.session.get_inputs()[0].shape[1]))
    np.testing.assert_allclose(models[name](image), plain(image), rtol=1e-3, atol=1e-6)


def test_8_bits_give_nearly_the_same_vessels(models):
    image = anatomy.reduced(
        view_of_photograph(synthetic.photograph((1280, 1280), PIXEL_MM, (190, 100, 45))).network_input
    )
    rough, exact = (own(image)[..., 0] for own in (models.in_8_bits(anatomy.MODEL), models[anatomy.MODEL]))
    assert np.abs(rough - exact).max() > 0.01
    assert f1(overlap(rough > 0.5, exact > 0.5)) > 0.98


@pytest.mark.parametrize("name", IN_8_BITS)
def test_no_pair_of_products_overflows_16_bits(models, name):
    """As it would on a processor without VNNI, which would then draw other masks."""
    graph = onnx.load_from_string(graphs.in_8_bits(models.weights[name], models.manifest.models[name].ranges, True))
    weights = [numpy_helper.to_array(own) for own in graph.graph.initializer if own.data_type == onnx.TensorProto.INT8]
    assert 2**14 < 2 * 255 * max(np.abs(own.astype(int)).max() for own in weights) < 2**15


def test_other_ranges_make_another_model(models):
    other = Models(device="cpu")
    other.manifest.models[anatomy.MODEL].ranges["image"] = (-1, 3)
    named = [name_the_model(Result(status=Status.ANALYZED), Kind.UWF, DEFAULT, own) for own in (models, other)]
    assert named[0].parameters["model"] != named[1].parameters["model"]


def test_the_shipped_models_are_those_in_use_and_small(models):
    sizes = {path.stem: path.stat().st_size for path in SHIPPED.glob("*.onnx")}
    in_use = {name for methods in METHODS.values() for method in methods.values() for name in method.models}
    assert set(sizes) == set(models.manifest.models) == in_use
    assert max(sizes.values()) < 15e6
    assert sum(sizes.values()) < 50e6


def test_onnxruntime_keeps_no_telemetry(tmp_path):
    """With telemetry on, it leaves a device identifier and a queue of events in the user's cache."""
    program = "from pipelines.inference.models import Models; Models(device='cpu')['oct_foci']"
    subprocess.run([sys.executable, "-c", program], env={"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []
