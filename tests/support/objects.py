"""Reads SEG and SR as another program would: with pydicom and SciPy, and none of our code."""

import subprocess

import numpy as np
from scipy import ndimage


def key_of(label):
    return label.lower().replace(" ", "_")


def masks_in(seg, sources):
    """Returns the mask of each class, with the frames of `sources` in order."""
    frames = [(s.SOPInstanceUID, number + 1) for s in sources for number in range(int(s.get("NumberOfFrames", 1)))]
    keys = {segment.SegmentNumber: key_of(segment.SegmentLabel) for segment in seg.SegmentSequence}
    masks = {key: np.zeros((len(frames), seg.Rows, seg.Columns), bool) for key in keys.values()}
    planes = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    for plane, groups in zip(planes, seg.PerFrameFunctionalGroupsSequence, strict=True):
        cited = groups.DerivationImageSequence[0].SourceImageSequence[0]
        frame = frames.index((cited.ReferencedSOPInstanceUID, cited.get("ReferencedFrameNumber", 1)))
        masks[keys[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber]][frame] = plane > 0
    return masks


def count_regions(mask):
    return sum(ndimage.label(frame, np.ones((3, 3)))[1] for frame in mask)


def items_named(parent, name):
    for child in parent.get("ContentSequence", []):
        if child.ConceptNameCodeSequence[0].CodeMeaning == name:
            yield child
        yield from items_named(child, name)


def texts(sr, name):
    return [entry.TextValue for entry in items_named(sr, name) if entry.ValueType == "TEXT"]


def values_in(sr):
    """Returns a report's numbers by measurement group, and then by name and unit."""
    return {
        key_of(texts(group, "Tracking Identifier")[0]): {
            (entry.ConceptNameCodeSequence[0].CodeMeaning, value.MeasurementUnitsCodeSequence[0].CodeValue): float(
                value.NumericValue
            )
            for entry in group.ContentSequence
            for value in entry.get("MeasuredValueSequence", [])
        }
        for group in items_named(sr, "Measurement Group")
    }


def numbers_in(sr):
    """Returns the counts and areas by class, and then by unit."""
    return {
        key: {unit: value for (name, unit), value in values.items() if name in ("Number of lesions", "Area")}
        for key, values in values_in(sr).items()
        if ("Number of lesions", "{lesions}") in values
    }


def conformance_errors(path):
    run = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace")
    lines = run.stderr.splitlines()
    assert {"Segmentation", "ComprehensiveSR", "KeyObjectSelectionDocument", "EncapsulatedPDF"} & set(lines), (
        f"dciodvfy did not recognise {path}: {run.stderr}"
    )
    return [line for line in lines if line.startswith("Error") or " - Error" in line]
