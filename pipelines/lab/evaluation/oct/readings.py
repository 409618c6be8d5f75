"""What the methods make of one B-scan. A refused one scores as one with nothing in it."""

from typing import NamedTuple

import numpy as np

from pipelines.imaging.arrays import Mask
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import CIRRUS_SPACING, SPECTRALIS_SPACING, Sample
from pipelines.oct import quality, retina
from pipelines.oct.b_scan import BScan
from pipelines.oct.pipeline import DETECTORS


class ScoredBScan(NamedTuple):
    sample: Sample
    b_scan: BScan
    refused: bool
    foci: dict[str, Mask]  # by method

    @property
    def marks(self) -> Mask:
        return self.sample.read("label") > 0


def segmented(sample: Sample, models: Models) -> BScan:
    spacing = CIRRUS_SPACING if sample.folder.name == "unal_hrf" else SPECTRALIS_SPACING
    return retina.segment(sample.read(), spacing, models)


def read(sample: Sample, models: Models) -> ScoredBScan:
    b_scan = segmented(sample, models)
    refused = quality.fault_of(b_scan) is not None
    nothing = np.zeros_like(b_scan.band)
    foci = {
        name: nothing if refused else next(detector.find([b_scan], models)).mask for name, detector in DETECTORS.items()
    }
    return ScoredBScan(sample, b_scan, refused, foci)
