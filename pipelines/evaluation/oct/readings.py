"""What the methods make of one B-scan. A refused one scores as one with nothing in it."""

from typing import NamedTuple

import numpy as np

from pipelines.evaluation.datasets import CIRRUS_SPACING, SPECTRALIS_SPACING, Sample
from pipelines.oct import quality, retina
from pipelines.oct.b_scan import BScan
from pipelines.oct.pipeline import DETECTORS
from pipelines.runner import Models
from pipelines.types import Mask


class Reading(NamedTuple):
    sample: Sample
    b_scan: BScan  # as the default method sees it
    refused: bool
    foci: dict[str, Mask]  # by method

    @property
    def marks(self) -> Mask:
        return self.sample.read("label") > 0


def segmented(sample: Sample, models: Models, cropped: bool = False) -> BScan:
    spacing = CIRRUS_SPACING if sample.folder.name == "unal_hrf" else SPECTRALIS_SPACING
    return retina.segment(sample.read(), spacing, models, cropped)


def read(sample: Sample, models: Models) -> Reading:
    b_scans, foci = {cropped: segmented(sample, models, cropped) for cropped in (False, True)}, {}
    for name, detector in DETECTORS.items():
        b_scan = b_scans[detector.cropped]
        foci[name] = np.zeros_like(b_scan.band) if quality.fault_of(b_scan) else detector.find(b_scan, models).mask
    b_scan = b_scans[DETECTORS["network"].cropped]
    return Reading(sample, b_scan, quality.fault_of(b_scan) is not None, foci)
