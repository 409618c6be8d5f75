"""One in-memory volume that stands in for the sources while highdicom builds a SEG.

highdicom and OHIF both need a position and an orientation for every frame, which ophthalmic images seldom have.
Where they are invented, they are nominal: nothing is measured from them.
"""

import numpy as np
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

from dicom_io.header import frame_count, functional_group, item, number, numbers, text, uid_in
from dicom_io.read.geometry import stated_orientation, stated_position, stated_spacing
from dicom_io.read.recognise import TOMOGRAPHY
from dicom_io.write.origin import Origin, patient_and_study
from pipelines.imaging.arrays import Array

# OHIF assumes this of an image that states no orientation, and of every single-frame instance.
UPRIGHT = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0]
SIDE_PX = 8  # highdicom is slow on whole masks, so it lays the frames out on tokens, and `seg` fills them.


def decimals(values: Array | list[float]) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]


def orientation_of(source: Dataset) -> list[float]:
    # OHIF ignores the functional groups of a single frame, and would mirror a SEG that followed them.
    cosines = stated_orientation(source, 0) if frame_count(source) > 1 else numbers(source, "ImageOrientationPatient")
    if len(cosines) != 6:
        return UPRIGHT
    axes = np.reshape(cosines, (2, 3))
    return cosines if np.allclose(axes @ axes.T, np.eye(2), atol=1e-3) else UPRIGHT


def raster_positions(source: Dataset) -> list[list[float]] | None:
    """Returns the real positions, but only of a multi-frame volume of distinct, parallel, equally sampled B-scans."""
    frames, cosines, spacing = range(frame_count(source)), orientation_of(source), stated_spacing(source, 0)
    positions = [stated_position(source, frame) for frame in frames]
    alike = all(
        stated_orientation(source, frame) == cosines and stated_spacing(source, frame) == spacing for frame in frames
    )
    if len(frames) == 1 or not alike or any(len(position) != 3 for position in positions):
        return None
    distances = np.sort(np.array(positions) @ np.cross(cosines[:3], cosines[3:]))
    return positions if np.diff(distances).min() > 1e-3 else None


def stand_in(origin: Origin) -> Dataset:
    source = origin.sources[0]
    frames = origin.scan.shape[0]
    cosines = orientation_of(source)
    thickness = number(functional_group(source, 0, "PixelMeasuresSequence"), "SliceThickness")
    thickness = thickness if 0.001 < thickness < 100 else 1.0
    real = raster_positions(source)
    positions = real or [list(index * thickness * np.cross(cosines[:3], cosines[3:])) for index in range(frames)]
    # Invented positions in the source's frame of reference would contradict its real ones.
    source_space = uid_in(source, "FrameOfReferenceUID") if real or not stated_position(source, 0) else ""

    volume = patient_and_study(source)
    volume.update(
        item(
            SOPClassUID=TOMOGRAPHY,
            SOPInstanceUID=source.SOPInstanceUID,
            SeriesInstanceUID=source.SeriesInstanceUID,
            FrameOfReferenceUID=source_space or origin.uid("frame of reference"),
            PositionReferenceIndicator="",
            NumberOfFrames=frames,
            Rows=SIDE_PX,
            Columns=SIDE_PX,
        )
    )
    if any(text(dataset, "LossyImageCompression") == "01" for dataset in origin.sources):
        volume.LossyImageCompression = "01"
    spacing = decimals(list(stated_spacing(source, 0) or (1, 1)))
    measures = item(PixelSpacing=spacing, SliceThickness=decimals([thickness]))
    plane = item(ImageOrientationPatient=decimals(cosines))
    volume.SharedFunctionalGroupsSequence = [item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[plane])]
    volume.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=decimals(position))]) for position in positions
    ]
    return volume


def reference(source: Dataset) -> Dataset:
    return item(ReferencedSOPClassUID=source.SOPClassUID, ReferencedSOPInstanceUID=source.SOPInstanceUID)


def cite_sources(segmentation: Dataset, origin: Origin) -> list[int]:
    """Turn each reference to the stand-in into one to the real instance and frame. Gives the scan's frames, from 0."""
    sources = origin.sources
    per_frame = segmentation.PerFrameFunctionalGroupsSequence
    citations = [groups.DerivationImageSequence[0].SourceImageSequence[0] for groups in per_frame]
    # The segments of one frame share a citation, so all are read before any is changed.
    frames = [int(cited.get("ReferencedFrameNumber", 1)) for cited in citations]
    for cited, frame in zip(citations, frames, strict=True):
        source = sources[frame - 1] if len(sources) > 1 else sources[0]
        cited.update(reference(source))
        if frame_count(source) == 1:
            cited.pop("ReferencedFrameNumber", None)
    segmentation.SourceImageSequence = [reference(source) for source in sources]
    segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence = [reference(source) for source in sources]
    return [frame - 1 for frame in frames]
