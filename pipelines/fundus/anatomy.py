"""Vessels and the optic disc, and what they say of the photograph."""

from typing import NamedTuple

import numpy as np

from pipelines.fundus.view import View
from pipelines.regions import grow, label, largest_filled
from pipelines.resampling import rescale, resize
from pipelines.runner import Models
from pipelines.types import OPTIC_DISC, RETAKE, VESSELS, Array, Eye, Mask, Structure, Ungradable

MODEL = "fundus_anatomy"
SCALE = 0.5  # of the view
SMALLEST_DISC_PX = 6000  # in the view; an average disc has 25,000
LEAST_DISC_VESSEL_SHARE = 0.05
NEAR_PX = 110  # about 1.2 mm
SMALLEST_VESSEL_PX = 400  # in the view; noise gives specks, and a retina gives branches


class Anatomy(NamedTuple):
    """Masks of the view."""

    vessels: Mask
    disc: Mask
    readable: float  # the share of the aperture that is lit and near a vessel

    def in_source(self, view: View) -> dict[Structure, Mask]:
        return {VESSELS: view.to_source(self.vessels)[None] >= 0.5, OPTIC_DISC: view.to_source(self.disc)[None] >= 0.5}


def reduced(image: Array) -> Array:
    return rescale(image.astype(np.float32, copy=False), SCALE)


def find_anatomy(view: View, models: Models) -> Anatomy:
    maps = models[MODEL].tiled(reduced(view.contrast), reduced(view.field) > 0.5)
    vessels, disc = (resize(maps[..., index], *view.field.shape) > 0.5 for index in range(2))
    _, labels = label(vessels)
    vessels &= (np.bincount(labels.ravel()) >= SMALLEST_VESSEL_PX)[labels]
    return Anatomy(vessels, true_disc(disc, vessels), view.lit * float(grow(vessels, NEAR_PX)[view.field].mean()))


def true_disc(candidates: Mask, vessels: Mask) -> Mask:
    """The candidate with most vessels in it. A plaque of exudate can look like a disc, and must not be erased."""
    count, labels = label(candidates)
    areas, veined = (np.bincount(labels[mask], minlength=count + 1) for mask in (candidates, candidates & vessels))
    veined[(areas < SMALLEST_DISC_PX) | (veined < LEAST_DISC_VESSEL_SHARE * areas)] = 0
    return largest_filled((labels == veined.argmax()) & candidates)


def require_vessels(view: View, anatomy: Anatomy, least_share: float, least_readable: float) -> None:
    """Where vessels cannot be seen, neither could lesions."""
    if anatomy.vessels.sum() < least_share * view.field.sum() or anatomy.readable < least_readable:
        raise Ungradable(f"No readable retina: too few vessels show. Check focus, exposure and pupil. {RETAKE}")


def doubts(anatomy: Anatomy, usual_readable: float) -> tuple[str, ...]:
    if anatomy.readable >= usual_readable:
        return ()
    return (f"Vessels show in only {anatomy.readable:.0%} of the field; lesions elsewhere may be missed. Review it.",)


def apparent_eye(anatomy: Anatomy) -> Eye | None:
    """The disc is nasal, so with the macula in the middle it is on the right in a right eye."""
    if not anatomy.disc.any():
        return None
    across = np.nonzero(anatomy.disc)[1].mean() / anatomy.disc.shape[1]
    return Eye.RIGHT if across > 0.7 else Eye.LEFT if across < 0.3 else None
