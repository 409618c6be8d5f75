import multiprocessing
import time

import numpy as np
import pytest
import torch

from pipelines.inference import graphs
from pipelines.inference.manifest import ModelError, NetworkSpec
from pipelines.inference.models import Classifier, Models
from pipelines.inference.network import Network
from pipelines.lab.training.common.augment import any_turn, cut
from pipelines.lab.training.common.batches import made_ahead
from pipelines.lab.training.common.export import check_rewrites, load_weights, to_onnx
from pipelines.lab.training.common.loop import Budget, Patch, Recipe, SegmentationLoss, fit
from pipelines.lab.training.common.networks import SmallUNet
from pipelines.lab.training.fundus.painting import with_drusen
from pipelines.lab.training.oct.trees import fit_trees
from pipelines.lab.training.setup import Setup
from pipelines.lab.training.train import RECIPES, Run, train_network
from pipelines.lab.training.uwf.faster_rcnn import clustered_anchors
from tests.support.gpu import vessel_like_lines
from tests.support.server import run


class Dots(Recipe):
    spec = NetworkSpec(classes=("dot",), lower_precisions=("half",), rewrite_for_cpu=True)
    channels, batch_size, learning_rate = 1, 4, 0.02

    def __init__(self, setup=None):
        pass

    def network(self):
        return SmallUNet(1, 1, (4, 4))

    def patch(self, rng):
        dots = (rng.random((32, 32, 1)) > 0.95).astype(np.float32)
        return Patch(dots + rng.normal(0, 0.1, dots.shape), dots)


def test_a_network_learns_and_its_export_agrees(tmp_path):
    network = fit(Dots(), Budget(150), 0, tmp_path / "dots.pt", lambda *_: None)
    image, dots = Dots().patch(np.random.default_rng(99))
    exported = Network(to_onnx(network, 1), Dots.spec)(image)
    expected = network(torch.tensor(image, dtype=torch.float32).permute(2, 0, 1)[None]).sigmoid()[0, 0].detach()
    np.testing.assert_allclose(exported[..., 0], expected, atol=0.01)
    assert ((exported > 0.5) == dots).mean() > 0.99


@pytest.mark.parametrize("rewrite", ["for_cpu", "in_half_precision", "in_8_bits"])
def test_export_refuses_a_rewrite_that_changes_the_maps(models, monkeypatch, rewrite):
    model, image = models.manifest.models["fundus_anatomy"], vessel_like_lines(64)
    check_rewrites(models.weights["fundus_anatomy"], model.network, model.ranges, image)
    monkeypatch.setattr(graphs, rewrite, lambda *_, **__: models.weights["oct_foci"])
    with pytest.raises(ModelError, match="maps that differ"):
        check_rewrites(models.weights["fundus_anatomy"], model.network, model.ranges, image)


def test_export_refuses_other_classes_than_the_recipe_names(models):
    with pytest.raises(ModelError, match="gives 2 maps, but its recipe names 1"):
        check_rewrites(models.weights["oct_foci"], Dots.spec, {}, np.zeros((16, 16, 4)))


def test_the_shipped_manifest_describes_each_network_as_its_recipe_does(models):
    described = {name: model.network for name, model in models.manifest.models.items() if model.network}
    assert described == {name: recipe.spec for name, recipe in RECIPES.items()}


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def interrupt(done, _):
        if done >= 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr("pipelines.lab.training.common.loop.CHECKPOINT_EVERY_S", 0)
    whole = fit(Dots(), Budget(8), 0, tmp_path / "whole.pt", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        fit(Dots(), Budget(8), 0, tmp_path / "parts.pt", interrupt)
    shares = []
    resumed = fit(Dots(), Budget(8), 0, tmp_path / "parts.pt", lambda done, _: shares.append(done))
    assert shares[0] == 0.5
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=1e-3, rtol=0)


def test_workers_give_the_same_weights_and_follow_a_revision(tmp_path, monkeypatch):
    class Inverted(Dots):
        revisions, sign = (0.5,), 1

        def revise(self, predict):
            self.sign = -1

        def patch(self, rng):
            image, dots = super().patch(rng)
            return Patch(self.sign * image, dots)

    def trained(workers):
        def count(*_):
            running.add(len(set(multiprocessing.active_children()) - others))

        others, running = set(multiprocessing.active_children()), set()
        monkeypatch.setattr("pipelines.lab.training.common.loop.spare_cores", lambda _: workers)
        network = fit(Inverted(), Budget(8), 0, tmp_path / f"{workers}.pt", count)
        assert running == {workers}
        assert set(multiprocessing.active_children()) <= others
        return network.state_dict()

    torch.testing.assert_close(trained(2), trained(0), atol=1e-3, rtol=0)


def test_workers_do_not_overwrite_the_batch_in_use():
    def batch_of(step):
        return [(np.full((2, 2, 1), step), np.full((2, 2, 3), -step))] * 2

    for step, (images, targets) in zip(range(3, 20), made_ahead(batch_of, range(3, 20), 2), strict=True):
        time.sleep(0.02)  # they run as far ahead as they may
        assert (images == step).all()
        assert (targets == -step).all()


def test_training_goes_on_from_exported_weights(tmp_path):
    first = fit(Dots(), Budget(20), 0, tmp_path / "first.pt", lambda *_: None)
    (tmp_path / "dots.onnx").write_bytes(to_onnx(first, 1))
    recipe = Dots()
    recipe.learning_rate = 0
    second = fit(recipe, Budget(1), 1, tmp_path / "second.pt", lambda *_: None, tmp_path / "dots.onnx")
    torch.testing.assert_close(dict(second.named_parameters()), dict(first.named_parameters()), atol=1e-3, rtol=0)
    with pytest.raises(ModelError, match="trained further"):
        load_weights(SmallUNet(1, 2, (4, 4)), tmp_path / "dots.onnx")


def test_painted_drusen_are_where_their_mask_is():
    rng = np.random.default_rng(0)
    for _ in range(10):
        image, target = with_drusen(Patch(np.full((96, 96, 4), 0.01, np.float32), np.zeros((96, 96, 5))), rng)
        drusen = target[..., 4] > 0
        assert image[drusen, 1].mean() > 0.3 > image[~drusen, 1].mean()
        assert not target[..., :4].any()


def test_unknown_pixels_teach_nothing():
    logits = torch.zeros(1, 1, 1, 3, requires_grad=True)
    SegmentationLoss()(logits, torch.tensor([[[[1.0, 0.0, -1.0]]]])).backward()
    assert logits.grad.sign().flatten().tolist() == [-1, 1, 0]


def test_a_patch_is_centred_on_its_place():
    image, rng = np.zeros((200, 300), np.float16), np.random.default_rng(0)
    image[10, 290] = 1
    for _ in range(20):
        assert cut(image, (10, 290), (64, 32), any_turn(rng))[32, 16] == pytest.approx(1)


@pytest.mark.parametrize("name", RECIPES)
def test_each_recipe_takes_a_few_steps(name, few_photographs, few_b_scans, tmp_path):
    recipe, losses = RECIPES[name](Setup(few_b_scans if name.startswith("oct") else few_photographs)), []
    recipe.revisions = (0.5,) if name == "oct_retina" else ()
    fit(recipe, Budget(3), 0, tmp_path / "checkpoint.pt", lambda _, loss: losses.append(loss))
    assert len(losses) == 3
    assert np.isfinite(losses).all()
    patches = [recipe.patch(np.random.default_rng(seed)) for seed in range(20)]
    assert len({(image.shape, target.shape) for image, target in patches}) == 1  # as workers need


@pytest.mark.parametrize(("name", "millions", "side"), [("oct_patch_classifier", 23, 1), ("oct_patch_unet", 22, 128)])
def test_the_published_backbones_export(name, millions, side, few_b_scans):
    network = RECIPES[name](Setup(few_b_scans, published_backbones=True)).network()
    assert sum(weights.numel() for weights in network.parameters()) // 10**6 == millions
    assert Network(to_onnx(network, 1), RECIPES[name].spec)(np.zeros((128, 128, 1))).shape == (side, side, 1)


def test_resnet_50_serves_as_the_gate_and_the_detector(few_photographs):
    setup = Setup(few_photographs, published_backbones=True)
    gate, detector = (RECIPES[name](setup) for name in ("uwf_gate", "uwf_rcnn"))
    networks = gate.network(), detector.network()
    assert [sum(weights.numel() for weights in built.parameters()) // 10**6 for built in networks] == [24, 23]
    assert Network(gate.export(networks[0]), gate.spec)(np.zeros((64, 64, 4))).shape == (1, 1, 2)
    assert Network(detector.export(networks[1]), detector.spec).boxes(np.zeros((512, 512, 4))).shape[1] == 6


def test_anchors_follow_the_boxes_from_small_to_large():
    anchors = clustered_anchors(np.array([[6, 6], [10, 14], [60, 90]] * 5, float), 3)
    sides = [(level[:, 2:] - level[:, :2]).numpy() for level in anchors]
    assert sides[0][0] == pytest.approx([6, 6], rel=0.11)
    assert sorted(sides[-1][-1]) == pytest.approx([60, 90], rel=0.11)


def test_the_trees_are_measured_on_held_out_patients_and_exported(few_b_scans, models):
    weights, figures = fit_trees(few_b_scans, models, 0, lambda _: None)
    assert figures.keys() == {"precision", "recall", "F1"}
    assert figures["F1"] < 0.8  # on their own training blobs they would be near 1
    assert Classifier(weights)(np.zeros((2, 9))).sum(axis=1) == pytest.approx(1, abs=1e-3)


def test_the_command_writes_a_whole_folder_of_models(few_b_scans, tmp_path, models):
    done = run("train", "oct_foci", "--data", few_b_scans, "--out", "models", "--steps", 2, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    trained, shipped = Models(tmp_path / "models", "cpu").manifest.models, models.manifest.models
    assert {name for name in shipped if trained[name] != shipped[name]} == {"oct_foci"}
    assert trained["oct_foci"].thresholds.keys() == shipped["oct_foci"].thresholds.keys()
    assert trained["oct_foci"].figures == {}


def test_new_weights_get_their_own_ranges(few_photographs, tmp_path, models, monkeypatch):
    monkeypatch.setattr("pipelines.lab.training.common.ranges.PATCHES", 10)
    train_network("fundus_anatomy", Run(few_photographs, tmp_path / "models", tmp_path, steps=1), lambda *_: None)
    trained = Models(tmp_path / "models", "cpu")
    new, old = (folder.manifest.models["fundus_anatomy"].ranges for folder in (trained, models))
    assert new.keys() == old.keys()
    assert new != old
    image = np.random.default_rng(0).random((64, 64, 4))
    np.testing.assert_allclose(trained.in_8_bits("fundus_anatomy")(image), trained["fundus_anatomy"](image), rtol=0.3)
