"""The one function from datasets to results. The worker and `analyze` both call it."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence

from pydicom import Dataset

from dicom_io import seg, sr
from dicom_io.header import eye_of, sides_disagree, text
from dicom_io.origin import EYE_NAMES, Algorithm, History, Origin
from dicom_io.read import Unreadable, read_scan
from dicom_io.recognise import PRODUCT, lacks_b_scans, recognise
from dicom_io.wording import UNCERTAIN_FOVEA
from orthanc_plugin.config.methods import Methods
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.overlay import draw_overlay
from orthanc_plugin.results import VERSION, Analysis, Result, Status
from pipelines.measurements import measure_all
from pipelines.registry import METHODS
from pipelines.runner import Models, OutOfGpuMemory
from pipelines.types import Findings, Kind, Ungradable, Unsupported

log = logging.getLogger(__name__)


def load_models(settings: Methods) -> Models:
    """With the site's thresholds in place of the manifest's, so that each result records the ones in force."""
    models = Models(settings.models, settings.device)
    for kind, pipeline in settings.pipelines.items():
        adjustable = METHODS[kind][pipeline.method].adjustable(models)
        for key, value in sorted(pipeline.thresholds.items()):
            if key not in adjustable:
                raise CannotRun(f"{kind}.thresholds.{key}: no such key; expected one of {', '.join(adjustable)}")
            models.thresholds(adjustable[key])[key] = value
    return models


def analyze(
    datasets: Sequence[Dataset],
    models: Models,
    methods: Mapping[Kind, str],
    vouched: Kind | None = None,
    history: History | None = None,
) -> Analysis:
    """One photograph, one volume, or the single B-scans of a volume in order. Any input ends in an outcome."""
    result = Result(status=Status.ANALYZED, version=VERSION)

    def without_findings(status: Status, reason: str, **objects: Dataset) -> Analysis:
        empty = result.model_copy(update={"status": status, "reason": reason})
        return Analysis(empty, {f"{name}.dcm": dataset for name, dataset in objects.items()})

    try:
        identify(result, datasets)
        (kind,) = {recognise(dataset, vouched) for dataset in datasets}
        result.pipeline, result.method, result.provider = kind, methods[kind], models.provider
        method = METHODS[kind][methods[kind]]
        result.models = {name: models.manifest.models[name].sha256 for name in method.models}
        algorithm = algorithm_of(kind, methods[kind], models)
        origin = Origin(datasets, read_scan(kind, datasets), algorithm, history or History())
        try:
            analysis = with_findings(result.model_copy(), origin, method.analyze(origin.scan, models))
        except Ungradable as reason:
            result.quality = reason.quality
            analysis = without_findings(Status.UNGRADABLE, str(reason), sr=sr.ungradable_report(origin, str(reason)))
    except OutOfGpuMemory:
        log.warning("The GPU's memory ran out, so series %a is analysed on the CPU", result.series_uid)
        return analyze(datasets, models.on_cpu(), methods, vouched, history)
    except MemoryError:
        return without_findings(Status.FAILED, "The memory ran out. Try again, or give the server more.")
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


def algorithm_of(kind: Kind, method: str, models: Models) -> Algorithm:
    parameters = {"method": method, "provider": models.provider}
    for name in METHODS[kind][method].models:
        model = models.manifest.models[name]
        settings = [f"{key} {value:g}" for key, value in model.thresholds.items()]
        if model.scores:
            settings.append(f"score weights {hashlib.sha256(repr(model.scores).encode()).hexdigest()[:12]}")
        parameters[name] = ", ".join([f"SHA-256 {model.sha256}", *settings])
    return Algorithm(f"{PRODUCT} {kind}", VERSION, parameters)


def with_findings(result: Result, origin: Origin, findings: Findings) -> Analysis:
    measurements = measure_all(findings, origin.scan.geometry, origin.eye)
    result.lesions = {lesion.key: measurement for lesion, measurement in measurements.lesions.items()}
    result.nearest_exudate, result.retinopathy = measurements.nearest_exudate, measurements.retinopathy
    result.foci, result.macula = measurements.foci, measurements.macula
    result.pdr, result.wide_field = measurements.pdr, measurements.wide_field
    result.quality, result.landmarks = findings.quality, findings.landmarks
    result.not_assessed = [*findings.not_assessed, *measurements.not_measured]
    result.warnings = [*doubts_about_the_header(origin, findings), *findings.warnings]
    if result.macula and result.macula.fovea.uncertain:
        result.warnings.append(UNCERTAIN_FOVEA)
    masks = {lesion: found.mask for lesion, found in findings.lesions.items()}
    lesions = seg.lesion_segmentation(origin, masks) if masks else None  # an empty one would read as "none detected"
    objects = {
        **({"seg.dcm": lesions} if lesions else {}),
        "anatomy.dcm": seg.anatomy_segmentation(origin, findings.anatomy),
        "sr.dcm": sr.lesion_report(origin, lesions, measurements, result.quality, result.not_assessed, result.warnings),
    }
    return Analysis(result, objects, draw_overlay(origin.scan, findings, result))


def doubts_about_the_header(origin: Origin, findings: Findings) -> Iterator[str]:
    if lacks_b_scans(origin.sources):
        yield f"B-scans may be missing: the counts are of the {len(origin.sources)} that arrived."
    if origin.eye and sides_disagree(origin.sources[0]):
        yield f"The header names both eyes; the image's own laterality is the {EYE_NAMES[origin.eye]}. Check the eye."
    if origin.scan.geometry and findings.scale and findings.scale.source != "geometry":
        yield "The header's geometry does not fit the disc's size, as after a reduction, so areas are in pixels."
    apparent = findings.apparent_eye()
    if origin.eye and apparent not in (None, origin.eye):
        yield (
            f"The header says {EYE_NAMES[origin.eye]}, but the optic disc and the fovea lie as in a "
            f"{EYE_NAMES[apparent]}. Check the eye."
        )
