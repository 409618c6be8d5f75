import io

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings, strategies

from dicom_io.files import encoded, parse
from dicom_io.header import item
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import recognise
from dicom_io.read.scan import read_scan
from dicom_io.stored.read_back import Report, masks_of
from dicom_io.write.origin import Algorithm, Origin
from dicom_io.write.review import Verdict, review_report
from dicom_io.write.seg import anatomy_segmentation, lesion_segmentation
from dicom_io.write.sr import lesion_report, ungradable_report
from dicom_io.write.withdrawal import Cited, stub_of, withdrawal
from pipelines.fundus.findings import FundusFindings, Retinopathy
from pipelines.model.findings import Measurement, Outlines
from pipelines.model.scan import Quality
from pipelines.model.structures import HARD_EXUDATE, HEMORRHAGE, VESSELS
from pipelines.photograph.findings import Distance
from tests.support.instances import changed, coded, photograph, single_b_scans, spaced, tomography
from tests.support.objects import conformance_errors, items_named, masks_in, numbers_in, texts, values_in

ALGORITHM = Algorithm("test", "1.0", {"provider": "CPU"})


def origin_of(*sources, algorithm=ALGORITHM):
    return Origin(sources, read_scan(recognise(sources[0]), sources), algorithm)


def stored(dataset):
    dataset.save_as(stream := io.BytesIO(), enforce_file_format=True)
    return pydicom.dcmread(io.BytesIO(stream.getvalue()))


def placed(frames, distances):
    shared = spaced(0.03, 0.07)
    shared[0].PlaneOrientationSequence = [item(ImageOrientationPatient=[1, 0, 0, 0, 0, -1])]
    groups = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, y, 0])]) for y in distances]
    return tomography(
        frames,
        FrameOfReferenceUID="1.2.3",
        SharedFunctionalGroupsSequence=shared,
        PerFrameFunctionalGroupsSequence=groups,
    )


LAYOUTS = {
    "photograph": lambda frames: [photograph(frames.transpose(1, 2, 0).copy())],
    "unplaced": lambda frames: [tomography(frames)],
    "raster": lambda frames: [placed(frames, [0, 1, 2])],
    "reversed": lambda frames: [placed(frames, [2, 1, 0])],
    "uneven": lambda frames: [placed(frames, [0, 2.5, 0.3])],
    "repeated": lambda frames: [placed(frames, [1, 1, 1])],
    "single B-scans": single_b_scans,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(derandomize=True, deadline=None, max_examples=8, database=None)
@given(strategies.integers(64, 72), strategies.sampled_from([0, 0.0002, 0.3, 1]), strategies.integers(0, 99))
def test_any_mask_returns_to_its_frame_and_pixels(layout, rows, density, seed):
    sources = LAYOUTS[layout](np.zeros((3, rows, 67), np.uint8))
    origin = origin_of(*sources)
    first, second = np.random.default_rng(seed).random((2, *origin.scan.shape)) < density
    seg = stored(lesion_segmentation(origin, {HARD_EXUDATE: first, HEMORRHAGE: second}))
    np.testing.assert_equal(masks_in(seg, sources), {"hard_exudate": first, "hemorrhage": second})
    masks = masks_of(seg, len(first), [HEMORRHAGE, HARD_EXUDATE])
    np.testing.assert_equal(list(masks.items()), [(HARD_EXUDATE, first), (HEMORRHAGE, second)])
    assert seg.SegmentationType == ("FRACTIONAL" if rows % 8 else "BINARY")


@pytest.mark.parametrize(
    ("layout", "citation"),
    [
        ("photograph", {"ReferencedSOPInstanceUID": "1.2.3"}),
        ("single B-scans", {"ReferencedSOPInstanceUID": "1.2.3"}),
        ("raster", {"ReferencedSOPInstanceUID": "1.2.3"}),
        ("raster", {"ReferencedFrameNumber": 4}),
    ],
)
def test_a_seg_that_marks_a_frame_outside_its_image_is_refused(layout, citation):
    origin = origin_of(*LAYOUTS[layout](np.zeros((3, 64, 64), np.uint8)))
    seg = stored(lesion_segmentation(origin, {HARD_EXUDATE: np.ones(origin.scan.shape, bool)}))
    seg.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0].SourceImageSequence[0].update(citation)
    with pytest.raises(Unreadable, match="cannot be read"):
        masks_of(seg, origin.scan.shape[0], [HARD_EXUDATE])


@pytest.mark.parametrize(("layout", "shared"), [("raster", True), ("repeated", False)])
def test_invented_positions_get_a_frame_of_reference_of_their_own(layout, shared):
    origin = origin_of(*LAYOUTS[layout](np.zeros((3, 64, 64), np.uint8)))
    seg = lesion_segmentation(origin, {HARD_EXUDATE: np.ones(origin.scan.shape, bool)})
    assert (seg.FrameOfReferenceUID == "1.2.3") == shared


def report_of(origin, seg, exudates, **fields):
    anatomy = anatomy_segmentation(origin, masks := {VESSELS: np.zeros(origin.scan.shape, bool)})
    fields |= {"outlines": Outlines(anatomy=masks), "lesions": {HARD_EXUDATE.key: exudates}, "not_assessed": ["tears"]}
    return lesion_report(origin, FundusFindings(**fields), [], [seg, anatomy])


def objects_of(origin, count=0, area_mm2=None):
    seg = lesion_segmentation(origin, {HARD_EXUDATE: np.zeros(origin.scan.shape, bool)})
    exudates = Measurement(count=count, area_px=40, area_mm2=area_mm2, score=0.9)
    sr = report_of(origin, seg, exudates, warnings=["Look again."])
    return stored(seg), stored(sr)


def test_what_a_report_says():
    seg, sr = objects_of(origin_of(photograph(ImageLaterality="L")), 7, 0.25)
    said = {
        name: texts(sr, name) for name in ("Eye", "Summary", "Warning", "Not assessed", "Notice", "Algorithm Version")
    }
    assert said == {
        "Eye": ["Left eye"],
        "Summary": ["Hard exudate: 7."],
        "Warning": ["Look again."],
        "Not assessed": ["tears"],
        "Notice": ["Automated research result, not a diagnosis"],
        "Algorithm Version": ["1.0"],
    }
    assert numbers_in(sr) == {"hard_exudate": {"{lesions}": 7, "mm2": 0.25, "{pixels}": 40}}
    assert [side.ConceptCodeSequence[0].CodeValue for side in items_named(sr, "Laterality")] == ["7771000"] * 2
    (segment,) = items_named(sr, "Referenced Segment")
    assert segment.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == seg.SOPInstanceUID
    assert sr.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert (sr.VerificationFlag, sr.SeriesDescription) == ("UNVERIFIED", "Left eye AI report")


def test_a_limited_photograph_with_every_measurement(tmp_path):
    origin = origin_of(photograph())
    seg = lesion_segmentation(origin, {HARD_EXUDATE: np.zeros(origin.scan.shape, bool)})
    quadrants = {"superior_nasal": 1, "inferior_temporal": 2}
    exudates = Measurement(count=3, area_px=40, area_mm2=None, score=0.9, quadrants=quadrants)
    more = {"nearest_exudate": Distance(0.4, 0.72), "retinopathy": Retinopathy(score=0.4987)}
    sr = stored(report_of(origin, seg, exudates, quality=Quality("limited", ("haze",)), **more))
    score = "Moderate or worse diabetic retinopathy score"
    assert values_in(sr) == {
        "hard_exudate": {
            ("Number of lesions", "{lesions}"): 3,
            ("Area", "{pixels}"): 40,
            ("Score", "{0:1}"): 0.9,
            ("Superior nasal", "{lesions}"): 1,
            ("Inferior temporal", "{lesions}"): 2,
            ("Nearest exudate to the fovea", "{disc_diameters}"): 0.4,
            ("Nearest exudate to the fovea", "mm"): 0.72,
        },
        "diabetic_retinopathy": {(score, "{0:1}"): 0.4987},
        "image_quality": {},
        "provenance": {("Frames", "{frames}"): 1},
    }
    assert texts(sr, "Summary") == ["Limited image quality: review. Hard exudate: 3."]
    assert next(items_named(sr, score)).TextValue == "0.49, below 0.5. It assumes diabetes."
    assert next(items_named(sr, "Image Quality")).ConceptCodeSequence[0].CodeValue == "111236"
    assert sr.SeriesDescription == "Right eye limited AI report"
    sr.save_as(tmp_path / "sr.dcm")
    assert conformance_errors(tmp_path / "sr.dcm") == []


def test_zero_and_an_unknown_eye():
    _, sr = objects_of(origin_of(photograph(ImageLaterality=None)))
    assert texts(sr, "Summary") + texts(sr, "Eye") == ["Hard exudate: none detected.", "Eye not stated"]
    assert not list(items_named(sr, "Laterality"))


def test_an_ungradable_report_has_no_number():
    sr = stored(ungradable_report(origin_of(photograph()), "Too dark."))
    assert values_in(sr) == {"image_quality": {}, "provenance": {}}
    assert texts(sr, "Summary") == ["Ungradable. Too dark."]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_sloppy_header_is_repaired_and_nothing_unlisted_is_copied(tmp_path):
    source = photograph(
        PatientSex="U",
        PatientBirthDate="1954-02-24",
        StudyDate="00000000",
        StudyTime="12:00:00",
        OtherPatientNames="Hidden^Name",
        PatientIdentityRemoved="YES",
        DeidentificationMethodCodeSequence=coded("113100", "DCM", "Basic Application Confidentiality Profile"),
    )
    for result in objects_of(origin_of(source)):
        assert [result.PatientSex, result.PatientBirthDate, result.StudyDate, result.StudyTime] == [
            "",
            "19540224",
            "",
            "120000",
        ]
        assert "Hidden" not in str(result)
        result.save_as(tmp_path / "result.dcm")
        assert conformance_errors(tmp_path / "result.dcm") == []


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎".encode("iso2022_jp")),
        (["", "ISO 2022 IR 149"], b"\x1b$)C" + "홍^길동".encode("euc_kr")),
        ("ISO_IR 13", "ﾔﾏﾀﾞ ﾀﾛｳ".encode("shift_jis")),
        ("ISO_IR 192", "Müller".encode("latin-1")),
        ("ISO_IR 6", b"  leading"),
        (None, "Müller".encode("latin-1")),
    ],
)
def test_identifiers_are_copied_byte_for_byte(character_set, name):
    source = photograph(SpecificCharacterSet=character_set, PatientName=name, PatientID=name)
    source.save_as(stream := io.BytesIO(), enforce_file_format=True)
    for result in objects_of(origin_of(parse(io.BytesIO(stream.getvalue())))):
        assert [result.get_item(keyword).value.rstrip() for keyword in ("PatientName", "PatientID")] == [name, name]
        assert result.SpecificCharacterSet == (character_set or "ISO_IR 100")


def test_uids_change_with_all_that_shapes_a_result_and_nothing_else():
    source = photograph()
    assert origin_of(source).uid("report") == origin_of(stored(changed(source, StationName="other"))).uid("report")
    origins = [
        origin_of(source),
        origin_of(changed(source, ImageLaterality="L")),
        origin_of(changed(source, Laterality="L")),
        origin_of(changed(source, Manufacturer="Other")),
        origin_of(changed(source, AcquisitionDateTime="20240101")),
        origin_of(changed(source, ImagePositionPatient=[0, 0, 1])),
        origin_of(changed(source, PatientName="Other^Name")),
        origin_of(changed(source, PixelData=b"\1" * len(source.PixelData))),
        origin_of(changed(source, PixelSpacing=[0.18, 0.18])),
        origin_of(source, algorithm=Algorithm("test", "1.0", {"provider": "CUDA"})),
    ]
    assert len({origin.uid("report") for origin in origins}) == len(origins)


@pytest.mark.parametrize(
    ("stored_name", "expected"),
    [
        ("Left eye limited AI report, 10:15:00, analysis 2", "Left eye {}, 10:15:00, analysis 2"),
        ("AI report (limited), left eye, 10:15:00, analysis 2", "Left eye {}, 10:15:00, analysis 2"),
        ("AI report, right eye", "Right eye {}"),
        ("AI report (ungradable), eye not stated, analysis 3", "Unstated eye {}, analysis 3"),
    ],
)
def test_reviews_and_withdrawals_begin_with_the_eye_and_the_standing(stored_name, expected):
    seg, sr = objects_of(origin_of(photograph()))
    sr.SeriesDescription = stored_name
    rejection = review_report(Report(sr), [], Verdict("rejected", "quality", "", "Rev", "Clinic"), "1")
    acceptance = review_report(Report(sr), [rejection], Verdict("accepted", None, "", "Rev", "Clinic"), "1")
    notice, note = withdrawal(stub_of(encoded(sr)), [Cited.of(seg), Cited.of(sr)], "1")
    kinds = "REJECTED AI report", "accepted AI report (2)", "WITHDRAWN AI report", "AI rejection note"
    names = [made.SeriesDescription for made in (rejection, acceptance, notice, note)]
    assert names == [expected.format(kind) for kind in kinds]
    assert all(f'Disregard "{stored_name}"' in texts(made, "Summary")[0] for made in (rejection, notice))
