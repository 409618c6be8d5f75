"""The habits of devices, numbered as in docs/devices.md, and the headers that highdicom refuses unaided.

Those of pixel data are in test_encodings.py.
"""

import io

import numpy as np
import pytest
from pydicom import uid
from pydicom.charset import python_encoding

from dicom_io.files import encoded, parse
from dicom_io.header import eye_of, item, valid_date, valid_time
from dicom_io.read.recognise import STEREOGRAPHIC, group, recognise
from dicom_io.read.scan import read_scan
from dicom_io.write.origin import Algorithm, Origin
from dicom_io.write.seg import lesion_segmentation
from dicom_io.write.sr import ungradable_report
from pipelines.imaging.geometry import Spacing
from pipelines.model.scan import Kind, Scan, Unsupported
from pipelines.model.structures import HARD_EXUDATE, HYPERREFLECTIVE_FOCUS, RETINA
from pipelines.oct import pipeline as oct_pipeline
from pipelines.oct.raster import Raster
from tests.support.instances import changed, coded, photograph, single_b_scans, spaced, tomography
from tests.support.objects import conformance_errors, masks_in

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RGB = np.random.default_rng(0).integers(0, 256, (64, 80, 3), np.uint8)
BLANK = np.zeros((3, 64, 64), np.uint8)
SLO = coded("392001008", "SCT", "Scanning Laser Ophthalmoscope")
ALGORITHM = Algorithm("test", "1", {})
FLAT, TURNED = [1, 0, 0, 0, 1, 0], [0, 0, 1, 0, 1, 0]


def sent(dataset):
    return parse(io.BytesIO(encoded(dataset)))


def scan_of(dataset):
    dataset = sent(dataset)
    return read_scan(recognise(dataset), [dataset])


def reason_for(dataset, vouched=None):
    with pytest.raises(Unsupported) as reason:
        recognise(dataset, vouched)
    return str(reason.value)


def light(value):
    return {"ImageType": ["ORIGINAL", "PRIMARY", "", value]}


def results_of(*sources):
    """Writes a SEG whose frames differ, checks it against them, and returns it with an SR."""
    sources = [sent(source) for source in sources]
    origin = Origin(sources, read_scan(recognise(sources[0]), sources), ALGORITHM)
    mask = np.random.default_rng(0).random(origin.scan.shape) < 0.1
    seg = sent(lesion_segmentation(origin, {HARD_EXUDATE: mask}))
    np.testing.assert_array_equal(masks_in(seg, sources)["hard_exudate"], mask)
    return seg, sent(ungradable_report(origin, "Too dark."))


def frames(positions=(None,) * 3, cosines=(FLAT,) * 3, column_mm=(0.09,) * 3):
    groups = [spaced(0.03, mm)[0] for mm in column_mm]
    for frame, position, orientation in zip(groups, positions, cosines, strict=True):
        frame.PlaneOrientationSequence = [item(ImageOrientationPatient=orientation)]
        if position is not None:
            frame.PlanePositionSequence = [item(ImagePositionPatient=position)]
    return {"FrameOfReferenceUID": "1.2.3", "PerFrameFunctionalGroupsSequence": groups}


def in_a_row(*places):
    return [[0, 0, place] for place in places]


@pytest.mark.parametrize("vouched", [None, Kind.FUNDUS])
def test_quirk_1_a_real_spectralis_localizer_is_kept_from_colour_models(data, vouched):
    assert "infrared" in reason_for(parse(data / "dicom/spectralis_ir_localizer.dcm"), vouched)
    assert "Only colour" in reason_for(parse(data / "dicom/spectralis_blue_reflectance.dcm"), vouched)


def test_quirk_2_retired_srt_codes():
    assert "SLO image" in reason_for(photograph(AcquisitionDeviceTypeCodeSequence=coded("A-00E8A", "SRT", "")))


def test_quirk_3_an_external_picture_by_its_device_or_a_swapped_code():
    assert "anterior" in reason_for(photograph(AnatomicRegionSequence=coded("SRT", "T-AA200", "")))
    camera = coded("409903006", "SCT", "External Camera")
    assert "does not photograph" in reason_for(photograph(AcquisitionDeviceTypeCodeSequence=camera))


def test_quirk_4_zero_spacing_and_3d_wide():
    maestro = photograph(PixelSpacing=[0, 0], HorizontalFieldOfView=[], ImageType=["ORIGINAL", "PRIMARY", "3D Wide"])
    scan = scan_of(maestro)
    assert (scan.kind, scan.geometry, scan.field_of_view_deg) == (Kind.FUNDUS, None, None)


def test_quirk_5_empty_positions_and_a_misspelt_scheme():
    placement = frames([""] * 3)
    for row, frame in enumerate(placement["PerFrameFunctionalGroupsSequence"]):
        frame.OphthalmicFrameLocationSequence = [item(ReferenceCoordinates=[row * 2, 0, row * 2, 64])]
    assert Raster.of(scan_of(tomography(BLANK, **placement)).lines, 64)
    assert "anterior" in reason_for(tomography(BLANK, AnatomicRegionSequence=coded("T-AA200", "1C SRT", "")))


@pytest.mark.parametrize("sign", [{"HorizontalFieldOfView": 200}, {"Manufacturer": "OPTOS"}])
def test_quirk_6_a_wide_field_with_constant_spacing_is_in_pixels(sign):
    scan = scan_of(photograph(PixelSpacing=[0.18, 0.18], AcquisitionDeviceTypeCodeSequence=SLO, **sign))
    assert (scan.kind, scan.geometry) == (Kind.UWF, None)


def test_quirk_7_two_colours_stay_as_they_are():
    scan = scan_of(photograph(two := RGB * np.uint8([1, 1, 0]), SamplesPerPixelUsed=2))
    assert scan.kind is Kind.UWF
    np.testing.assert_array_equal(scan.pixels[0], two)


def test_quirk_8_dye_and_autofluorescence_come_before_the_field():
    optos = photograph(Manufacturer="OPTOS", HorizontalFieldOfView=200)
    assert recognise(changed(optos, **light("OPTOMAPPLUS RG"))) is Kind.UWF
    assert "autofluorescence" in reason_for(changed(optos, **light("OPTOMAPPLUS AF")))
    assert "angiogram" in reason_for(changed(optos, **light("ICG")), Kind.UWF)


@pytest.mark.parametrize("name", ["FAFGREEN", "FAFBLUE", "IR", "FAG", "BAF", "FA", "ICGA", "MColor"])
def test_quirk_9_the_makers_names_for_other_light(name):
    assert f"({name.upper()})" in reason_for(photograph(**light(name)))
    assert f"({name.upper()})" in reason_for(photograph(SeriesDescription=f"{name} 30°"))


def test_quirk_10_nul_terminated_text_commas_and_raw_data():
    cirrus = tomography(BLANK, ImageLaterality="OS__", SharedFunctionalGroupsSequence=spaced(0.03, 0.09))
    dataset = parse(io.BytesIO(encoded(cirrus).replace(b"OS__", b"OS\0\0").replace(b"0.03\\0.09", b"0.03,0.09")))
    assert (eye_of(dataset), read_scan(recognise(dataset), [dataset]).geometry) == ("L", None)
    assert "Export OCT as Ophthalmic Tomography" in reason_for(changed(cirrus, SOPClassUID=uid.RawDataStorage))


def test_quirk_11_vl_photographic_in_gb18030():
    canon = photograph(SOPClassUID=uid.VLPhotographicImageStorage, ImageLaterality=None, Laterality="L")
    for result in results_of(changed(canon, SpecificCharacterSet="GB18030", PatientName="测试^眼")):
        assert (result.SpecificCharacterSet, result.PatientName) == ("GB18030", "测试^眼")
        assert result.SeriesDescription.startswith("Left eye")


@pytest.mark.parametrize("name", [*python_encoding, "\\ISO 2022 IR 87", "UTF-8", "ISO IR 100", "UTF-16", "hex"])
def test_every_character_set_keeps_the_name_and_our_own_text(name):
    stated, patient = name.encode().ljust(16), b"M\xfcl\xe4^\xb0\xa1 "
    file = encoded(photograph(PatientName=patient, SpecificCharacterSet="ISO 2022 IR 100"))
    source = parse(io.BytesIO(file.replace(b"ISO 2022 IR 100 ", stated)))
    report = encoded(ungradable_report(Origin([source], read_scan(Kind.FUNDUS, [source]), ALGORITHM), "Too dark."))
    assert patient in report
    assert b"Too dark." in report


def test_quirk_12_modality_opt_on_captures_and_reports():
    capture = tomography(BLANK[:1], SOPClassUID=uid.SecondaryCaptureImageStorage)
    assert "modality OP" in reason_for(capture)
    assert recognise(capture, Kind.OCT) is Kind.OCT
    assert "report page" in reason_for(changed(capture, SeriesDescription="Macular Thickness Report"), Kind.OCT)
    assert "PDF" in reason_for(changed(capture, SOPClassUID=uid.EncapsulatedPDFStorage), Kind.OCT)


def test_quirk_13_radial_and_circular_frames_are_no_volume():
    positions = in_a_row(0, 0.2, 0.4)
    assert Raster.of(scan_of(tomography(BLANK, **frames(positions))).lines, 64)
    scan = scan_of(tomography(BLANK, **frames(positions, (FLAT, TURNED, FLAT), (0.09, 0.09, 0.18))))
    assert scan.geometry == (Spacing(0.03, 0.09), Spacing(0.03, 0.09), Spacing(0.03, 0.18))
    assert Raster.of(scan.lines, 64) is None


def test_quirk_14_of_an_angiography_set_only_the_structural_cube():
    cube = tomography(BLANK, SeriesDescription="OCTA 6x6")
    assert recognise(cube) is Kind.OCT
    assert "angiography" in reason_for(changed(cube, SeriesDescription="OCTA 6x6 flow"))
    for suffix in ("77.1.5.7", "77.1.5.8", "66.5"):  # en face, flow volume, surfaces
        assert "not a retinal" in reason_for(changed(cube, SOPClassUID=f"1.2.840.10008.5.1.4.1.1.{suffix}"))


def test_quirk_18_converted_b_scans_and_their_icon(data, models):
    converted = parse(data / "dicom/bscan_no_transfer_syntax.dcm")
    assert "no SOP class" in reason_for(converted, Kind.OCT)
    pixels = read_scan(Kind.OCT, [changed(converted, SeriesInstanceUID="1.2", StudyInstanceUID="1.3")]).pixels
    findings = oct_pipeline.analyze(Scan(Kind.OCT, pixels), models)
    icon = np.s_[0, 445:575, 20:140]
    assert pixels[icon].max() > 200
    assert findings.outlines.anatomy[RETINA].any()
    assert not (findings.outlines.anatomy[RETINA] | findings.outlines.lesions[HYPERREFLECTIVE_FOCUS].mask)[icon].any()


@pytest.mark.parametrize("spacing", [(1, 1), (3.9, 11.7), (3.9e-6, 1.17e-5), (0.03, 0)])
def test_quirk_19_absurd_spacing_is_unknown(spacing):
    assert scan_of(tomography(BLANK, SharedFunctionalGroupsSequence=spaced(*spacing))).geometry is None


def test_spacing_at_any_level_and_on_only_some_frames():
    shared, per_frame = {"SharedFunctionalGroupsSequence": spaced(0.03, 0.09)}, frames()
    for level in ({"PixelSpacing": [0.03, 0.09]}, shared, per_frame, per_frame | {"PixelSpacing": [1, 1]}):
        assert scan_of(tomography(BLANK, **level)).geometry == (Spacing(0.03, 0.09),) * 3
    assert scan_of(tomography(BLANK, PerFrameFunctionalGroupsSequence=spaced(0.03, 0.09))).geometry is None


def test_quirk_20_names_in_original_attributes_are_not_copied():
    hidden = [item(ModifiedAttributesSequence=[item(PatientName="Hidden^Name")])]
    method = coded("113100", "DCM", "Basic")
    method[0].OriginalAttributesSequence = hidden
    source = photograph(
        OriginalAttributesSequence=hidden, PatientIdentityRemoved="YES", DeidentificationMethodCodeSequence=method
    )
    assert [b"Hidden" in encoded(result) for result in results_of(source)] == [False, False]


HIGHDICOM = {
    "an ordinary photograph": [photograph()],
    "absent positions": [tomography(BLANK, **frames())],
    "empty positions": [tomography(BLANK, **frames([""] * 3))],
    "some positions": [tomography(BLANK, **frames([[0, 0, 0], None, [0, 0]]))],
    "duplicate positions": [tomography(BLANK, **frames(in_a_row(0, 1, 1)))],
    "radial orientations": [tomography(BLANK, **frames(in_a_row(0, 1, 2), (FLAT, TURNED, FLAT)))],
    "spacing per frame": [tomography(BLANK, **frames(in_a_row(0, 1, 2), column_mm=(0.09, 0.09, 0.18)))],
    "several instances": single_b_scans(BLANK),
    "ordered frames": [tomography(BLANK, **frames(in_a_row(0, 1, 2)))],
    "frames in reverse": [tomography(BLANK, **frames(in_a_row(2, 1, 0)))],
    "absent identifiers": [photograph(PatientID=None, PatientName=None)],  # it has none of the other six either
    "forbidden values": [
        photograph(PatientSex="U", StudyDate="0" * 8, PatientBirthDate="1954-02-24", StudyTime="9:00")
    ],
    "stereographic": [photograph(SOPClassUID=STEREOGRAPHIC)],
}


@pytest.mark.parametrize("row", HIGHDICOM)
def test_highdicom_row(row, tmp_path):
    for result in results_of(*HIGHDICOM[row]):
        result.save_as(tmp_path / "result.dcm")
        assert conformance_errors(tmp_path / "result.dcm") == []


@pytest.mark.parametrize(
    ("eye", "spellings"),
    [
        ("R", ["R", "r ", "OD", "O.D.", "RE", "Rt", "Right", "right eye"]),
        ("L", ["L", "OS", "o.s.", "LE", "LT", "LEFT", "LEFT_EYE"]),
        (None, ["B", "OU", "R\\L", "Both eyes", "U", "D", "RIGHT?LEFT", "0"]),
    ],
)
def test_spellings_of_laterality(eye, spellings):
    assert [eye_of(sent(photograph(ImageLaterality=spelling))) for spelling in spellings] == [eye] * len(spellings)


def test_two_eyes_are_never_one_volume():
    def of(*sides):
        return tomography(
            BLANK,
            PerFrameFunctionalGroupsSequence=[item(FrameAnatomySequence=[item(FrameLaterality=s)]) for s in sides],
        )

    assert "both eyes" in reason_for(of("R", "R", "L"))
    assert eye_of(changed(of("L", "OS", "L"), ImageLaterality=None)) == "L"
    sides = ["R", "L", "OD", "OS"]
    b_scans = single_b_scans(BLANK[[0] * 4], Laterality="R")
    b_scans = [changed(b_scan, ImageLaterality=side) for b_scan, side in zip(b_scans, sides, strict=True)]
    assert group(zip(sides, b_scans, strict=True)) == [["R", "OD"], ["L", "OS"]]


def test_dates_and_times_are_repaired_or_emptied_and_never_guessed():
    dates = ["19540224", "1954-02-24", "1954.2.24", "1954/02/24", "1954-02-24T09:05:00"]
    assert set(map(valid_date, dates)) == {"19540224"}
    assert set(map(valid_date, ["00000000", "01/02/1954", "01021954", "19540230", "2020W011", "1954"])) == {""}
    times = {"09:05:00": "090500", "9:05": "0905", "090500.1234567": "090500.123456", "9:05 PM": "", "250000": ""}
    assert {time: valid_time(time) for time in times} == times
