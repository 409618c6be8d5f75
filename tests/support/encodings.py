"""Instances around a frame that is compressed already."""

from pydicom.encaps import encapsulate

from tests.support.instances import changed


def compressed(dataset, syntax, frame, photometric="RGB"):
    result = changed(dataset, PixelData=encapsulate([frame]), PhotometricInterpretation=photometric)
    result["PixelData"].VR, result["PixelData"].is_undefined_length = "OB", True
    result.file_meta.TransferSyntaxUID = syntax
    return result
