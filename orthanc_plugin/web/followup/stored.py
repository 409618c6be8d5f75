"""What follow-up needs of the pixels in Orthanc. It does one thing at a time, since each holds whole images."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from pydicom import Dataset
from scipy import ndimage

from dicom_io.files import parse
from dicom_io.read.limits import Unreadable
from dicom_io.read.pixels import frames_of
from dicom_io.read.scan import read_scan
from dicom_io.read.scan_lines import scan_lines
from dicom_io.stored.read_back import Report, masks_of
from orthanc_plugin.audit.stated import findings_type
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger.shown.clinical import Image
from orthanc_plugin.web.followup.obstacles import NotCompared
from orthanc_plugin.web.site import Site
from pipelines.followup.change import Mark, NotRegistered, Visit, compare
from pipelines.followup.coverage import Coverage
from pipelines.followup.place import Place, place_without_fovea, sweep_mm
from pipelines.imaging.arrays import Array, Mask
from pipelines.inference.heap import share_memory
from pipelines.inference.models import Models
from pipelines.model.scan import Kind, Unsupported
from pipelines.model.structures import ANATOMY

ONE_AT_A_TIME = threading.Lock()
OUTSIDE_BRIGHTNESS = 0.3


class Stored(NamedTuple):
    study_id: str
    report_uid: str

    @classmethod
    def of(cls, image: Image) -> "Stored":
        return cls(image.job.study_id, str(image.job.report_uid))


class Comparison(NamedTuple):
    pictures: dict[str, bytes]  # "earlier" and "later", as JPEG
    shape: tuple[int, ...]
    shared_share: float
    coverages: tuple[Coverage, Coverage]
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
    classes = findings_type(report).classes
    masks = {name: mask[0] for seg in segmentations for name, mask in masks_of(seg, 1, (*classes, *ANATOMY)).items()}
    lesions = {lesion: masks.pop(lesion) for lesion in classes if lesion in masks}
    return Visit(pixels, lesions, masks)


def as_jpeg(rgb: Array, shared: Mask) -> bytes:
    # A burnt-out cup is left out of the comparison, but dimmed it would look like a lesion.
    dimmed = np.where(ndimage.binary_fill_holes(shared)[..., None], rgb, rgb * OUTSIDE_BRIGHTNESS).astype(np.uint8)
    return cv2.imencode(".jpg", dimmed[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


@lru_cache(64)
def comparison(orthanc: Orthanc, earlier: Stored, later: Stored) -> Comparison | str:
    """Registers two photographs, or says why not. A report's UID changes with its pixels, so the cache stays true."""
    with ONE_AT_A_TIME:
        try:
            change = compare(visit_of(orthanc, earlier), visit_of(orthanc, later))
        except NotRegistered as reason:
            return str(reason)
    pictures = {"earlier": as_jpeg(change.earlier, change.shared), "later": as_jpeg(change.later, change.shared)}
    return Comparison(
        pictures, change.shared.shape, change.shared_share, change.coverages, change.marks, change.too_faint
    )


@lru_cache(1)
def models_in(folder: Path) -> Models:
    """Loads the models on the CPU, since the GPU is left to the analyser."""
    share_memory()
    return Models(folder, "cpu")


def source_uids(orthanc: Orthanc, stored: Stored) -> list[str]:
    return Report(fetch(orthanc, *stored)).evidence(segmentations=False)


@lru_cache(4096)
def place_in_pixels(orthanc: Orthanc, models: Path, volume: Stored) -> Place:
    with ONE_AT_A_TIME:
        scan = read_scan(Kind.OCT, [fetch(orthanc, volume.study_id, uid) for uid in source_uids(orthanc, volume)])
        return place_without_fovea(scan, models_in(models))


@lru_cache(4096)
def sweep_in_header(orthanc: Orthanc, volume: Stored) -> float | None:
    """Of single B-scans, only the first and the last are fetched."""
    with ONE_AT_A_TIME:
        uids = source_uids(orthanc, volume)
        ends = dict.fromkeys((uids[0], uids[-1]))
        return sweep_mm(scan_lines([fetch(orthanc, volume.study_id, uid) for uid in ends]))


@contextmanager
def as_obstacle() -> Iterator[None]:
    try:
        yield
    except (Unreadable, Unsupported) as reason:
        raise NotCompared(str(reason)) from None


@as_obstacle()
def registered(site: Site, earlier: Image, later: Image) -> Comparison:
    found = comparison(site.orthanc, Stored.of(earlier), Stored.of(later))
    if isinstance(found, str):
        raise NotCompared(f"Registration failed. {found}")
    return found


@as_obstacle()
def place_of(site: Site, volume: Image) -> Place:
    """Finds from its pixels where a volume without a fovea lies. Neither the result nor the SEG tells that."""
    return place_in_pixels(site.orthanc, site.settings.models, Stored.of(volume))


@as_obstacle()
def sweep_of(site: Site, volume: Image) -> float | None:
    """A scan pattern states the width of the B-scans, but not how far apart they lie."""
    return sweep_in_header(site.orthanc, Stored.of(volume))
