"""The paper's four steps: pixels, clusters, true lesions, and their class."""

import numpy as np

from pipelines.fundus.knn.features import Photograph, cluster_features
from pipelines.fundus.knn.filters import invariants
from pipelines.fundus.lesions import DISC_MARGIN_PX, LesionMaps
from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.regions import grow, label
from pipelines.imaging.resampling import rescale, resize
from pipelines.inference.models import Classifier, Models
from pipelines.model.structures import BRIGHT_LESIONS, HEMORRHAGE, MICROANEURYSM, Lesions
from pipelines.photograph.anatomy import Anatomy
from pipelines.photograph.view import View

PIXELS, CLUSTERS, CLASSES = MODELS = ("fundus_knn_pixels", "fundus_knn_clusters", "fundus_knn_classes")
SCALE = 0.5  # This is relative to the view.
PIXEL_THRESHOLD, CLUSTER_THRESHOLD = 0.6, 0.7  # Niemeijer et al.
LEAST_CONTRAST = 0.25


def photograph_of(view: View, anatomy: Anatomy, by_network: LesionMaps) -> Photograph:
    """The paper takes vessels, disc and red lesions from other algorithms; here the networks give them."""
    red = np.zeros(view.field.shape, bool)
    for lesion in by_network.lesions.keys() & {HEMORRHAGE, MICROANEURYSM}:
        red |= view.from_source(by_network.lesions[lesion].mask[0])
    field, disc, red = (
        rescale(mask.astype(np.float32), SCALE) > 0.4 for mask in (view.field, grow(anatomy.disc, DISC_MARGIN_PX), red)
    )
    rgb, green, vessel_map = (rescale(image, SCALE) for image in (view.rgb, view.contrast[..., 1], anatomy.vessel_map))
    return Photograph(rgb, green, field, disc, vessel_map, red)


def worth_classifying(photograph: Photograph) -> Mask:
    """A pixel no brighter than its background is no bright lesion, and leaving it out saves most of the time."""
    return np.asarray(photograph.field & (photograph.normalised > LEAST_CONTRAST))


def find_clusters(photograph: Photograph, pixels: Classifier) -> Array:
    where = worth_classifying(photograph)
    probability = np.zeros(where.shape)
    probability[where] = pixels(invariants(photograph.normalised, where))[:, 1]
    return label((probability > PIXEL_THRESHOLD) & ~photograph.disc)[1]


def with_context(photograph: Photograph, features: Array, probability: Array) -> Array:
    """Adds the discriminant's further features: the counts of red and of bright lesions, and the probability."""
    counts = np.array([label(photograph.red_lesions)[0], np.sum(probability >= CLUSTER_THRESHOLD)])
    return np.column_stack([features, np.tile(counts, (len(features), 1)), probability])


def read(view: View, anatomy: Anatomy, by_network: LesionMaps, models: Models) -> LesionMaps:
    """Replaces the bright lesions of `by_network` with those that this method finds."""
    photograph = photograph_of(view, anatomy, by_network)
    labels = find_clusters(photograph, models.classifier(PIXELS))
    features = cluster_features(photograph, labels)
    probability = models.classifier(CLUSTERS)(features)[:, 1]
    classes = models.classifier(CLASSES)(with_context(photograph, features, probability)).argmax(axis=1)

    maps, lesions = dict(by_network.maps), dict(by_network.lesions)
    for index, lesion in enumerate(BRIGHT_LESIONS):
        cluster_map = np.append(0, probability * (classes == index)).astype(np.float32)[labels]
        maps[lesion] = resize(cluster_map, *view.field.shape)
        score = float(np.interp(cluster_map.max(), (0, CLUSTER_THRESHOLD, 1), (0, 0.5, 1)))
        lesions[lesion] = Lesions(view.to_source(cluster_map >= CLUSTER_THRESHOLD)[None] >= 0.5, score)
    return by_network._replace(maps=maps, lesions=lesions)
