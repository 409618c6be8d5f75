"""Fits the three classifiers of Niemeijer et al. with scikit-learn. The network labels the drusen."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from pipelines.fundus import lesions
from pipelines.fundus.knn import method
from pipelines.fundus.knn.features import Photograph, cluster_features
from pipelines.fundus.knn.filters import CHOSEN_INVARIANTS, invariants
from pipelines.imaging.arrays import Array
from pipelines.imaging.resampling import rescale
from pipelines.inference.models import Classifier, Models
from pipelines.lab.data.datasets import Sample, odir_eyes, samples
from pipelines.lab.evaluation.fundus.readings import examined
from pipelines.lab.training.common.export import classifier_to_onnx
from pipelines.model.structures import BRIGHT_LESIONS, DRUSEN

DATA_SETS = ("idrid", "odir")
NEIGHBOURS = 31
LESION_PIXELS, OTHER_PIXELS = 32, 64  # So many are taken from each photograph.
LEAST_OVERLAP = 0.3  # A cluster is a lesion if lesions cover this share of it.
FOLDS = 3


class Labelled(NamedTuple):
    photograph: Photograph
    classes: Array  # 0, or the number of a bright lesion from 1


def training_samples(data: Path) -> list[Sample]:
    return [
        *samples(data, "fundus/idrid_seg", "train"),
        *odir_eyes(data, "train", "drusen")[::5],
        *samples(data, "fundus/idrid_grading", "train", dr_grade="0")[::4],
        *odir_eyes(data, "train", "normal")[::9],
    ]


def labelled(photographs: Sequence[Sample], models: Models, report: Callable[[float], None]) -> Iterator[Labelled]:
    for index, sample in enumerate(photographs):
        report(index / len(photographs))
        if (seen := examined(sample.photograph(), models)) is None:
            continue
        masks = np.zeros((len(BRIGHT_LESIONS), *seen.view.field.shape), bool)
        if sample.row["label"]:
            masks[:2] = [seen.view.from_source(mask) for mask in sample.lesion_masks()[:2]]
        elif sample.has_drusen:
            masks[2] = seen.maps[DRUSEN] > 0.5
        shares = np.array([rescale(mask.astype(np.float32), method.SCALE) for mask in masks])
        photograph = method.photograph_of(seen.view, seen.anatomy, lesions.read(seen.view, seen.maps, models))
        yield Labelled(photograph, (shares.argmax(axis=0) + 1) * (shares.max(axis=0) >= 0.5))


def nearest_neighbours() -> Pipeline:
    return make_pipeline(StandardScaler(), KNeighborsClassifier(NEIGHBOURS, algorithm="brute"))


def fit_pixels(eyes: list[Labelled], rng: np.random.Generator) -> Pipeline:
    """Selects the invariants one by one, by their AUC on other eyes."""
    rows, truth, groups = [], [], []
    for index, (photograph, classes) in enumerate(eyes):
        where = method.worth_classifying(photograph) & ~photograph.disc
        bright, values = classes[where] > 0, invariants(photograph.normalised, where)
        for positive, most in ((True, LESION_PIXELS), (False, OTHER_PIXELS)):
            rows.append(chosen := rng.permutation(values[bright == positive])[:most])
            truth += [int(positive)] * len(chosen)
            groups += [index] * len(chosen)
    features = np.concatenate(rows)
    folds = list(GroupKFold(FOLDS).split(features[::2], groups=groups[::2]))
    selector = SequentialFeatureSelector(
        nearest_neighbours(), n_features_to_select=CHOSEN_INVARIANTS, scoring="roc_auc", cv=folds
    ).fit(features[::2], truth[::2])
    chosen_columns = ColumnTransformer([("chosen", "passthrough", selector.get_support(indices=True).tolist())])
    return make_pipeline(chosen_columns, *nearest_neighbours()).fit(features, truth)


def class_of_each(labels: Array, classes: Array) -> Array:
    """Gives each cluster the class that covers most of it, or 0 where lesions cover too little."""
    pixels = np.zeros((labels.max() + 1, len(BRIGHT_LESIONS) + 1))
    np.add.at(pixels, (labels, classes), 1)
    lesion = pixels[1:, 1:]
    return np.asarray((lesion.argmax(axis=1) + 1) * (lesion.sum(axis=1) >= LEAST_OVERLAP * pixels[1:].sum(axis=1)))


def fit_classifiers(eyes: list[Labelled], seed: int) -> dict[str, bytes]:
    rng = np.random.default_rng(seed)
    pixels = classifier_to_onnx(fit_pixels(eyes, rng))
    clusters = [method.find_clusters(eye.photograph, Classifier(pixels)) for eye in eyes]
    features = np.concatenate([cluster_features(e.photograph, c) for e, c in zip(eyes, clusters, strict=True)])
    classes = np.concatenate([class_of_each(c, e.classes) for e, c in zip(eyes, clusters, strict=True)])
    groups = np.repeat(range(len(eyes)), [labels.max() for labels in clusters])
    true = (classes > 0).astype(int)

    # The discriminant must see such probabilities as a new eye gets.
    probability = cross_val_predict(
        nearest_neighbours(), features, true, groups=groups, cv=GroupKFold(FOLDS), method="predict_proba"
    )[:, 1]
    described = np.concatenate(
        [method.with_context(e.photograph, features[groups == i], probability[groups == i]) for i, e in enumerate(eyes)]
    )
    discriminant = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"))
    kept = rng.permutation(len(features))[:8000]  # A kNN model is its examples. This keeps it under 3 MB.
    return {
        method.PIXELS: pixels,
        method.CLUSTERS: classifier_to_onnx(nearest_neighbours().fit(features[kept], true[kept])),
        method.CLASSES: classifier_to_onnx(discriminant.fit(described[classes > 0], classes[classes > 0] - 1)),
    }
