"""Masks as a DICOM Segmentation."""

import itertools

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid

from dicom_io import codes
from dicom_io.write.origin import NOTICE, Origin
from dicom_io.write.stand_in import SIDE_PX, cite_sources, stand_in
from pipelines.imaging.arrays import Mask
from pipelines.model.structures import Structure

SERIES_NUMBERS = {"lesions": 9001, "anatomy": 9003}


def lesion_segmentation(origin: Origin, masks: dict[Structure, Mask]) -> Dataset:
    return segmentation(origin, masks, "lesions")


def anatomy_segmentation(origin: Origin, masks: dict[Structure, Mask]) -> Dataset:
    return segmentation(origin, masks, "anatomy")


def segmentation(origin: Origin, masks: dict[Structure, Mask], role: str) -> Dataset:
    algorithm = hd.AlgorithmIdentificationSequence(
        origin.algorithm.name, codes.ARTIFICIAL_INTELLIGENCE, origin.algorithm.version
    )
    segments = [
        hd.seg.SegmentDescription(
            segment_number=number,
            segment_label=structure.label,
            segmented_property_category=codes.LESION if role == "lesions" else codes.ANATOMY,
            segmented_property_type=codes.code_of(structure),
            algorithm_type=hd.seg.SegmentAlgorithmTypeValues.AUTOMATIC,
            algorithm_identification=algorithm,
            tracking_uid=origin.uid("tracking", structure.key),
            tracking_id=structure.label,
            anatomic_regions=[codes.SITE],
            display_color=hd.color.CIELabColor.from_rgb(*structure.colour),
        )
        for number, structure in enumerate(masks, 1)
    ]
    # Orthanc cannot serve bit-packed frames that do not end on a byte, so those are written as 0 and 255.
    frames, rows, columns = origin.scan.shape
    packs = rows * columns % 8 == 0
    tokens = np.zeros((frames, SIDE_PX, SIDE_PX, len(masks)), np.uint8)
    tokens[:, 0, 0] = np.transpose([[plane.any() for plane in mask] for mask in masks.values()])
    result = hd.seg.Segmentation(
        source_images=[stand_in(origin)],
        pixel_array=tokens,
        segmentation_type="BINARY" if packs else "FRACTIONAL",
        fractional_type="OCCUPANCY",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        segment_descriptions=segments,
        content_label=role.upper(),
        content_description=NOTICE,
        **origin.series(role, SERIES_NUMBERS[role], role),
    )
    cited = cite_sources(result, origin)
    # highdicom names a lone segment in the shared groups, where few readers look for it.
    if lone := result.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None):
        for groups in result.PerFrameFunctionalGroupsSequence:
            groups.SegmentIdentificationSequence = lone.value
    fill(result, list(masks.values()), cited)
    return origin.finish(result)


def fill(segmentation: Dataset, masks: list[Mask], frames: list[int]) -> None:
    """Puts the masks in place of their tokens."""
    per_frame = segmentation.PerFrameFunctionalGroupsSequence
    numbers = (groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber for groups in per_frame)
    planes = [masks[number - 1][frame] for number, frame in zip(numbers, frames, strict=True)]
    segmentation.Rows, segmentation.Columns = planes[0].shape
    if segmentation.SegmentationType == "BINARY":
        packed = b"".join(np.packbits(plane, bitorder="little").tobytes() for plane in planes)
        segmentation.PixelData = packed + b"\0" * (len(packed) % 2)
    else:
        levels = np.stack(planes) * np.uint8(255)
        segmentation.compress(uid.RLELossless, levels if planes[1:] else levels[0], generate_instance_uid=False)
    pairs = itertools.combinations(map(np.packbits, masks), 2)
    segmentation.SegmentsOverlap = "YES" if any((one & other).any() for one, other in pairs) else "NO"
