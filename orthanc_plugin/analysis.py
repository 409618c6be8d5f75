"""The one function from datasets to results. The worker and `analyze` both call it."""

import logging
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from pydicom import Dataset

from dicom_io import seg, sr
from dicom_io.header import eye_of, sides_disagree, text
from dicom_io.origin import EYE_NAMES, Algorithm, Origin
from dicom_io.read import Unreadable, read_scan
from dicom_io.recognise import PRODUCT, lacks_b_scans, recognise
from orthanc_plugin.overlay import draw_overlay
from orthanc_plugin.results import Analysis, Result, Status
from pipelines.measurements import measure
from pipelines.registry import PIPELINES
from pipelines.runner import Models
from pipelines.types import Findings, Kind, Ungradable, Unsupported

log = logging.getLogger(__name__)

VERSION = version(PRODUCT)


def analyze(datasets: Sequence[Dataset], models: Models) -> Analysis:
    """One photograph, one volume, or the single B-scans of a volume in order. Any input ends in an outcome."""
    result = Result(status=Status.ANALYZED, version=VERSION)

    def without_findings(status: Status, reason: str, **objects: Dataset) -> Analysis:
        empty = result.model_copy(update={"status": status, "reason": reason, "lesions": {}})
        return Analysis(empty, {f"{name}.dcm": dataset for name, dataset in objects.items()})

    try:
        identify(result, datasets)
        (kind,) = {recognise(dataset) for dataset in datasets}
        result.pipeline, result.provider = kind, models.provider
        result.models = {name: models.manifest.models[name].sha256 for name in PIPELINES[kind].MODELS}
        origin = Origin(datasets, read_scan(kind, datasets), algorithm_of(kind, models))
        try:
            analysis = with_findings(result, origin, PIPELINES[kind].analyze(origin.scan, models))
        except Ungradable as reason:
            analysis = without_findings(Status.UNGRADABLE, str(reason), sr=sr.ungradable_report(origin, str(reason)))
    except Unsupported as reason:
        return without_findings(Status.SKIPPED, str(reason))
    except Unreadable as reason:
        return without_findings(Status.FAILED, str(reason))
    except Exception as error:  # one strange image must not stop the rest
        log.debug("Analysis of %s failed", result.source_uids, exc_info=True)
        return without_findings(Status.FAILED, f"The image could not be analysed. {type(error).__name__}: {error}")
    analysis.result.series = {name: str(dataset.SeriesInstanceUID) for name, dataset in analysis.objects.items()}
    return analysis


def identify(result: Result, datasets: Sequence[Dataset]) -> None:
    result.study_uid = text(datasets[0], "StudyInstanceUID") or None
    result.series_uid = text(datasets[0], "SeriesInstanceUID") or None
    result.source_uids = [text(dataset, "SOPInstanceUID") for dataset in datasets]
    result.laterality = eye_of(datasets[0])


def algorithm_of(kind: Kind, models: Models) -> Algorithm:
    parameters = {"provider": models.provider}
    for name in PIPELINES[kind].MODELS:
        thresholds = (f"{key} {value:g}" for key, value in models.thresholds(name).items())
        parameters[name] = ", ".join([f"SHA-256 {models.manifest.models[name].sha256}", *thresholds])
    return Algorithm(f"{PRODUCT} {kind}", VERSION, parameters)


def with_findings(result: Result, origin: Origin, findings: Findings) -> Analysis:
    measurements = {lesion: measure(found, origin.scan.geometry) for lesion, found in findings.lesions.items()}
    result.lesions = {lesion.key: measurement for lesion, measurement in measurements.items()}
    result.not_assessed = list(findings.not_assessed)
    result.warnings = [*doubts_about_the_header(origin, findings), *findings.warnings]
    lesions = seg.lesion_segmentation(origin, {lesion: found.mask for lesion, found in findings.lesions.items()})
    objects = {
        "seg.dcm": lesions,
        "anatomy.dcm": seg.anatomy_segmentation(origin, findings.anatomy),
        "sr.dcm": sr.lesion_report(origin, lesions, measurements, result.not_assessed, result.warnings),
    }
    return Analysis(result, objects, draw_overlay(origin.scan, findings, result))


def doubts_about_the_header(origin: Origin, findings: Findings) -> Iterator[str]:
    if lacks_b_scans(origin.sources):
        yield f"B-scans may be missing: the counts are of the {len(origin.sources)} that arrived."
    if origin.eye and sides_disagree(origin.sources[0]):
        yield f"The header names both eyes; the image's own laterality is the {EYE_NAMES[origin.eye]}. Check the eye."
    if origin.eye and findings.apparent_eye not in (None, origin.eye):
        yield (
            f"The header says {EYE_NAMES[origin.eye]}, but the optic disc lies as in a macula-centred photograph "
            f"of a {EYE_NAMES[findings.apparent_eye]}. Check the eye."
        )
