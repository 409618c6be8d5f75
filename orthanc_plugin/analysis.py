"""The one function from datasets to results. The worker and `analyze` both call it."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence

from pydicom import Dataset

from dicom_io import seg, sr
from dicom_io.encapsulated import encapsulate
from dicom_io.header import eye_of, sides_disagree, text
from dicom_io.look import LOOK_FILE, Look
from dicom_io.origin import EYE_NAMES, Algorithm, History, Origin
from dicom_io.provenance import acquired, device_of, scan_pattern
from dicom_io.read import Unreadable, read_scan
from dicom_io.recognise import PRODUCT, lacks_b_scans, recognise
from dicom_io.values import THICKENED_FROM
from dicom_io.wording import UNCERTAIN_FOVEA
from orthanc_plugin.config.methods import Methods
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.overlay import draw_overlay, draw_picture
from orthanc_plugin.pdf import Patient, Standing, one_page
from orthanc_plugin.results import VERSION, Analysis, Result, Status
from pipelines.inference.models import Models
from pipelines.inference.network import OutOfGpuMemory
from pipelines.measurements import Measurements, measure_all
from pipelines.measurements.triage import THICKENED_FROM_UM, decide
from pipelines.parallel import side_by_side
from pipelines.registry import METHODS
from pipelines.stages import BETWEEN, stage
from pipelines.types import Findings, Kind, Ungradable, Unsupported
from pipelines.uwf.unannounced import is_unannounced_wide_field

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
    extras: Collection[str] = (),
    thickened_from_um: float = THICKENED_FROM_UM,
) -> Analysis:
    """One photograph, one volume, or the single B-scans of a volume in order. Any input ends in an outcome.

    `extras` names the files that are wanted beside the SEGs and the SR.
    """
    result = Result(status=Status.ANALYZED, version=VERSION)

    def without_findings(status: Status, reason: str) -> Analysis:
        if status is Status.FAILED:
            log.debug("Analysis of %s failed", result.source_uids, exc_info=True)
        return Analysis(Result.model_validate(dict(result) | {"status": status, "reason": reason, "triage": None}))

    try:
        identify(result, datasets)
        (kind,) = {recognise(dataset, vouched) for dataset in datasets}
        algorithm = name_the_model(result, kind, methods[kind], models, thickened_from_um)
        scan = read_scan(kind, datasets)
        if kind is Kind.FUNDUS and is_unannounced_wide_field(scan, models):
            scan = read_scan(Kind.UWF, datasets)
            algorithm = name_the_model(result, scan.kind, methods[scan.kind], models, thickened_from_um)
        method, origin = METHODS[scan.kind][methods[scan.kind]], Origin(datasets, scan, algorithm, history or History())
        result.scan_pattern = scan_pattern(origin.scan)
        try:
            with stage(BETWEEN):
                findings, _ = side_by_side(lambda: method.analyze(origin.scan, models), lambda: origin.pixel_digest)
            analysis = with_findings(result.model_copy(), origin, findings, extras, thickened_from_um)
        except Ungradable as reason:
            result.quality = reason.quality
            analysis = without_findings(Status.UNGRADABLE, str(reason))
            analysis.objects["sr.dcm"] = sr.ungradable_report(origin, str(reason))
            analysis.pictures = pictures_of(analysis.result, origin, Findings({}, {}, ()), extras)
        analysis.result.series = {name: str(dataset.SeriesInstanceUID) for name, dataset in analysis.objects.items()}
        add_pdf(analysis, origin, extras)
        if LOOK_FILE in extras:
            look = Look.of(origin.scan, datasets, origin.pixel_digest)
            analysis.pictures[LOOK_FILE] = look.model_dump_json().encode()
        analysis.pictures = {name: content for name, content in analysis.pictures.items() if name in extras}
    except OutOfGpuMemory:
        log.warning("The GPU's memory ran out, so series %a is analysed on the CPU", result.series_uid)
        return analyze(datasets, models.on_cpu(), methods, vouched, history, extras, thickened_from_um)
    except MemoryError:
        return without_findings(Status.FAILED, "The memory ran out. Try again, or give the server more.")
    except Unsupported as reason:
        return without_findings(Status.SKIPPED, str(reason))
    except Unreadable as reason:
        log.debug("Reading %s failed", result.source_uids, exc_info=True)
        return without_findings(Status.FAILED, str(reason))
    except Exception as error:  # one strange image must not stop the rest
        return without_findings(Status.FAILED, f"The image could not be analysed. {type(error).__name__}: {error}")
    return analysis


def identify(result: Result, datasets: Sequence[Dataset]) -> None:
    result.study_uid = text(datasets[0], "StudyInstanceUID") or None
    result.series_uid = text(datasets[0], "SeriesInstanceUID") or None
    result.source_uids = [text(dataset, "SOPInstanceUID") for dataset in datasets]
    result.laterality = eye_of(datasets[0])
    result.device, result.acquired = device_of(datasets[0]) or None, acquired(datasets[0])


def name_the_model(result: Result, kind: Kind, method: str, models: Models, thickened_from_um: float) -> Algorithm:
    own = {name: models.manifest.models[name] for name in METHODS[kind][method].models}
    described = {}
    for name, model in own.items():
        settings = [f"{key} {value:g}" for key, value in model.thresholds.items()]
        if model.scores:
            settings.append(f"score weights {short_digest(model.scores, 12)}")
        if model.ranges and name in METHODS[kind][method].in_8_bits:
            settings.append(f"8 bits with ranges {short_digest(model.ranges, 12)}")
        described[name] = ", ".join([f"SHA-256 {model.sha256}", *settings])
    result.pipeline, result.method, result.provider = kind, method, models.provider
    result.models = {name: model.sha256 for name, model in own.items()}
    result.thresholds = {key: value for model in own.values() for key, value in model.thresholds.items()}
    result.model = f"{kind} {method} {short_digest(described, 8)}"
    result.repeatability = list(own.values())[-1].repeatability
    parameters = {"model": result.model, "method": method, "provider": models.provider} | described
    if kind is Kind.OCT:
        parameters[THICKENED_FROM] = f"{thickened_from_um:g}"
    return Algorithm(f"{PRODUCT} {kind}", VERSION, parameters)


def short_digest(value: object, length: int) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:length]


def with_findings(
    result: Result, origin: Origin, findings: Findings, extras: Collection[str], thickened_from_um: float
) -> Analysis:
    with stage("measuring"):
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
    result.triage = decide(result.signs(thickened_from_um))
    objects, pictures = side_by_side(
        lambda: objects_of(result, origin, findings, measurements),
        lambda: pictures_of(result, origin, findings, extras),
    )
    return Analysis(result, objects, pictures)


def objects_of(result: Result, origin: Origin, findings: Findings, measurements: Measurements) -> dict[str, Dataset]:
    masks = {lesion: found.mask for lesion, found in findings.lesions.items()}
    with stage("SEG"):
        lesions = seg.lesion_segmentation(origin, masks) if masks else None  # an empty one reads as "none detected"
        anatomy = seg.anatomy_segmentation(origin, findings.anatomy)
    assert result.triage
    with stage("SR"):
        report = sr.lesion_report(
            origin, findings, measurements, (lesions, anatomy), result.not_assessed, result.warnings, result.triage
        )
    return {**({"seg.dcm": lesions} if lesions else {}), "anatomy.dcm": anatomy, "sr.dcm": report}


@stage("picture")
def pictures_of(result: Result, origin: Origin, findings: Findings, extras: Collection[str]) -> dict[str, bytes]:
    made = {}
    if "overlay.png" in extras and result.status is Status.ANALYZED:
        made["overlay.png"] = draw_overlay(origin.scan, findings, result)
    if set(extras) - {"overlay.png"}:
        made["picture.jpg"] = draw_picture(origin.scan, findings, result)
    return made


def add_pdf(analysis: Analysis, origin: Origin, extras: Collection[str]) -> None:
    result, pictures = analysis.result, analysis.pictures
    if {"report.pdf", "pdf.dcm"} & set(extras):
        pictures["report.pdf"] = one_page(result, Patient.of(origin.sources[0]), pictures["picture.jpg"], Standing())
    if "pdf.dcm" in extras:
        analysis.objects["pdf.dcm"] = encapsulate(origin, pictures["report.pdf"], analysis.objects["sr.dcm"])
        result.series["pdf.dcm"] = str(analysis.objects["pdf.dcm"].SeriesInstanceUID)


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
