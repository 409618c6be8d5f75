"""Fits the bagged trees of Tanthanathewin et al., and measures them over five folds by patient."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from pipelines.imaging.arrays import Array, Mask
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample, foci_scans
from pipelines.lab.evaluation import metrics, threads
from pipelines.lab.evaluation.oct.papers import blob_figures
from pipelines.lab.evaluation.oct.readings import segmented
from pipelines.lab.training.common.export import classifier_to_onnx
from pipelines.oct.detectors import trees

TREES, FOLDS, SMALLEST_LEAF = 30, 5, 5


def described(sample: Sample, models: Models) -> tuple[Array, Mask]:
    b_scan = segmented(sample, models)
    image = trees.enhanced(b_scan)
    labels = trees.candidates(b_scan, image)
    return trees.features(b_scan, image, labels), trees.covered(labels, sample.read("label") > 0)


def fit_trees(data: Path, models: Models, seed: int, report: Callable[[float], None]) -> tuple[bytes, dict[str, float]]:
    scans = foci_scans(data, "train")
    blobs = threads.each(lambda sample: described(sample, models), scans)
    features, truth = (np.concatenate(parts) for parts in zip(*blobs, strict=True))
    patients = np.repeat([sample.patient for sample in scans], [len(is_focus) for _, is_focus in blobs])
    report(0.4)
    tree = DecisionTreeClassifier(min_samples_leaf=SMALLEST_LEAF)
    ensemble = make_pipeline(BaggingClassifier(tree, TREES, random_state=seed))
    held_out = cross_val_predict(ensemble, features, truth, groups=patients, cv=StratifiedGroupKFold(FOLDS))
    report(0.9)
    figures = {name: round(float(value), 3) for name, value in blob_figures(metrics.overlap(held_out, truth)).items()}
    return classifier_to_onnx(ensemble.fit(features, truth.astype(int))), figures
