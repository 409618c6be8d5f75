"""Instances with generated pixels."""

import copy

import numpy as np
from pydicom import uid

from dicom_io.header import item
from dicom_io.read.pictures import as_dicom
from orthanc_plugin.demo import synthetic
from pipelines.model.scan import Kind


def changed(dataset, **attributes):
    """A copy; an attribute set to None is removed."""
    result = copy.deepcopy(dataset)
    result.update(item(**{key: value for key, value in attributes.items() if value is not None}))
    for key in (key for key, value in attributes.items() if value is None):
        result.pop(key, None)
    return result


def fresh(dataset, **attributes):
    """A copy in a study of its own."""
    uids = {f"{level}InstanceUID": uid.generate_uid() for level in ("Study", "Series", "SOP")}
    return changed(dataset, **uids | attributes)


def photograph(pixels=None, **attributes):
    pixels = np.zeros((64, 80, 3), np.uint8) if pixels is None else pixels
    return fresh(as_dicom(pixels[None], Kind.FUNDUS, "test"), **{"ImageLaterality": "R"} | attributes)


def tomography(frames=None, **attributes):
    frames = synthetic.volume(3) if frames is None else frames
    return fresh(as_dicom(frames, Kind.OCT, "test"), **{"ImageLaterality": "R"} | attributes)


def single_b_scans(frames, **attributes):
    first = tomography(frames[:1])
    shared = {key: first.get(key) for key in ("PatientID", "StudyInstanceUID", "SeriesInstanceUID")} | attributes
    return [tomography(frame[None], InstanceNumber=number, **shared) for number, frame in enumerate(frames, 1)]


def coded(value, scheme, meaning):
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def spaced(row_mm, column_mm):
    return [item(PixelMeasuresSequence=[item(PixelSpacing=[row_mm, column_mm])])]
