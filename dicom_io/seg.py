"""Masks as a DICOM Segmentation."""

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid

from dicom_io import codes
from dicom_io.origin import NOTICE, Origin
from dicom_io.stand_in import cite_sources, stand_in
from pipelines.types import Mask, Structure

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
    _, rows, columns = origin.scan.shape
    packs = rows * columns % 8 == 0
    result = hd.seg.Segmentation(
        source_images=[stand_in(origin)],
        pixel_array=np.stack(list(masks.values()), axis=-1).view(np.uint8),
        segmentation_type="BINARY" if packs else "FRACTIONAL",
        fractional_type="OCCUPANCY",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian if packs else uid.RLELossless,
        segment_descriptions=segments,
        content_label=role.upper(),
        content_description=NOTICE,
        **origin.series(role, SERIES_NUMBERS[role], role),
    )
    cite_sources(result, origin)
    # highdicom names a lone segment in the shared groups, where few readers look for it.
    if lone := result.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None):
        for groups in result.PerFrameFunctionalGroupsSequence:
            groups.SegmentIdentificationSequence = lone.value
    return origin.finish(result)
