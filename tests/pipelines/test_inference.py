import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from orthanc_plugin.analysis import name_the_model
from orthanc_plugin.demo import synthetic
from orthanc_plugin.report.results import Result, Status
from pipelines.inference import graphs, network
from pipelines.inference.manifest import SHIPPED, Manifest, NetworkSpec
from pipelines.inference.models import Models
from pipelines.inference.network import Network
from pipelines.inference.tiles import tiles_over
from pipelines.lab.data.phantom import SPACING
from pipelines.lab.evaluation.metrics import f1, overlap
from pipelines.model.pipeline import DEFAULT
from pipelines.model.scan import Kind
from pipelines.oct.detectors.network import network_input
from pipelines.oct.retina import segment
from pipelines.photograph import anatomy
from pipelines.photograph.view import PIXEL_MM, view_of_photograph
from pipelines.registry import METHODS

SHIPPED_MODELS = Manifest.load(SHIPPED).models


def test_tiles_leave_no_seam(models, monkeypatch):
    b_scan = network_input(segment(synthetic.volume(1)[0], SPACING, models))[:491, :507]
    wanted = np.ones(b_scan.shape[:2], bool)
    wanted[:, 400:] = False
    whole = models["oct_foci"](b_scan) * wanted[..., None]
    monkeypatch.setattr(network, "TILE_PX", 224)
    assert whole.max() > 0.5
    np.testing.assert_allclose(models["oct_foci"].tiled(b_scan, wanted), whole, atol=0.01)


@pytest.mark.parametrize(
    "name", [name for name, model in SHIPPED_MODELS.items() if model.network and model.network.rewrite_for_cpu]
)
def test_a_rewritten_graph_gives_the_files_own_maps(models, name):
    plain = Network(models.weights[name], NetworkSpec(classes=models[name].spec.classes))
    image = np.random.default_rng(0).normal(0, 1, (70, 100, plain.session.get_inputs()[0].shape[1]))
    np.testing.assert_allclose(models[name](image), plain(image), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("mode", "block", "groups"), [("CRD", 2, 1), ("DCR", 2, 1), ("CRD", 4, 1), ("CRD", 2, 2)])
def test_the_rewrite_for_the_cpu_keeps_the_maps_of_other_architectures(mode, block, groups):
    """The image itself is joined, and the join is read by more than a convolution."""
    rng = np.random.default_rng(0)
    shapes = {"first": (2, 2, 1, 1), "second": (32, 4 // groups, 1, 1)}
    kernels = [numpy_helper.from_array(rng.normal(0, 1, shape).astype("f"), name) for name, shape in shapes.items()]
    nodes = [
        helper.make_node("Conv", ["image", "first"], ["features"]),
        helper.make_node("Concat", ["image", "features"], ["join"], axis=1),
        helper.make_node("Conv", ["join", "second"], ["phases"], group=groups),
        helper.make_node("DepthToSpace", ["phases"], ["large"], blocksize=block, mode=mode),
        helper.make_node("ReduceMean", ["join"], ["mean"]),
        helper.make_node("Add", ["large", "mean"], ["map"]),
    ]
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 2, "rows", "columns"])
    graph = helper.make_graph(nodes, "toy", [image], [helper.make_empty_tensor_value_info("map")], kernels)
    weights = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
    pixels = rng.normal(0, 1, (16, 32, 2))
    plain, rewritten = (Network(weights, NetworkSpec(classes=(), rewrite_for_cpu=wanted)) for wanted in (False, True))
    np.testing.assert_allclose(rewritten(pixels), plain(pixels), atol=1e-5)


@pytest.mark.parametrize(("margin_px", "overlap_px"), [(8, 0), (0, 8)])
def test_tiles_cover_an_image_of_any_size(margin_px, overlap_px):
    for columns in range(1, 130):
        times_kept = np.zeros((50, columns), int)
        for kept, seen in tiles_over(times_kept == 0, 40, margin_px, overlap_px):
            times_kept[kept] += 1
            assert max(times_kept[seen].shape) <= 40
        assert times_kept.min() == 1
        assert times_kept.max() == 1 or overlap_px


def test_a_manifest_of_format_1_is_given_the_specs_that_it_lacks(models, tmp_path):
    stored = json.loads((SHIPPED / "manifest.json").read_text()) | {"format": 1}
    for model in stored["models"].values():
        del model["network"]
    (tmp_path / "manifest.json").write_text(json.dumps(stored))
    migrated = Manifest.load(tmp_path)
    assert migrated.format == 2
    assert migrated.models["oct_retina"].network.gpu_batch == 8
    assert migrated.models["fundus_anatomy"].network.lower_precisions == ("half", "8 bits")
    assert migrated.models["oct_trees"].network is None


def test_loading_models_leaves_the_process_as_it_was():
    program = (
        "import gc; from pipelines.inference import heap, models; before = gc.get_freeze_count()\n"
        "models.Models()['oct_foci']\n"
        "assert gc.get_freeze_count() == before and not heap.share_memory.cache_info().currsize"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_8_bits_give_nearly_the_same_vessels(models):
    image = anatomy.reduced(
        view_of_photograph(synthetic.photograph((1280, 1280), PIXEL_MM, (190, 100, 45))).network_input
    )
    rough, exact = (form(image)[..., 0] for form in (models.in_8_bits(anatomy.MODEL), models[anatomy.MODEL]))
    assert np.abs(rough - exact).max() > 0.01
    assert f1(overlap(rough > 0.5, exact > 0.5)) > 0.98


@pytest.mark.parametrize("name", [name for name, model in SHIPPED_MODELS.items() if model.ranges])
def test_no_pair_of_products_overflows_16_bits(models, name):
    """An overflow would make a processor without VNNI draw other masks."""
    graph = onnx.load_from_string(graphs.in_8_bits(models.weights[name], models.manifest.models[name].ranges, True))
    weights = [
        numpy_helper.to_array(tensor) for tensor in graph.graph.initializer if tensor.data_type == onnx.TensorProto.INT8
    ]
    assert 2**14 < 2 * 255 * max(np.abs(levels.astype(int)).max() for levels in weights) < 2**15


def test_other_ranges_make_another_model(models):
    other = Models(device="cpu")
    other.manifest.models[anatomy.MODEL].ranges["image"] = (-1, 3)
    named = [name_the_model(Result(status=Status.ANALYZED), Kind.UWF, DEFAULT, each, {}) for each in (models, other)]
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
