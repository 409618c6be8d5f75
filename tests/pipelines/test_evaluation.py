import numpy as np
import pytest

from pipelines.evaluation import metrics
from pipelines.evaluation import oct as tomography
from pipelines.evaluation.datasets import healthy_eyes, samples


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


def test_the_manifest_states_what_the_shipped_oct_models_give(data, models):
    figures = {title: figure.value for title, figure in tomography.evaluate(data, models, "test")}
    assert figures == pytest.approx(models.manifest.models["oct_foci"].figures, abs=0.01, rel=0.01)
