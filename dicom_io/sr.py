"""Measurements, or the reason that there are none, as a TID 1500 Structured Report."""

import math
from collections.abc import Sequence

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from dicom_io import codes
from dicom_io.origin import CITED, EYE_NAMES, NOTICE, Origin, derived_uid, patient_and_study
from dicom_io.recognise import PRODUCT
from pipelines.measurements import Distance, Measurement, Measurements, Retinopathy
from pipelines.types import HARD_EXUDATE, Quality

SERIES_NUMBER = 9002
Group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations | sr.MeasurementsAndQualitativeEvaluations


def in_words(label: str, count: int) -> str:
    return f"{label}: {count or 'none detected'}"


def retinopathy_in_words(retinopathy: Retinopathy) -> str:
    verdict = "at or above {:g}: review" if retinopathy.score >= retinopathy.threshold else "below {:g}"
    shown = math.floor(retinopathy.score * 100) / 100  # so that 0.498 does not read as the threshold
    return f"{shown:.2f}, {verdict.format(retinopathy.threshold)}. It assumes {retinopathy.assumes}."


def distance_in_words(distance: Distance) -> str:
    values = {"disc diameters": distance.disc_diameters, "mm": distance.mm}
    return ", ".join(f"{value:g} {unit}" for unit, value in values.items() if value is not None)


def lesion_report(
    origin: Origin,
    segmentation: Dataset,
    measurements: Measurements,
    quality: Quality | None,
    not_assessed: Sequence[str],
    warnings: Sequence[str],
) -> Dataset:
    """The lesions are in the order of the segments."""
    sources = [sr.SourceImageForSegmentation(s.SOPClassUID, s.SOPInstanceUID) for s in origin.sources]
    groups: list[Group] = [
        sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(origin.uid("tracking", lesion.key), lesion.label),
            referenced_segment=sr.ReferencedSegment(
                segmentation.SOPClassUID, segmentation.SOPInstanceUID, number, source_images=sources
            ),
            finding_type=codes.code_of(lesion),
            finding_sites=[site(origin)],
            measurements=numeric_items(measurement, measurements.nearest_exudate if lesion is HARD_EXUDATE else None),
        )
        for number, (lesion, measurement) in enumerate(measurements.lesions.items(), 1)
    ]
    summary = [in_words(lesion.label, measurement.count) for lesion, measurement in measurements.lesions.items()]
    limited = quality is not None and quality.grade == "limited"
    if limited:
        summary.insert(0, "Limited image quality: review")
    statements = [(codes.SUMMARY, ". ".join(summary) + "."), *((codes.WARNING, warning) for warning in warnings)]
    if measurements.nearest_exudate:
        statements.append((codes.TO_FOVEA, distance_in_words(measurements.nearest_exudate)))
    if retinopathy := measurements.retinopathy:
        statements.append((codes.RETINOPATHY, retinopathy_in_words(retinopathy)))
        groups.append(
            sr.MeasurementsAndQualitativeEvaluations(
                sr.TrackingIdentifier(origin.uid("tracking", "retinopathy"), "Diabetic retinopathy"),
                finding_sites=[site(origin)],
                measurements=[sr.Measurement(codes.RETINOPATHY, retinopathy.score, codes.OUT_OF_ONE)],
            )
        )
    if quality:
        groups.append(quality_group(origin, codes.LIMITED if limited else codes.GOOD))
    statements.append((codes.NOT_ASSESSED, ", ".join(not_assessed)))
    return report(origin, "report (limited)" if limited else "report", groups, statements, [segmentation])


def ungradable_report(origin: Origin, reason: str) -> Dataset:
    statements = [(codes.SUMMARY, f"Ungradable. {reason}"), (codes.NOT_ASSESSED, "every kind of lesion")]
    return report(origin, "report (ungradable)", [quality_group(origin, codes.UNUSABLE)], statements, [])


def quality_group(origin: Origin, grade: Code) -> Group:
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(origin.uid("tracking", "quality"), "Image quality"),
        finding_sites=[site(origin)],
        qualitative_evaluations=[sr.QualitativeEvaluation(codes.IMAGE_QUALITY, grade)],
    )


def site(origin: Origin) -> sr.FindingSite:
    return sr.FindingSite(codes.SITE, laterality=codes.SIDES[origin.eye] if origin.eye else None)


def numeric_items(measurement: Measurement, nearest: Distance | None) -> list[sr.Measurement]:
    quadrants = measurement.quadrants or {}
    values = [
        (codes.COUNT, measurement.count, codes.LESIONS),
        (codes.AREA, measurement.area_mm2, codes.SQUARE_MM),
        (codes.AREA, measurement.area_px, codes.PIXELS),
        (codes.SCORE, measurement.score, codes.OUT_OF_ONE),
        *((codes.IN_QUADRANT[quadrant], count, codes.LESIONS) for quadrant, count in quadrants.items()),
    ]
    if nearest:
        values += [
            (codes.TO_FOVEA, nearest.disc_diameters, codes.DISC_DIAMETERS),
            (codes.TO_FOVEA, nearest.mm, codes.MM),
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
