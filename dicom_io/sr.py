"""Measurements, or the reason that there are none, as a TID 1500 Structured Report."""

from collections.abc import Sequence

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from dicom_io import codes
from dicom_io.origin import CITED, EYE_NAMES, NOTICE, Origin, derived_uid, patient_and_study
from dicom_io.recognise import PRODUCT
from dicom_io.wording import Statement, by_b_scan, in_words, proliferative_in_words, statements_of
from pipelines.measurements import Measurements, WideField
from pipelines.measurements.volume import Macula
from pipelines.types import HARD_EXUDATE, Quality, Structure

SERIES_NUMBER = 9002
Group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations | sr.MeasurementsAndQualitativeEvaluations


def lesion_report(
    origin: Origin,
    segmentation: Dataset | None,
    measurements: Measurements,
    quality: Quality | None,
    not_assessed: Sequence[str],
    warnings: Sequence[str],
) -> Dataset:
    """The lesions are in the order of the segments. Where none was looked for, there is no segmentation."""
    sources = [sr.SourceImageForSegmentation(s.SOPClassUID, s.SOPInstanceUID) for s in origin.sources]
    groups: list[Group] = [
        sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(origin.uid("tracking", lesion.key), lesion.label),
            referenced_segment=sr.ReferencedSegment(
                segmentation.SOPClassUID, segmentation.SOPInstanceUID, number, source_images=sources
            ),
            finding_type=codes.code_of(lesion),
            finding_sites=[site(origin)],
            measurements=numeric_items(lesion, measurements),
        )
        for number, lesion in enumerate(measurements.lesions, 1)
        if segmentation
    ]
    summary = [in_words(lesion.label, measurement.count) for lesion, measurement in measurements.lesions.items()]
    if measurements.pdr:
        summary.insert(0, proliferative_in_words(measurements.pdr))
    if not measurements.lesions:
        summary.append("Lesions were not looked for")
    if measurements.macula and measurements.macula.fovea.uncertain:
        summary.append("Fovea uncertain: review")
    limited = quality is not None and quality.grade == "limited"
    if limited:
        summary.insert(0, "Limited image quality: review")
    statements = [(codes.SUMMARY, ". ".join(summary) + "."), *((codes.WARNING, warning) for warning in warnings)]
    foci, macula, retinopathy = measurements.foci, measurements.macula, measurements.retinopathy
    statements += statements_of(measurements.nearest_exudate, retinopathy, foci, macula, measurements.wide_field)
    if foci:
        statements.append((codes.BY_B_SCAN, by_b_scan(foci)))
    if macula:
        groups.append(macula_group(origin, macula))
    if retinopathy:
        groups.append(
            sr.MeasurementsAndQualitativeEvaluations(
                sr.TrackingIdentifier(origin.uid("tracking", "retinopathy"), "Diabetic retinopathy"),
                finding_sites=[site(origin)],
                measurements=[sr.Measurement(codes.RETINOPATHY, retinopathy.score, codes.OUT_OF_ONE)],
            )
        )
    if field := measurements.wide_field:
        groups.append(field_group(origin, field))
    if quality:
        groups.append(quality_group(origin, codes.LIMITED if limited else codes.GOOD))
    statements.append((codes.NOT_ASSESSED, ", ".join(not_assessed)))
    cited = [segmentation] if segmentation else []
    return report(origin, "report (limited)" if limited else "report", groups, statements, cited)


def ungradable_report(origin: Origin, reason: str) -> Dataset:
    statements = [(codes.SUMMARY, f"Ungradable. {reason}"), (codes.NOT_ASSESSED, "every kind of lesion")]
    return report(origin, "report (ungradable)", [quality_group(origin, codes.UNUSABLE)], statements, [])


def quality_group(origin: Origin, grade: Code) -> Group:
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(origin.uid("tracking", "quality"), "Image quality"),
        finding_sites=[site(origin)],
        qualitative_evaluations=[sr.QualitativeEvaluation(codes.IMAGE_QUALITY, grade)],
    )


def field_group(origin: Origin, field: WideField) -> Group:
    areas = ((field.gradable_area_mm2, codes.SQUARE_MM), (field.gradable_area_px, codes.PIXELS))
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(origin.uid("tracking", "field"), "Gradable retina"),
        finding_sites=[site(origin)],
        measurements=[sr.Measurement(codes.GRADABLE_AREA, area, unit) for area, unit in areas if area is not None],
    )


def macula_group(origin: Origin, macula: Macula) -> Group:
    thicknesses = (
        sr.Measurement(codes.SECTOR_THICKNESS[name], sector.thickness_um, codes.UM, method=codes.ILM_TO_BRUCH)
        for name, sector in macula.sectors.items()
    )
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(origin.uid("tracking", "macula"), "Macular thickness"),
        finding_sites=[site(origin)],
        measurements=[
            *thicknesses,
            sr.Measurement(codes.FOVEA_B_SCAN, macula.fovea.b_scan, codes.B_SCAN_NUMBER),
            sr.Measurement(codes.FOVEA_COLUMN, macula.fovea.column, codes.PIXELS),
        ],
        qualitative_evaluations=[
            sr.QualitativeEvaluation(codes.CERTAINTY, codes.UNCERTAIN if macula.fovea.uncertain else codes.CLEAR)
        ],
    )


def site(origin: Origin) -> sr.FindingSite:
    return sr.FindingSite(codes.SITE, laterality=codes.SIDES[origin.eye] if origin.eye else None)


def numeric_items(lesion: Structure, measurements: Measurements) -> list[sr.Measurement]:
    measurement = measurements.lesions[lesion]
    quadrants = measurement.quadrants or {}
    values = [
        (codes.COUNT, measurement.count, codes.LESIONS),
        (codes.AREA, measurement.area_mm2, codes.SQUARE_MM),
        (codes.AREA, measurement.area_px, codes.PIXELS),
        (codes.SCORE, measurement.score, codes.OUT_OF_ONE),
        *((codes.IN_QUADRANT[quadrant], count, codes.LESIONS) for quadrant, count in quadrants.items()),
    ]
    if zones := measurement.zones:
        values += [(code, zones[zone][quadrant], codes.LESIONS) for (zone, quadrant), code in codes.IN_ZONE.items()]
    if lesion is HARD_EXUDATE and (nearest := measurements.nearest_exudate):
        values += [
            (codes.TO_FOVEA, nearest.disc_diameters, codes.DISC_DIAMETERS),
            (codes.TO_FOVEA, nearest.mm, codes.MM),
        ]
    if foci := measurements.foci:
        values += [
            (codes.PER_B_SCAN, foci.per_b_scan, codes.LESIONS),
            (codes.IN_INNER_RETINA, foci.inner_retina, codes.LESIONS),
            (codes.IN_OUTER_RETINA, foci.outer_retina, codes.LESIONS),
        ]
    if macula := measurements.macula:
        values += [(codes.IN_SECTOR[name], sector.foci, codes.LESIONS) for name, sector in macula.sectors.items()]
    return [sr.Measurement(name, value, unit) for name, value, unit in values if value is not None]


def report(
    origin: Origin, description: str, groups: Sequence[Group], statements: list[Statement], cited: list[Dataset]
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
