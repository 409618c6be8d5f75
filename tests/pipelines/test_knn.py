import numpy as np
import pytest
from scipy import ndimage

from pipelines.fundus import pipeline as fundus
from pipelines.fundus.knn import method
from pipelines.fundus.knn.features import FARTHEST_PX, Photograph, cluster_features
from pipelines.fundus.knn.filters import invariants
from pipelines.imaging.regions import circle
from pipelines.inference.models import Classifier
from pipelines.lab.data.datasets import samples
from pipelines.lab.evaluation import metrics
from pipelines.lab.training.fundus.knn import Labelled, class_of_each, fit_classifiers
from pipelines.model.scan import Kind, Scan
from pipelines.model.structures import BRIGHT_LESIONS, HARD_EXUDATE, HEMORRHAGE, OPTIC_DISC

SHAPE = (200, 200)
EVERYWHERE = np.ones(SHAPE, bool)


def flat(green):
    rgb = np.dstack([np.full(SHAPE, 180), green, np.full(SHAPE, 40)]).astype(np.uint8)
    normalised = ((green - 100) / 20).astype(np.float32)
    return Photograph(rgb, normalised, EVERYWHERE, ~EVERYWHERE, np.zeros(SHAPE, np.float32), ~EVERYWHERE)


def test_the_invariants_do_not_change_when_the_image_turns():
    image = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((301, 301), np.float32), 4) * 20
    middle = circle(image.shape, (150, 150), 0)
    upright = invariants(image, middle)
    assert upright.shape == (1, 25)
    np.testing.assert_allclose(invariants(ndimage.rotate(image, 37, reshape=False), middle), upright, atol=0.03)


def test_the_features_of_a_known_cluster():
    labels = np.zeros(SHAPE, np.int32)
    labels[90:100, 80:100] = 1
    photograph = flat(100 + 40 * labels)
    photograph.red_lesions[95, 129] = True
    photograph.vessel_map[:, :90] = 1
    (row,) = cluster_features(photograph, labels)
    feature = dict(enumerate(row, 1))
    assert len(feature) == 83
    assert [feature[n] for n in (1, 2, 4, 5, 23, 24, 25, 27, 81, 83)] == [200, 56, 20, 10, -40, 0, 2, 0, 0.5, 30]
    assert feature[7] - feature[9] == pytest.approx(40, abs=0.2)


def test_no_cluster_and_no_red_lesion(models):
    photograph = flat(np.full(SHAPE, 100))
    labels = method.find_clusters(photograph, models.classifier(method.PIXELS))
    features = cluster_features(photograph, labels)
    assert models.classifier(method.CLASSES)(method.with_context(photograph, features, np.zeros(0))).shape == (0, 3)
    labels[0, 0] = 1
    assert cluster_features(photograph, labels)[0, 82] == FARTHEST_PX


def test_a_cluster_takes_the_class_that_covers_enough_of_it():
    labels, classes = np.array([[1, 1, 1, 0, 2, 2, 2, 2]]), np.array([[3, 3, 1, 2, 0, 0, 0, 1]])
    assert class_of_each(labels, classes).tolist() == [3, 0]


def spotted(rng):
    """Three classes of spot that differ in size and brightness, in noise."""
    classes, green = np.zeros(SHAPE, int), 100 + 12 * ndimage.gaussian_filter(rng.standard_normal(SHAPE), 0.7)
    for index, (row, column) in enumerate(np.ndindex(5, 5)):
        number = index % 4
        spot = circle(SHAPE, (20 + 40 * row, 20 + 40 * column), (3, 3, 9, 5)[number])
        green[spot] += (45, 70, 30, 45)[number]
        classes[spot] = number
    return Labelled(flat(green), classes)


def test_the_three_classifiers_learn_and_are_exported():
    rng = np.random.default_rng(0)
    weights = fit_classifiers([spotted(rng) for _ in range(6)], 0)
    pixels, clusters, classes = (Classifier(weights[name]) for name in method.MODELS)
    photograph, truth = spotted(rng)
    labels = method.find_clusters(photograph, pixels)
    features = cluster_features(photograph, labels)
    probability = clusters(features)[:, 1]
    named = (classes(method.with_context(photograph, features, probability)).argmax(axis=1) + 1) * (probability >= 0.7)
    assert len(named) >= 18
    assert np.mean(named == class_of_each(labels, truth)) > 0.8


def test_it_draws_real_exudates_and_nothing_on_the_disc(data, models):
    sample = max(samples(data, "fundus/idrid_seg", "val")[2:], key=lambda s: int(s.row["hard_exudate_px"]))
    scan = Scan(Kind.FUNDUS, sample.photograph()[None])
    by_knn, by_network = fundus.analyze_by_knn(scan, models), fundus.analyze(scan, models)
    exudates = by_knn.outlines.lesions[HARD_EXUDATE].mask
    assert metrics.f1(metrics.overlap(exudates[0], sample.lesion_masks()[0])) > 0.4
    assert (exudates != by_network.outlines.lesions[HARD_EXUDATE].mask).any()
    assert (by_knn.outlines.lesions[HEMORRHAGE].mask == by_network.outlines.lesions[HEMORRHAGE].mask).all()
    for findings in (by_knn, by_network):
        assert findings.outlines.anatomy[OPTIC_DISC].any()
        assert not any(
            (findings.outlines.lesions[lesion].mask & findings.outlines.anatomy[OPTIC_DISC]).any()
            for lesion in BRIGHT_LESIONS
        )
