"""Measurements, or the reason that there are none, as a TID 1500 Structured Report."""

import datetime
from collections.abc import Iterable, Sequence

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from dicom_io import codes
from dicom_io.origin import CITED, EYE_NAMES, NOTICE, Origin, derived_uid, patient_and_study, writable
from dicom_io.provenance import (
    NOT_STATED,
    acquired,
    device_of,
    digest_of_content,
    digest_of_masks,
    millimetres_from,
    scan_pattern,
)
from dicom_io.recognise import PRODUCT
from dicom_io.values import (
    FIELD,
    LANDMARKS,
    MACULA,
    PROVENANCE,
    QUALITY,
    Value,
    field_values,
    geometry_values,
    landmark_values,
    lesion_values,
)
from dicom_io.wording import Statement, by_b_scan, in_words, lesions_in_words, proliferative_in_words, statements_of
from pipelines.measurements import Measurements
from pipelines.measurements.triage import Reason, Signs, Triage, decide
from pipelines.measurements.volume import Macula
from pipelines.types import RETINA, Findings, Structure

SERIES_NUMBER = 9002
Group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations | sr.MeasurementsAndQualitativeEvaluations


def lesion_report(
    origin: Origin,
    findings: Findings,
    measurements: Measurements,
    segmentations: tuple[Dataset | None, Dataset],
    not_assessed: Sequence[str],
    warnings: Sequence[str],
    triage: Triage,
) -> Dataset:
    """The segmentations are of the lesions, unless none was looked for, and of the anatomy."""
    (lesions, anatomy), quality = segmentations, findings.quality
    limited = quality is not None and quality.grade == "limited"
    groups: list[Group] = [
        segment_group(origin, lesion.label, lesions, lesion, lesion_values(lesion, measurements))
        for lesion in measurements.lesions
        if lesions
    ]
    if macula := measurements.macula:
        groups.append(macula_group(origin, anatomy, macula))
    if field := measurements.wide_field:
        groups.append(segment_group(origin, FIELD, anatomy, RETINA, field_values(field)))
    if retinopathy := measurements.retinopathy:
        groups.append(group(origin, "Diabetic retinopathy", [(codes.RETINOPATHY, retinopathy.score, codes.OUT_OF_ONE)]))
    if quality:
        groups.append(group(origin, QUALITY, grade=codes.LIMITED if limited else codes.GOOD))
    if values := landmark_values(findings.landmarks):
        groups.append(group(origin, LANDMARKS, values))
    statements = [
        (codes.SUMMARY, summary_of(measurements, limited)),
        *((codes.WARNING, warning) for warning in warnings),
        *((codes.code_of(lesion), lesions_in_words(own)) for lesion, own in measurements.lesions.items() if own.count),
        *statements_of(measurements.nearest_exudate, retinopathy, measurements.foci, macula, field),
        *([(codes.BY_B_SCAN, by_b_scan(measurements.foci))] if measurements.foci else []),
        (codes.NOT_ASSESSED, ", ".join(not_assessed)),
    ]
    groups.append(provenance_group(origin, findings))
    cited = [own for own in segmentations if own]
    return report(origin, "limited" if limited else "", triage, groups, statements, cited)


def ungradable_report(origin: Origin, reason: str) -> Dataset:
    statements = [(codes.SUMMARY, f"Ungradable. {reason}"), (codes.NOT_ASSESSED, "every kind of lesion")]
    groups = [group(origin, QUALITY, grade=codes.UNUSABLE), provenance_group(origin, Findings({}, {}, ()))]
    return report(origin, "ungradable", decide(Signs(Reason.UNGRADABLE)), groups, statements, [])


def summary_of(measurements: Measurements, limited: bool) -> str:
    parts = (
        limited and "Limited image quality: review",
        measurements.pdr and proliferative_in_words(measurements.pdr),
        *(in_words(lesion.label, measurement.count) for lesion, measurement in measurements.lesions.items()),
        not measurements.lesions and "Lesions were not looked for",
        measurements.macula and measurements.macula.fovea.uncertain and "Fovea uncertain: review",
    )
    return " ".join(f"{part}." for part in parts if part)


def numeric(values: Iterable[Value]) -> list[sr.Measurement]:
    return [sr.Measurement(name, value, unit) for name, value, unit in values if value is not None]


def group(origin: Origin, name: str, values: Iterable[Value] = (), grade: Code | None = None) -> Group:
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(origin.uid("tracking", name), name),
        finding_sites=[site(origin)],
        measurements=numeric(values) or None,
        qualitative_evaluations=[sr.QualitativeEvaluation(codes.IMAGE_QUALITY, grade)] if grade else None,
    )


def segment_group(
    origin: Origin, name: str, segmentation: Dataset, structure: Structure, values: Iterable[Value]
) -> Group:
    sources = [sr.SourceImageForSegmentation(own.SOPClassUID, own.SOPInstanceUID) for own in origin.sources]
    number = [segment.SegmentLabel for segment in segmentation.SegmentSequence].index(structure.label) + 1
    return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(origin.uid("tracking", structure.key), name),
        referenced_segment=sr.ReferencedSegment(
            segmentation.SOPClassUID, segmentation.SOPInstanceUID, number, source_images=sources
        ),
        finding_type=codes.code_of(structure),
        finding_sites=[site(origin)],
        measurements=numeric(values),
    )


def macula_group(origin: Origin, anatomy: Dataset, macula: Macula) -> Group:
    place = (
        (codes.FOVEA_B_SCAN, macula.fovea.b_scan, codes.B_SCAN_NUMBER),
        (codes.FOVEA_COLUMN, macula.fovea.column, codes.PIXELS),
    )
    made = segment_group(origin, MACULA, anatomy, RETINA, place)
    for name, sector in macula.sectors.items():
        made[0].ContentSequence.extend(
            sr.Measurement(codes.SECTOR_THICKNESS[name], sector.thickness_um, codes.UM, method=codes.ILM_TO_BRUCH)
        )
    certainty = codes.UNCERTAIN if macula.fovea.uncertain else codes.CLEAR
    made[0].ContentSequence.extend(sr.QualitativeEvaluation(codes.CERTAINTY, certainty))
    return made


def provenance_group(origin: Origin, findings: Findings) -> Group:
    """With this and the SEG, the numbers can be recomputed without the image."""
    scan, source, scale = origin.scan, origin.sources[0], findings.scale
    geometry = None if scale and scale.source != "geometry" else scan.geometry
    values = [
        (codes.FRAMES, scan.shape[0], codes.FRAME_COUNT),
        *geometry_values(scale.projection if scale else geometry),
    ]
    made = group(origin, PROVENANCE, values if findings.anatomy else ())
    masks = {"LESIONS": [own.mask for own in findings.lesions.values()], "ANATOMY": list(findings.anatomy.values())}
    statements = [
        (codes.CAMERA, writable(" ".join(device_of(source).split()), source) or NOT_STATED),
        (codes.ACQUIRED, (acquired(source) or NOT_STATED).replace("T", " ")),
        (codes.PATTERN, scan_pattern(scan)),
        (codes.MM_FROM, millimetres_from(geometry)),
        *([(codes.SCALE_FROM, scale.source)] if scale else []),
        (codes.PIXEL_DIGEST, origin.pixel_digest),
        *((codes.MASK_DIGESTS[role], digest_of_masks(own)) for role, own in masks.items() if own),
    ]
    made[0].ContentSequence.extend(text_items(statements))
    return made


def text_items(statements: Iterable[Statement]) -> list[sr.TextContentItem]:
    return [sr.TextContentItem(name, words, "CONTAINS") for name, words in statements]


def triage_items(triage: Triage) -> list[sr.CodeContentItem]:
    return [
        sr.CodeContentItem(codes.TRIAGE, codes.LEVELS[triage.level], "CONTAINS"),
        *(sr.CodeContentItem(codes.TRIAGE_REASON, codes.TRIAGE_REASONS[why], "CONTAINS") for why in triage.reasons),
    ]


def site(origin: Origin) -> sr.FindingSite:
    return sr.FindingSite(codes.SITE, laterality=codes.SIDES[origin.eye] if origin.eye else None)


def report(
    origin: Origin,
    standing: str,
    triage: Triage,
    groups: Sequence[Group],
    statements: list[Statement],
    cited: list[Dataset],
) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("observer"), name=PRODUCT)
    (root,) = sr.MeasurementReport(
        sr.ObservationContext(
            observer_device_context=sr.ObserverContext(sr.CodedConcept.from_code(codes.DEVICE), device)
        ),
        codes.PROCEDURE,
        groups,
        title=codes.TITLE,
    )
    algorithm = origin.algorithm
    *context, measurements = root.ContentSequence
    parameters = [f"{name}: {value}" for name, value in algorithm.parameters.items()]
    measurements.ContentSequence = [
        *measurements.ContentSequence,
        *sr.AlgorithmIdentification(algorithm.name, algorithm.version, parameters),
    ]
    # OHIF's text view leaves out laterality modifiers, so the eye is also given in words.
    eye, *rest = text_items(
        [(codes.WHICH_EYE, EYE_NAMES[origin.eye].capitalize()), *statements, (codes.NOTICE, NOTICE)]
    )
    summary = sr.ContainerContentItem(codes.EVALUATIONS, relationship_type="CONTAINS")
    summary.ContentSequence = sr.ContentSequence([eye, *triage_items(triage), *rest])
    root.ContentSequence = [summary, measurements, *context]  # TID 1500 leaves the order free
    for container in (root, summary, measurements, *measurements.ContentSequence[: len(groups)]):
        container.ContinuityOfContent = "SEPARATE"  # CONTINUOUS hides the items' names
    provenance = measurements.ContentSequence[len(groups) - 1].ContentSequence
    provenance.extend(text_items([(codes.CONTENT_DIGEST, digest_of_content(root.ContentSequence))]))

    # highdicom copies and searches the content that it is given, which takes longer than writing it.
    content, root.ContentSequence = root.ContentSequence, [summary]
    document = sr.ComprehensiveSR(
        evidence=[*map(as_evidence, origin.sources), *cited],
        content=root,
        is_complete=True,
        **origin.series("report", SERIES_NUMBER, "report", standing),
    )
    document.ContentSequence = content
    return origin.finish(now_with_offset(document))


def now_with_offset(document: Dataset) -> Dataset:
    """Timezone Offset From UTC would also shift the study's own time, which is copied; this attribute has its own."""
    document.ObservationDateTime = datetime.datetime.now().astimezone().strftime("%Y%m%d%H%M%S%z")
    return document


def as_evidence(source: Dataset) -> Dataset:
    header = patient_and_study(source)
    for keyword in CITED:
        header.add(source[keyword])
    return header
