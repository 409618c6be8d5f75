"""The one function from datasets to results. The worker and `analyze` both call it."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence

from pydicom import Dataset

from dicom_io.header import eye_of, sides_disagree, text
from dicom_io.provenance import acquired, device_of, scan_pattern
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import PRODUCT, lacks_b_scans, recognise
from dicom_io.read.scan import read_scan
from dicom_io.stored.look import LOOK_FILE, Look
from dicom_io.write import seg, sr
from dicom_io.write.encapsulated import encapsulate
from dicom_io.write.origin import EYE_NAMES, Algorithm, History, Origin
from orthanc_plugin.config.methods import Methods
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.report.overlay import draw_overlay, draw_picture
from orthanc_plugin.report.pdf import Patient, Standing, one_page
from orthanc_plugin.report.results import VERSION, Analysis, Result, Status
from pipelines.imaging.parallel import side_by_side
from pipelines.imaging.stages import BETWEEN, stage
from pipelines.inference.devices import CPU, GpuError
from pipelines.inference.models import Models
from pipelines.model.findings import Findings, Limits, Outlines
from pipelines.model.scan import Kind, Ungradable, Unsupported
from pipelines.model.triage import Sign, decide
from pipelines.registry import METHODS, pipeline_of

log = logging.getLogger(__name__)


def load_models(settings: Methods) -> Models:
    """Loads the models with the site's thresholds in place of the manifest's, so results record those in force."""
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
    limits: Limits | None = None,
) -> Analysis:
    """Analyses one photograph, one volume, or the single B-scans of a volume in order. Any input ends in an outcome.

    `extras` names the files that are wanted beside the SEGs and the SR.
    """
    result, limits = Result(status=Status.ANALYZED, version=VERSION), limits or {}

    def without_findings(status: Status, reason: str) -> Analysis:
        if status is Status.FAILED:
            log.debug("Analysis of %s failed", result.source_uids, exc_info=True)
        return Analysis(Result.model_validate(dict(result) | {"status": status, "reason": reason, "triage": None}))

    try:
        identify(result, datasets)
        (kind,) = {recognise(dataset, vouched) for dataset in datasets}
        algorithm = name_the_model(result, kind, methods[kind], models, limits)
        scan = read_scan(kind, datasets)
        claimants = (other for other in methods if pipeline_of(other, methods[other]).claims(scan, models))
        if claimed := next(claimants, None):
            scan = read_scan(claimed, datasets)
            algorithm = name_the_model(result, claimed, methods[claimed], models, limits)
        method, origin = METHODS[scan.kind][methods[scan.kind]], Origin(datasets, scan, algorithm, history or History())
        result.scan_pattern = scan_pattern(origin.scan)
        try:
            with stage(BETWEEN):
                findings, _ = side_by_side(lambda: method.analyze(origin.scan, models), lambda: origin.pixel_digest)
            analysis = with_findings(result.model_copy(), origin, findings, extras, limits)
        except Ungradable as reason:
            result.findings = Findings(quality=reason.quality)
            analysis = without_findings(Status.UNGRADABLE, str(reason))
            analysis.objects["sr.dcm"] = sr.ungradable_report(origin, str(reason))
            analysis.pictures = pictures_of(analysis.result, origin, extras)
        analysis.result.series = {name: str(dataset.SeriesInstanceUID) for name, dataset in analysis.objects.items()}
        add_pdf(analysis, origin, extras)
        if LOOK_FILE in extras:
            look = Look.of(origin.scan, datasets, origin.pixel_digest)
            analysis.pictures[LOOK_FILE] = look.model_dump_json().encode()
        analysis.pictures = {name: content for name, content in analysis.pictures.items() if name in extras}
    except GpuError as error:
        log.warning("The GPU failed, so series %a is analysed on the CPU. %s", result.series_uid, error)
        return analyze(datasets, models.on(CPU), methods, vouched, history, extras, limits)
    except MemoryError:
        return without_findings(Status.FAILED, "The memory ran out. Try again, or give the server more.")
    except Unsupported as reason:
        return without_findings(Status.SKIPPED, str(reason))
    except Unreadable as reason:
        return without_findings(Status.FAILED, str(reason))
    except Exception as error:  # One strange image must not stop the rest.
        return without_findings(Status.FAILED, f"The image could not be analysed. {type(error).__name__}: {error}")
    return analysis


def identify(result: Result, datasets: Sequence[Dataset]) -> None:
    result.study_uid = text(datasets[0], "StudyInstanceUID") or None
    result.series_uid = text(datasets[0], "SeriesInstanceUID") or None
    result.source_uids = [text(dataset, "SOPInstanceUID") for dataset in datasets]
    result.laterality = eye_of(datasets[0])
    result.device, result.acquired = device_of(datasets[0]) or None, acquired(datasets[0])


def name_the_model(result: Result, kind: Kind, method: str, models: Models, limits: Limits) -> Algorithm:
    used = {name: models.manifest.models[name] for name in METHODS[kind][method].models}
    described = {}
    for name, model in used.items():
        settings = [f"{key} {value:g}" for key, value in model.thresholds.items()]
        if model.scores:
            settings.append(f"score weights {short_digest(model.scores, 12)}")
        if model.ranges and name in METHODS[kind][method].in_8_bits:
            settings.append(f"8 bits with ranges {short_digest(model.ranges, 12)}")
        described[name] = ", ".join([f"SHA-256 {model.sha256}", *settings])
    result.pipeline, result.method, result.provider = kind, method, models.provider
    result.models = {name: model.sha256 for name, model in used.items()}
    result.thresholds = {key: value for model in used.values() for key, value in model.thresholds.items()}
    result.model = f"{kind} {method} {short_digest(described, 8)}"
    result.repeatability = list(used.values())[-1].repeatability if used else {}
    parameters = {"model": result.model, "method": method, "provider": models.provider} | described
    for name, default in pipeline_of(kind, method).findings.default_limits.items():
        parameters[name] = f"{limits.get(name, default):g}"
    return Algorithm(f"{PRODUCT} {kind}", VERSION, parameters)


def short_digest(value: object, length: int) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:length]


def with_findings(
    result: Result, origin: Origin, findings: Findings, extras: Collection[str], limits: Limits
) -> Analysis:
    findings.warnings[:0] = doubts_about_the_header(origin, findings.outlines)
    result.findings = findings
    result.triage = decide(signs := result.signs(limits))
    objects, pictures = side_by_side(
        lambda: objects_of(origin, findings, signs), lambda: pictures_of(result, origin, extras)
    )
    findings.outlines = Outlines()  # The masks are large, and a result may be kept for long.
    return Analysis(result, objects, pictures)


def objects_of(origin: Origin, findings: Findings, signs: Sequence[Sign]) -> dict[str, Dataset]:
    masks = {lesion: found.mask for lesion, found in findings.outlines.lesions.items()}
    with stage("SEG"):
        # An empty SEG would read as "none detected", where no lesion was looked for.
        objects = {"seg.dcm": seg.lesion_segmentation(origin, masks)} if masks else {}
        objects["anatomy.dcm"] = seg.anatomy_segmentation(origin, findings.outlines.anatomy)
    with stage("SR"):
        return objects | {"sr.dcm": sr.lesion_report(origin, findings, signs, list(objects.values()))}


@stage("picture")
def pictures_of(result: Result, origin: Origin, extras: Collection[str]) -> dict[str, bytes]:
    made = {}
    if "overlay.png" in extras and result.status is Status.ANALYZED:
        made["overlay.png"] = draw_overlay(origin.scan, result)
    if set(extras) - {"overlay.png"}:
        made["picture.jpg"] = draw_picture(origin.scan, result)
    return made


def add_pdf(analysis: Analysis, origin: Origin, extras: Collection[str]) -> None:
    result, pictures = analysis.result, analysis.pictures
    if {"report.pdf", "pdf.dcm"} & set(extras):
        pictures["report.pdf"] = one_page(result, Patient.of(origin.sources[0]), pictures["picture.jpg"], Standing())
    if "pdf.dcm" in extras:
        analysis.objects["pdf.dcm"] = encapsulate(origin, pictures["report.pdf"], analysis.objects["sr.dcm"])
        result.series["pdf.dcm"] = str(analysis.objects["pdf.dcm"].SeriesInstanceUID)


def doubts_about_the_header(origin: Origin, outlines: Outlines) -> Iterator[str]:
    if lacks_b_scans(origin.sources):
        yield f"B-scans may be missing: the counts are of the {len(origin.sources)} that arrived."
    if origin.eye and sides_disagree(origin.sources[0]):
        yield f"The header names both eyes; the image's own laterality is the {EYE_NAMES[origin.eye]}. Check the eye."
    apparent = outlines.apparent_eye
    if origin.eye and apparent not in (None, origin.eye):
        yield (
            f"The header says {EYE_NAMES[origin.eye]}, but the optic disc and the fovea lie as in a "
            f"{EYE_NAMES[apparent]}. Check the eye."
        )
