"""Measurements, or the reason that there are none, as a TID 1500 Structured Report."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from dicom_io import codes
from dicom_io.provenance import (
    FRAMES,
    NOT_STATED,
    PROVENANCE,
    acquired,
    device_of,
    digest_of_content,
    digest_of_masks,
    geometry_quantities,
    millimetres_from,
    scan_pattern,
)
from dicom_io.read.recognise import PRODUCT
from dicom_io.write.origin import CITED, EYE_NAMES, NOTICE, Origin, derived_uid, patient_and_study, writable
from pipelines.model.facts import Facts, Quantity, Statement, Subject
from pipelines.model.findings import Findings, Outlines
from pipelines.model.scan import Quality
from pipelines.model.triage import UNGRADABLE, Sign, decide

SERIES_NUMBER = 9002
Words = tuple[Code, str]
Group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations | sr.MeasurementsAndQualitativeEvaluations


def lesion_report(origin: Origin, findings: Findings, signs: Sequence[Sign], segmentations: list[Dataset]) -> Dataset:
    is_limited = findings.quality is not None and findings.quality.grade == "limited"
    summary = [*["Limited image quality: review"] * is_limited, *findings.summary()]
    statements = [
        (codes.SUMMARY, " ".join(f"{sentence}." for sentence in summary)),
        *((codes.WARNING, warning) for warning in findings.warnings),
        *((codes.as_code(statement.name), statement.words) for statement in findings.facts.statements),
        (codes.NOT_ASSESSED, ", ".join(findings.not_assessed)),
    ]
    groups = groups_of(origin, findings, segmentations)
    return report(origin, "limited" if is_limited else "", signs, groups, statements, segmentations)


def ungradable_report(origin: Origin, reason: str) -> Dataset:
    findings = Findings(quality=Quality("ungradable"))
    statements = [(codes.SUMMARY, f"Ungradable. {reason}"), (codes.NOT_ASSESSED, "every kind of lesion")]
    return report(origin, "ungradable", [UNGRADABLE], groups_of(origin, findings, []), statements, [])


def groups_of(origin: Origin, findings: Findings, segmentations: list[Dataset]) -> list[Group]:
    """There is a group for each subject. Those that cite a segment come first, and the provenance last."""
    by_subject: defaultdict[Subject, Facts] = defaultdict(Facts)
    for fact in findings.facts:
        if not isinstance(fact, Statement):
            by_subject[fact.subject].append(fact)
    subjects = sorted(by_subject, key=lambda subject: not subject.structure)
    groups = [group(origin, subject, by_subject[subject], segmentations) for subject in subjects]
    return [*groups, provenance_group(origin, findings.outlines)]


def measurement_of(quantity: Quantity) -> sr.Measurement:
    method = codes.as_code(quantity.method) if quantity.method else None
    return sr.Measurement(codes.as_code(quantity.name), quantity.value, codes.as_code(quantity.unit), method=method)


def group(origin: Origin, subject: Subject, facts: Facts, segmentations: list[Dataset]) -> Group:
    flags = [sr.QualitativeEvaluation(codes.as_code(flag.name), codes.as_code(flag.value)) for flag in facts.flags]
    content: dict[str, Any] = {
        "finding_sites": [site(origin)],
        "measurements": list(map(measurement_of, facts.quantities)) or None,
        "qualitative_evaluations": flags or None,
    }
    structure = subject.structure
    tracking = sr.TrackingIdentifier(origin.uid("tracking", structure.key if structure else subject.name), subject.name)
    if not structure:
        return sr.MeasurementsAndQualitativeEvaluations(tracking, **content)
    sources = [sr.SourceImageForSegmentation(source.SOPClassUID, source.SOPInstanceUID) for source in origin.sources]
    (cited,) = (
        sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, segment.SegmentNumber, source_images=sources)
        for seg in segmentations
        for segment in seg.SegmentSequence
        if segment.SegmentLabel == structure.label
    )
    return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking, referenced_segment=cited, finding_type=codes.code_of(structure), **content
    )


def provenance_group(origin: Origin, outlines: Outlines) -> Group:
    """Records the image's geometry and digests, so that the numbers can be recomputed from the SEG alone."""
    scan, source, scale = origin.scan, origin.sources[0], outlines.scale
    frames = Quantity(PROVENANCE, FRAMES[0], scan.shape[0], FRAMES[1])
    quantities = [frames, *geometry_quantities(scale.projection if scale else outlines.geometry)]
    made = group(origin, PROVENANCE, Facts(quantities if outlines.anatomy else ()), [])
    masks = {"LESIONS": [found.mask for found in outlines.lesions.values()], "ANATOMY": [*outlines.anatomy.values()]}
    statements = [
        (codes.CAMERA, writable(" ".join(device_of(source).split()), source) or NOT_STATED),
        (codes.ACQUIRED, (acquired(source) or NOT_STATED).replace("T", " ")),
        (codes.PATTERN, scan_pattern(scan)),
        (codes.MM_FROM, millimetres_from(outlines.geometry if outlines.anatomy else scan.geometry)),
        *([(codes.SCALE_FROM, scale.source)] if scale else []),
        (codes.PIXEL_DIGEST, origin.pixel_digest),
        *((codes.MASK_DIGESTS[role], digest_of_masks(of_role)) for role, of_role in masks.items() if of_role),
    ]
    made[0].ContentSequence.extend(text_items(statements))
    return made


def text_items(statements: Iterable[Words]) -> list[sr.TextContentItem]:
    return [sr.TextContentItem(name, words, "CONTAINS") for name, words in statements]


def triage_items(signs: Sequence[Sign]) -> list[sr.CodeContentItem]:
    triage, reasons = decide(signs), {sign.reason.words: codes.as_code(sign.reason) for sign in signs}
    return [
        sr.CodeContentItem(codes.TRIAGE, codes.LEVELS[triage.level], "CONTAINS"),
        *(sr.CodeContentItem(codes.TRIAGE_REASON, reasons[words], "CONTAINS") for words in triage.reasons),
    ]


def site(origin: Origin) -> sr.FindingSite:
    return sr.FindingSite(codes.SITE, laterality=codes.SIDES[origin.eye] if origin.eye else None)


def report(
    origin: Origin,
    standing: str,
    signs: Sequence[Sign],
    groups: Sequence[Group],
    statements: list[Words],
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
    summary.ContentSequence = sr.ContentSequence([eye, *triage_items(signs), *rest])
    root.ContentSequence = [summary, measurements, *context]  # TID 1500 leaves the order free.
    for container in (root, summary, measurements, *measurements.ContentSequence[: len(groups)]):
        container.ContinuityOfContent = "SEPARATE"  # CONTINUOUS hides the items' names.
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
