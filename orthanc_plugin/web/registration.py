"""Compares two stored photographs, one comparison at a time, since each holds two whole images."""

import threading
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from pydicom import Dataset

from dicom_io.pixels import frames_of
from dicom_io.read import Unreadable, parse
from dicom_io.read_back import Report, masks_of
from orthanc_plugin.jobs.orthanc import Orthanc
from pipelines.followup.change import Mark, NotRegistered, Visit, compare
from pipelines.types import LESIONS, Array, Mask

ONE_AT_A_TIME = threading.Lock()
OUTSIDE_BRIGHTNESS = 0.3


class Stored(NamedTuple):
    study_id: str
    report_uid: str


class Comparison(NamedTuple):
    pictures: dict[str, bytes]  # "earlier" and "later", as JPEG
    shape: tuple[int, ...]
    shared_share: float
    marks: list[Mark]
    too_faint: int


def fetch(orthanc: Orthanc, study_id: str, uid: str) -> Dataset:
    if not (file := orthanc.file_in(study_id, uid)):
        raise Unreadable("An image or its result is no longer in Orthanc.")
    return parse(file)


def visit_of(orthanc: Orthanc, stored: Stored) -> Visit:
    report = Report(fetch(orthanc, *stored))
    pixels = frames_of(fetch(orthanc, stored.study_id, report.evidence(segmentations=False)[0]))[0]
    segmentations = (fetch(orthanc, stored.study_id, uid) for uid in report.evidence(segmentations=True))
    masks = {structure: mask[0] for own in segmentations for structure, mask in masks_of(own, 1).items()}
    lesions = {structure: masks.pop(structure) for structure in LESIONS if structure in masks}
    return Visit(pixels, lesions, masks)


def as_jpeg(rgb: Array, shared: Mask) -> bytes:
    dimmed = np.where(shared[..., None], rgb, rgb * OUTSIDE_BRIGHTNESS).astype(np.uint8)
    return cv2.imencode(".jpg", dimmed[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


@lru_cache(64)
def comparison(orthanc: Orthanc, earlier: Stored, later: Stored) -> Comparison | str:
    """Or why there is none. A report's UID changes with its pixels, so a cached answer stays true."""
    with ONE_AT_A_TIME:
        try:
            change = compare(visit_of(orthanc, earlier), visit_of(orthanc, later))
        except NotRegistered as reason:
            return str(reason)
    pictures = {"earlier": as_jpeg(change.earlier, change.shared), "later": as_jpeg(change.later, change.shared)}
    return Comparison(pictures, change.shared.shape, change.shared_share, change.marks, change.too_faint)
