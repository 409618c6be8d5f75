import itertools

import numpy as np
import pytest
from skimage.color import deltaE_ciede2000, rgb2lab

from dicom_io.header import item
from orthanc_plugin.jobs.watching.watcher import label_of
from orthanc_plugin.patients import patient_key
from orthanc_plugin.report.ranking import rank_of
from orthanc_plugin.report.results import Result
from pipelines.model.structures import PHOTOGRAPH_LESIONS

# Machado, Oliveira and Fernandes's matrices, in linear RGB.
VISION = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def volume(thickness_um, uncertain=False):
    fovea = {"b_scan": 2, "column": 0, "uncertain": uncertain}
    sectors = {"central": {"thickness_um": thickness_um, "foci": 0}} if thickness_um else {}
    return {
        "pipeline": "oct",
        "macula": {"fovea": fovea, "central_subfield_thickness_um": thickness_um, "sectors": sectors},
        "foci": {"by_b_scan": [0, 1, 5], "per_b_scan": 2, "inner_retina": 6, "outer_retina": 0},
    }


def eye(score=None, fovea=True, diameters=None, mm=None, **counts):
    return {
        "pipeline": "uwf" if score is None else "fundus",
        "retinopathy": None if score is None else {"score": score},
        "landmarks": {"fovea": {"x": 1, "y": 1} if fovea else None, "disc": None, "disc_diameter_px": None},
        "nearest_exudate": {"disc_diameters": diameters, "mm": mm} if diameters or mm else None,
        "lesions": {key: {"count": n, "area_px": n, "area_mm2": None, "score": 1} for key, n in counts.items()},
    }


def result_of(fields):
    return Result.model_validate({"status": "analyzed"} | fields)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (eye() | {"pdr": {"score": 0.6}}, "Urgent: Possible proliferative disease"),
        (eye(hemorrhage=1) | {"pdr": {"score": 0.4}}, "Refer: Haemorrhage, exudate or cotton-wool spot"),
        (eye(microaneurysm=3) | {"pdr": {"score": 0.4}}, "Routine"),
        (eye(0.5), "Refer: Moderate or worse retinopathy"),
        (eye(0) | {"retinopathy": {"score": 0.5, "threshold": 0.6}}, "Routine"),
        (eye(0.9, fovea=False), "Refer: Moderate or worse retinopathy"),
        (eye(0.1, diameters=1.0, mm=5, hard_exudate=1), "Refer: Exudate near the fovea"),
        (eye(0.1, mm=1.5, hard_exudate=1), "Refer: Exudate near the fovea"),
        (eye(0.1, diameters=1.01, mm=1.5, hard_exudate=1), "Routine"),
        (eye(0.1, fovea=False, hard_exudate=1), "Refer: Exudate at an unknown distance from the fovea"),
        (eye(0.1, fovea=False, hard_exudate=0), "Unread: Macula not read"),
        (eye(0.1) | {"quality": {"grade": "limited", "faults": ["hidden macula"]}}, "Unread: Macula not read"),
        (volume(305), "Refer: Central thickening"),
        (volume(304), "Routine"),
        (volume(304, uncertain=True), "Unread: Macula not read"),
        (volume(None), "Unread: Macula not read"),
        ({"status": "ungradable"}, "Unread: Ungradable"),
        ({"status": "failed"}, "Unread: Failed"),
    ],
)
def test_a_result_that_was_stored_without_a_level_gets_one(fields, words):
    assert result_of(fields).triage.words == words


def test_a_skipped_image_has_no_level():
    assert result_of({"status": "skipped"}).triage is None


def test_a_thickened_volume_opens_at_the_fovea():
    assert [result.findings.frame_to_show(result.triage) for result in map(result_of, map(volume, (305, 304)))] == [
        1,
        2,
    ]


def test_within_a_level_the_worse_eye_comes_first():
    worst_first = [
        eye() | {"pdr": {"score": 1}},
        eye(hemorrhage=90) | {"pdr": {"score": 0.6}},
        eye(1, hemorrhage=90),
        eye(1, hemorrhage=20),
        volume(430),
        eye(0.7, hemorrhage=90),
        volume(320),
        eye(0.1, diameters=0.1, hard_exudate=2),
        {"status": "ungradable"},
        eye(0.4),
        eye(0.01, drusen=90),
        eye(0.01),
    ]
    severities = [rank_of(result_of(fields)).severity for fields in worst_first]
    assert severities == sorted(set(severities), reverse=True)


@pytest.mark.parametrize(
    "placeholder", ["", " ", "0", "000-000", "Unknown", "N/A", "anon", "99999", "12345", "No ID", "?"]
)
def test_a_placeholder_never_links(placeholder):
    assert patient_key(item(PatientID=placeholder, PatientBirthDate="19500101")) is None


def test_id_issuer_and_birth_date_must_all_agree():
    same = {"PatientID": "17", "IssuerOfPatientID": "A", "PatientBirthDate": "19500101"}
    others = (
        {"PatientID": "18"},
        {"IssuerOfPatientID": "B"},
        {"IssuerOfPatientID": ""},
        {"PatientBirthDate": "19500102"},
    )
    assert (
        patient_key(item(**same))
        == patient_key(item(**same | {"PatientID": "17 ", "PatientName": "Wed^Since"}))
        is not None
    )
    assert len({patient_key(item(**same | other)) for other in ({}, *others)}) == 5


def test_with_no_birth_date_the_name_must_agree():
    ann, same, bob = (
        patient_key(item(PatientID="1", PatientName=name)) for name in ("Smith^Ann", "SMITH ANN^^", "Jones^Bob")
    )
    assert ann == same != bob


def test_a_visit_with_no_study_date_goes_by_its_image_and_one_with_no_date_is_not_linked():
    taken, undated = (
        label_of(item(PatientID="17", **stated), "", "") for stated in ({"AcquisitionDateTime": "20200505101500"}, {})
    )
    assert (taken.study_date, bool(taken.patient), undated.patient) == ("20200505", True, None)


@pytest.mark.parametrize("vision", VISION)
def test_lesion_colours_are_distinct_from_each_other_and_from_the_fundus(vision):
    colours = np.array([*(lesion.colour for lesion in PHOTOGRAPH_LESIONS), (190, 100, 45)]) / 255
    seen = rgb2lab((colours**2.2 @ np.transpose(VISION[vision])).clip(0, 1) ** (1 / 2.2))
    assert min(deltaE_ciede2000(one, other) for one, other in itertools.combinations(seen, 2)) > 15
