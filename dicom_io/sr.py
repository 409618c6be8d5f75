"""Measurements, or the reason that there are none, as a TID 1500 Structured Report."""

from collections.abc import Sequence

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from dicom_io import codes
from dicom_io.origin import CITED, EYE_NAMES, NOTICE, Origin, derived_uid, patient_and_study
from dicom_io.recognise import PRODUCT
from pipelines.measurements import Measurement
from pipelines.types import Structure

SERIES_NUMBER = 9002
Group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations | sr.MeasurementsAndQualitativeEvaluations


def in_words(label: str, count: int) -> str:
    return f"{label}: {count or 'none detected'}"


def lesion_report(
    origin: Origin,
    segmentation: Dataset,
    measurements: dict[Structure, Measurement],
    not_assessed: Sequence[str],
    warnings: Sequence[str],
) -> Dataset:
    """`measurements` are in the order of the segments."""
    sources = [sr.SourceImageForSegmentation(s.SOPClassUID, s.SOPInstanceUID) for s in origin.sources]
    groups = [
        sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(origin.uid("tracking", lesion.key), lesion.label),
            referenced_segment=sr.ReferencedSegment(
                segmentation.SOPClassUID, segmentation.SOPInstanceUID, number, source_images=sources
            ),
            finding_type=codes.code_of(lesion),
            finding_sites=[site(origin)],
            measurements=numeric_items(measurement),
        )
        for number, (lesion, measurement) in enumerate(measurements.items(), 1)
    ]
    statements = [
        (codes.SUMMARY, ". ".join(in_words(lesion.label, m.count) for lesion, m in measurements.items()) + "."),
        *((codes.WARNING, warning) for warning in warnings),
        (codes.NOT_ASSESSED, ", ".join(not_assessed)),
    ]
    return report(origin, "report", groups, statements, [segmentation])


def ungradable_report(origin: Origin, reason: str) -> Dataset:
    group = sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(origin.uid("tracking", "quality"), "Image quality"),
        finding_sites=[site(origin)],
        qualitative_evaluations=[sr.QualitativeEvaluation(codes.IMAGE_QUALITY, codes.UNUSABLE)],
    )
    statements = [(codes.SUMMARY, f"Ungradable. {reason}"), (codes.NOT_ASSESSED, "every kind of lesion")]
    return report(origin, "report (ungradable)", [group], statements, [])


def site(origin: Origin) -> sr.FindingSite:
    return sr.FindingSite(codes.SITE, laterality=codes.SIDES[origin.eye] if origin.eye else None)


def numeric_items(measurement: Measurement) -> list[sr.Measurement]:
    values = [
        (codes.COUNT, measurement.count, codes.LESIONS),
        (codes.AREA, measurement.area_mm2, codes.SQUARE_MM),
        (codes.AREA, measurement.area_px, codes.PIXELS),
    ]
    return [sr.Measurement(name, value, unit) for name, value, unit in values if value is not None]


def report(
    origin: Origin, description: str, groups: Sequence[Group], statements: list[tuple[Code, str]], cited: list[Dataset]
) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("observer"), name=PRODUCT)
    content = sr.MeasurementReport(
        sr.ObservationContext(
            observer_device_context=sr.ObserverContext(sr.CodedConcept.from_code(codes.DEVICE), device)
        ),
        codes.PROCEDURE,
        groups,
        title=codes.TITLE,
    )
    root, algorithm = content[0], origin.algorithm
    *context, measurements = root.ContentSequence
    parameters = [f"{name}: {value}" for name, value in algorithm.parameters.items()]
    measurements.ContentSequence = [
        *sr.AlgorithmIdentification(algorithm.name, algorithm.version, parameters),
        *measurements.ContentSequence,
    ]
    # OHIF's text view leaves out laterality modifiers, so the eye is also given in words.
    statements = [(codes.WHICH_EYE, EYE_NAMES[origin.eye].capitalize()), *statements, (codes.NOTICE, NOTICE)]
    summary = sr.ContainerContentItem(codes.EVALUATIONS, relationship_type="CONTAINS")
    summary.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(name, words, "CONTAINS") for name, words in statements]
    )
    root.ContentSequence = [*context, summary, measurements]
    for container in (root, summary, measurements, *(group[0] for group in groups)):
        container.ContinuityOfContent = "SEPARATE"  # CONTINUOUS hides the items' names

    document = sr.ComprehensiveSR(
        evidence=[*map(as_evidence, origin.sources), *cited],
        content=root,
        is_complete=True,
        **origin.series("report", SERIES_NUMBER, description),
    )
    return origin.finish(document)


def as_evidence(source: Dataset) -> Dataset:
    header = patient_and_study(source)
    for keyword in CITED:
        header.add(source[keyword])
    return header
