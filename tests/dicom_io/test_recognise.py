import numpy as np
import pytest
from pydicom import uid

from dicom_io.header import eye_of, item, sides_disagree
from dicom_io.read.recognise import STEREOGRAPHIC, group, recognise
from pipelines.model.scan import Kind, Unsupported
from tests.support.instances import changed, coded, photograph, single_b_scans, tomography

SLO = coded("392001008", "SCT", "Scanning Laser Ophthalmoscope")
BLANK = np.zeros((3, 64, 64), np.uint8)


def light(value):
    return ["ORIGINAL", "PRIMARY", "", value]


@pytest.mark.parametrize(
    ("attributes", "kind"),
    [
        ({}, Kind.FUNDUS),
        ({"SOPClassUID": uid.VLPhotographicImageStorage}, Kind.FUNDUS),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "3D Wide"]}, Kind.FUNDUS),
        ({"ImageType": light("COLOR"), "SeriesDescription": "Colour + FA"}, Kind.FUNDUS),
        ({"AcquisitionDeviceTypeCodeSequence": coded("R-1021A", "SRT", "Fundus Camera")}, Kind.FUNDUS),
        ({"AcquisitionDeviceTypeCodeSequence": SLO, "HorizontalFieldOfView": 60}, Kind.FUNDUS),
        ({"AnatomicRegionSequence": coded("5665001", "SCT", "Retina")}, Kind.FUNDUS),
        ({"SeriesDescription": "Anterior ischemic optic neuropathy, external fixation"}, Kind.FUNDUS),
        ({"SOPClassUID": STEREOGRAPHIC}, Kind.UWF),
        ({"SOPClassUID": uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage}, Kind.UWF),
        ({"HorizontalFieldOfView": 133}, Kind.UWF),
        ({"Manufacturer": "Optos plc", "AcquisitionDeviceTypeCodeSequence": SLO}, Kind.UWF),
        ({"ManufacturerModelName": "CLARUS 700"}, Kind.UWF),
    ],
)
def test_routing(attributes, kind):
    assert recognise(photograph(**attributes)) is kind


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"SOPClassUID": None}, "no SOP class"),
        ({"SOPClassUID": uid.EncapsulatedPDFStorage}, "PDF"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": "OPT"}, "modality OP"),
        ({"ImageType": light("FAFGREEN")}, "autofluorescence"),
        ({"ImageType": light("ICG"), "HorizontalFieldOfView": 200}, "angiogram"),
        ({"ImageType": light("RED")}, "red light"),
        ({"SeriesDescription": "Red-free"}, "red-free"),
        ({"BodyPartExamined": "CORNEA"}, "anterior"),
        ({"LightPathFilterTypeStackCodeSequence": coded("445169002", "SCT", "Infrared optical filter")}, "infrared"),
        ({"SeriesDescription": "Volume IR"}, "infrared"),
        ({"SeriesDescription": "MColor 30°"}, "false-colour"),
        ({"SeriesDescription": "Anterior segment"}, "anterior"),
        ({"ContrastBolusAgentSequence": coded("350086004", "SCT", "Fluorescein")}, "contrast agent"),
        ({"PhotometricInterpretation": "MONOCHROME2", "SamplesPerPixel": 1, "PixelData": bytes(64 * 80)}, "monochrome"),
        ({"AcquisitionDeviceTypeCodeSequence": coded("R-1021B", "SRT", "Camera")}, "does not photograph the retina"),
        ({"AcquisitionDeviceTypeCodeSequence": SLO}, "no field of view"),
        ({"AnatomicRegionSequence": coded("SRT", "T-AA200", "Hornhaut")}, "anterior segment"),
        ({"NumberOfFrames": 2}, "2 frames"),
    ],
)
def test_skipping(attributes, cause):
    with pytest.raises(Unsupported, match=cause):
        recognise(photograph(**attributes))


def frames_of(*sides):
    return [item(FrameAnatomySequence=[item(FrameLaterality=side)]) for side in sides]


@pytest.mark.parametrize(
    ("attributes", "eye"),
    [
        ({}, None),
        ({"ImageLaterality": "B", "Laterality": "R"}, None),
        ({"ImageLaterality": "", "Laterality": "OS"}, "L"),
        ({"SharedFunctionalGroupsSequence": frames_of("L")}, "L"),
        ({"PerFrameFunctionalGroupsSequence": frames_of("R", "R", "L")}, None),
        ({"ImageLaterality": "UNKNOWN", "Laterality": "L"}, "L"),
        ({"SeriesDescription": "OD"}, None),
    ],
)
def test_the_eye_is_stated_or_unknown(attributes, eye):
    assert eye_of(tomography(BLANK, **{"ImageLaterality": None} | attributes)) == eye


def test_a_header_that_names_both_eyes():
    assert sides_disagree(photograph(Laterality="L"))
    assert not sides_disagree(photograph(Laterality="OD"))


def test_b_scans_group_by_series_eye_and_patient_in_order():
    first, second, third = single_b_scans(BLANK)
    instances = {
        "third": third,
        "photograph": photograph(SeriesInstanceUID=first.SeriesInstanceUID),
        "first": first,
        "left": changed(second, ImageLaterality="L"),
        "stranger": changed(second, PatientID="other"),
        "second": second,
    }
    assert group(instances.items()) == [["first", "second", "third"], ["photograph"], ["left"], ["stranger"]]
