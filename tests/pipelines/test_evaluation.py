import re

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from pipelines.lab.data.datasets import calibration_eyes, healthy_eyes, read_index, samples
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.oct import figures as tomography
from pipelines.lab.evaluation.oct import papers
from pipelines.model.scan import Kind
from pipelines.registry import METHODS
from tests.support.data_sets import keep_one_of_each
from tests.support.server import run


def test_average_precision_of_a_known_ranking():
    histogram = metrics.histograms(np.array([1.0, 0.8, 0.6, 0.1]), np.array([True, False, True, False]))
    assert metrics.average_precision(histogram) == pytest.approx((1 + 2 / 3) / 2)


def test_lesions_match_one_to_one_within_three_pixels():
    drawn, truth = np.zeros((2, 30, 30), bool)
    truth[5, 5] = truth[20, 20] = True
    drawn[5, 3] = drawn[5, 7] = drawn[20, 24] = True
    assert metrics.matches(drawn, truth).tolist() == [1, 3, 2]
    assert metrics.matches(drawn & False, truth).tolist() == [0, 0, 2]


def test_intervals_resample_patients_not_images():
    one_each = metrics.mean((str(index), index % 2) for index in range(100))
    two_patients = metrics.mean((str(index % 2), index % 2) for index in range(100))
    assert one_each.value == two_patients.value == 0.5
    assert one_each.high - one_each.low < 0.25
    assert (two_patients.low, two_patients.high) == (0, 1)


@pytest.mark.parametrize("name", ["fundus/idrid_seg", "fundus/idrid_grading", "fundus/odir", "oct/unal_hrf"])
def test_no_patient_is_in_two_splits(data, name):
    splits = [{sample.patient for sample in samples(data, name, split)} for split in ("train", "val", "test")]
    assert all(splits)
    assert len(set.union(*splits)) == sum(map(len, splits))


def test_healthy_test_eyes_are_the_sets_own(data):
    assert [sample.row["split"] for sample in healthy_eyes(data, "test")] == ["test"] * 74


def test_evaluate_oct_gives_the_manifests_figures_for_every_method(data, models, tmp_path):
    evaluation = tomography.evaluate(data, models, "test", tmp_path)
    assert evaluation.figures.keys() == {"network", "trees", "patches"}
    for method, figures in evaluation.figures.items():
        recorded = models.manifest.models[METHODS[Kind.OCT][method].models[-1]].figures
        assert {title: figure.value for title, figure in figures.items()} == pytest.approx(recorded, abs=0.01, rel=0.01)
    sheets = {path.stem for path in tmp_path.iterdir() if np.ptp(Image.open(path))}
    assert sheets == {f"oct-errors-{name}" for name in (*evaluation.figures, "layers")}


@pytest.mark.parametrize(
    ("window_px", "expected"), [(0, (0, 0, 0)), (2, (1 / 4, 2 / 5, 1 / 3)), (8, (1 / 2, 2 / 3, 2 / 3))]
)
def test_a_window_forgives_a_near_miss(window_px, expected):
    drawn, marks = np.zeros((2, 40, 40), bool)
    marks[10, 10] = marks[30, 30] = drawn[11, 11] = drawn[10, 14] = drawn[20, 5] = True
    assert tuple(papers.windowed(drawn, marks, window_px).values()) == pytest.approx(expected)


def test_auc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.random(60) < 0.4
    scores = (truth + rng.normal(0, 1, 60)).round()  # many ties
    figure = metrics.auc(list(zip(map(str, range(60)), scores, truth, strict=True)))
    assert figure.value == pytest.approx(roc_auc_score(truth, scores))
    assert figure.low < figure.value < figure.high


def test_thresholds_come_from_eyes_that_are_neither_learned_nor_tested(data):
    eyes = calibration_eyes(data)
    assert {sample.row["split"] for sample in eyes} == {"train"}
    learned = [*samples(data, "fundus/idrid_grading", "train", dr_grade="0"), *samples(data, "fundus/odir", "train")]
    twins = {sample.row["same_photo_as"] for sample in read_index(data / "fundus/idrid_seg")}
    assert not {sample.path.stem for sample in eyes} & (twins | {sample.path.stem for sample in learned})


def test_evaluate_uwf_scores_no_eye_that_the_models_learned(data, tmp_path):
    for name in ("fundus/idrid_seg", "uwf/mexico_wide", "uwf/mshf", "uwf/uwafa", "uwf/lpuwf"):
        keep_one_of_each(data, name, ("split",), tmp_path)
    done = run("evaluate", "uwf", "--data", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "mexico_wide: 1 of 1 images are left out" in done.stdout
    assert float(re.search(r"IDRiD proxy: precision, hard_exudate +│ (\S+)", done.stdout)[1]) > 0.5
    assert all(f"with {near} near vessels" in done.stdout for near in ("hemorrhage", "microaneurysm"))


def test_evaluate_prints_both_methods_and_draws_its_plots(data, tmp_path):
    """Evaluates on a copy of the data that keeps one test image for each value of a column."""
    columns = {"idrid_seg": "split", "idrid_grading": "split", "idrid_grading_small": "grade", "heimed": "group"}
    for name, column in (columns | {"odir": "group", "hrf": "split", "chase_db1": "split"}).items():
        keep_one_of_each(data, f"fundus/{name}", ("split", column), tmp_path)
    done = run("evaluate", "fundus", "--data", tmp_path, "--out", tmp_path / "plots")
    assert done.returncode == 0, done.stderr
    interval = r"(\d\.\d{3}) \(\d\.\d{3}-\d\.\d{3}\)"
    network, knn = re.search(rf"IDRiD AUPR, hard_exudate +│ {interval} +│ {interval}", done.stdout).groups()
    assert float(network) > float(knn) > 0.1
    assert re.search(r"grade 3 or 4 with a score under the threshold: \d of 2", done.stdout)
    plots = {path.name for path in (tmp_path / "plots").iterdir() if np.ptp(Image.open(path))}
    assert plots == {"roc.png", "precision-recall.png", "errors-network.png", "errors-knn.png"}
