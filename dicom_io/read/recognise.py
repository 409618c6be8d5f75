"""Which pipeline an instance belongs to, from its header alone."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from pydicom import Dataset, uid
from pydicom.sr.codedict import codes as standard

from dicom_io import codes
from dicom_io.header import (
    codes_in,
    eye_of,
    frame_count,
    functional_group,
    item,
    items_in,
    number,
    numbers,
    sides_of_frames,
    text,
    words,
)
from dicom_io.read.layout import may_hold_colour
from dicom_io.read.takes import in_stack, separate_takes
from pipelines.imaging.geometry import CLARUS_DEG, FIELDS_DEG
from pipelines.model.scan import Kind, Unsupported

T = TypeVar("T")

PRODUCT = "orthanc-retina"
TOMOGRAPHY = uid.OphthalmicTomographyImageStorage
STEREOGRAPHIC = uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage
WIDE_FIELD = {STEREOGRAPHIC, uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage}
PHOTOGRAPHY = {uid.OphthalmicPhotography8BitImageStorage, uid.OphthalmicPhotography16BitImageStorage}
GENERAL = {
    uid.VLPhotographicImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
}
IMAGES = {TOMOGRAPHY, *WIDE_FIELD, *PHOTOGRAPHY, *GENERAL}
RESULTS = {
    uid.SegmentationStorage,
    uid.ComprehensiveSRStorage,
    uid.KeyObjectSelectionDocumentStorage,
    uid.EncapsulatedPDFStorage,
}

WIDE_FROM_DEG = 80
WIDE_FIELD_WORDS = {"OPTOS", "OPTOMAP", "OPTOMAPPLUS", "CLARUS", "UWF"}

OTHER_LIGHT = {
    "an angiogram": {"FA", "FAG", "FFA", "FLUORESCEIN", "ICG", "ICGA", "OCTA", "ANGIO", "ANGIOGRAPHY", "ANGIOGRAM"},
    "an autofluorescence image": {"AF", "FAF", "BAF", "IRAF", "FAFGREEN", "FAFBLUE", "AUTOFLUORESCENCE"},
    "an infrared image": {"IR", "NIR", "INFRARED"},
    "a red-free image": {"REDFREE", "RF"},
    "a false-colour image": {"MCOLOR", "MULTICOLOR"},
}
ONLY_COLOUR = "Only colour photographs are analysed."
MONOCHROME = f"This is a monochrome image: its pixels are grey, as in infrared, red-free or angiography. {ONLY_COLOUR}"
DYES = {"FLUORESCEIN", "INDOCYANINE", "ICG"}
ONE_COLOUR = {"RED", "GREEN", "BLUE"}
FRONT_OF_EYE_WORDS = {"CORNEA", "CORNEAL", "IRIS", "EYELID", "PACHYMETRY"}
FRONT_OF_EYE_WORDS |= {"ANTERIORSEGMENT", "ANTERIORCHAMBER", "EXTERNALEYE"}
REPORT_WORDS = {"REPORT", "PRINTOUT", "SCREENSHOT", "SCREENSAVE"}
MONTAGE_WORDS = {"MONTAGE", "MOSAIC", "PANORAMA", "PANORAMIC", "STITCHED", "COLLAGE"}
DESCRIPTIONS = ("SeriesDescription", "ProtocolName")
BACK_OF_EYE = {
    "Eye",
    "Both eyes",
    "Retina",
    "Fovea centralis",
    "Optic nerve head",
    "Choroid of eye",
    "Ophthalmic artery",
}
FRONT_OF_EYE = [code for code in standard.CID4209.concepts.values() if code.meaning not in BACK_OF_EYE]
OTHER_DEVICES = [
    code
    for code in standard.CID4202.concepts.values()
    if code not in (codes.FUNDUS_CAMERA, codes.SLO) and "Ophthalmoscope" not in code.meaning
]


def is_own_result(header: Dataset) -> bool:
    return text(header, "SOPClassUID") in RESULTS and text(header, "ManufacturerModelName") == PRODUCT


def is_single_b_scan(header: Dataset) -> bool:
    """This goes by the class and the number of frames alone, so that a brief header is enough."""
    return text(header, "SOPClassUID") == TOMOGRAPHY and frame_count(header) == 1


def is_photograph_as_tomography(header: Dataset) -> bool:
    """Converters give the photograph or the localizer of a scan the class of its B-scans."""
    if not is_single_b_scan(header):
        return False
    has_groups = any(items_in(header, f"{scope}FunctionalGroupsSequence") for scope in ("Shared", "PerFrame"))
    has_oblong_pixels = len(set(numbers(header, "PixelSpacing"))) > 1
    is_photography = text(header, "Modality") == "OP" and not (has_groups or has_oblong_pixels)
    return is_photography or bool(words(header, "ImageType") & {"LOCALIZER", *ONE_COLOUR})


def require_image_class(header: Dataset, vouched: Kind | None) -> str:
    sop_class = uid.UID(text(header, "SOPClassUID"))
    if not sop_class:
        raise Unsupported("The file states no SOP class. Export it from the device as standard ophthalmic DICOM.")
    if sop_class == uid.RawDataStorage:
        raise Unsupported("Raw Data is in the device's own form. Export OCT as Ophthalmic Tomography.")
    if sop_class not in IMAGES:
        raise Unsupported(f"{sop_class.name} is not a retinal photograph or an OCT scan.")
    if sop_class in GENERAL and not vouched and (modality := text(header, "Modality")) != "OP":
        raise Unsupported(
            f"{sop_class.name} is analysed only with modality OP, and this has {modality or 'none'}. "
            "A rule can vouch for the device."
        )
    return sop_class


def recognise(header: Dataset, vouched: Kind | None = None) -> Kind:
    """Raises `Unsupported`, with the reason, for anything that no model was trained for.

    A rule may have `vouched` for a kind. That settles what the SOP class leaves open, and waives no other check.
    """
    sop_class = require_image_class(header, vouched)
    require_retina(header)
    if sop_class in GENERAL and (found := words(header, *DESCRIPTIONS, "ImageType") & REPORT_WORDS):
        raise Unsupported(f"This is described as a report page ({min(found).lower()}). Export the image itself.")
    if sides_of_frames(header) >= {"R", "L"}:
        raise Unsupported("This instance holds frames of both eyes. Export each eye on its own.")
    is_tomography = sop_class == TOMOGRAPHY and not is_photograph_as_tomography(header)
    if is_tomography or (sop_class in GENERAL and vouched is Kind.OCT):
        if "FLOW" in words(header, "ImageType", "SeriesDescription") or "OCTA" in words(header, "ImageType"):
            raise Unsupported("This is OCT angiography. Only structural B-scans are analysed.")
        return Kind.OCT
    require_colour_photograph(header)
    if (kind := kind_of_photograph(header, sop_class, vouched)) is Kind.FUNDUS:
        require_one_field(header)
    return kind


def kind_of_photograph(header: Dataset, sop_class: str, vouched: Kind | None) -> Kind:
    if vouched in (Kind.FUNDUS, Kind.UWF) and sop_class not in WIDE_FIELD:
        return vouched
    degrees = field_of_view_deg(header)
    if sop_class in WIDE_FIELD or (degrees or 0) >= WIDE_FROM_DEG or number(header, "SamplesPerPixelUsed") == 2:
        return Kind.UWF
    if device_words(header) & WIDE_FIELD_WORDS:
        return Kind.UWF
    if degrees is None and codes.SLO in list(codes_in(header, "AcquisitionDeviceTypeCodeSequence")):
        raise Unsupported(
            "This SLO image states no field of view, so it may be narrow or wide. "
            "Export it with one, or name its pipeline in a rule."
        )
    return Kind.FUNDUS


def require_one_field(header: Dataset) -> None:
    # A series that is named for a montage also holds the original fields.
    keywords = () if "ORIGINAL" in words(header, "ImageType") else (*DESCRIPTIONS, "DerivationDescription")
    if found := words(header, "ImageType", *keywords) & MONTAGE_WORDS:
        raise Unsupported(
            f"This is a montage of several fields ({min(found)}), which has no one scale. Export each field on its own."
        )


def device_words(header: Dataset) -> set[str]:
    return words(header, "Manufacturer", "ManufacturerModelName", "ImageType")


def field_of_view_deg(header: Dataset) -> float | None:
    for keyword in ("OphthalmicFOV", "HorizontalFieldOfView"):
        if FIELDS_DEG[0] <= (degrees := number(header, keyword)) <= FIELDS_DEG[1]:
            return degrees
    return CLARUS_DEG if "CLARUS" in device_words(header) else None


def require_retina(header: Dataset) -> None:
    for holder in (header, functional_group(header, 0, "FrameAnatomySequence")):
        for region in codes_in(holder, "AnatomicRegionSequence"):
            if region in FRONT_OF_EYE or words(item(CodeMeaning=region.meaning), "CodeMeaning") & FRONT_OF_EYE_WORDS:
                raise Unsupported(f"This shows the anterior segment or orbit ({region.meaning}), not the retina.")
    for device in codes_in(header, "AcquisitionDeviceTypeCodeSequence"):
        if device in OTHER_DEVICES:
            raise Unsupported(f"The device ({device.meaning}) does not photograph the retina.")
    alone = {text(header, keyword).upper() for keyword in DESCRIPTIONS} & {"ANTERIOR", "EXTERNAL"}
    if found := alone | words(header, *DESCRIPTIONS, "ImageType", "BodyPartExamined") & FRONT_OF_EYE_WORDS:
        raise Unsupported(f"This is described as the anterior segment ({min(found).lower()}), not the retina.")


def require_colour_photograph(header: Dataset) -> None:
    stated = words(header, "ImageType")
    # A series may be named for a whole examination, so what the image says of itself comes first.
    described = set() if stated & {"COLOR", "RG", "RGB"} else words(header, "SeriesDescription")
    if is_photograph_as_tomography(header):  # Its converter names the light as the protocol.
        described |= words(header, "ProtocolName")
    for keyword in ("LightPathFilterTypeStackCodeSequence", "ImagePathFilterTypeStackCodeSequence"):
        for light_filter in items_in(header, keyword):
            described |= words(light_filter, "CodeMeaning")
    for name, signs in OTHER_LIGHT.items():
        if found := (stated | described) & signs:
            raise Unsupported(f"This is {name} ({min(found)}). {ONLY_COLOUR}")
    if items_in(header, "ContrastBolusAgentSequence") or words(header, "ContrastBolusAgent") & DYES:
        raise Unsupported(f"This is an angiogram: it names a contrast agent. {ONLY_COLOUR}")
    if len(found := stated & ONE_COLOUR) == 1:
        raise Unsupported(f"This is a monochrome image in {found.pop().lower()} light. {ONLY_COLOUR}")
    if text(header, "PhotometricInterpretation").startswith("MONOCHROME") and not may_hold_colour(header):
        raise Unsupported(MONOCHROME)
    if frame_count(header) > 1:
        raise Unsupported(f"This photograph has {frame_count(header)} frames. Export each as an image of its own.")


def volume_of(b_scan: Dataset) -> tuple[str, ...]:
    """Returns what the single B-scans of a volume share. Only `group`, which sees them all, tells takes apart."""
    shared = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "Rows", "Columns", "ImageType")
    return str(eye_of(b_scan)), *(text(b_scan, keyword) for keyword in shared)


def order_of(b_scan: Dataset) -> tuple[float, float, str]:
    return number(b_scan, "InstanceNumber"), in_stack((b_scan, 0)), text(b_scan, "SOPInstanceUID")


def group(instances: Iterable[tuple[T, Dataset]]) -> list[list[T]]:
    """Groups what is analysed together: each take of one eye's single B-scans, in order, and all else alone."""
    volumes: dict[object, list[tuple[T, Dataset]]] = {}
    for index, (instance, header) in enumerate(instances):
        is_b_scan = is_single_b_scan(header) and not is_photograph_as_tomography(header)
        volumes.setdefault(volume_of(header) if is_b_scan else index, []).append((instance, header))
    return [take for members in volumes.values() for take in takes_among(members)]


def takes_among(members: list[tuple[T, Dataset]]) -> list[list[T]]:
    if len(members) == 1:
        return [[members[0][0]]]
    # A file that was exported twice is no second take, so it stays beside its original.
    copies: dict[str, list[T]] = {}
    headers = []
    for instance, header in sorted(members, key=lambda member: order_of(member[1])):
        if (instance_uid := text(header, "SOPInstanceUID")) not in copies:
            headers.append(header)
        copies.setdefault(instance_uid, []).append(instance)
    in_order = list(copies.values())
    return [[instance for index in take for instance in in_order[index]] for take in separate_takes(headers)]


def lacks_b_scans(headers: Sequence[Dataset]) -> bool:
    """Tells whether single B-scans are fewer than their numbers, or the size of their acquisition, imply."""
    if not is_single_b_scan(headers[0]):
        return False
    numbered = [number(header, "InstanceNumber") for header in headers]
    return len(headers) < max(max(numbered) - min(numbered) + 1, number(headers[0], "ImagesInAcquisition"))
