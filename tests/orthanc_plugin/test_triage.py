import itertools

import numpy as np
import pytest
from skimage.color import deltaE_ciede2000, rgb2lab

from dicom_io.header import item
from orthanc_plugin.jobs.watcher import label_of
from orthanc_plugin.patients import patient_key
from orthanc_plugin.results import Result
from orthanc_plugin.triage import Urgency, b_scan_that_matters, triage
from pipelines.types import PHOTOGRAPH_LESIONS

# Machado, Oliveira and Fernandes's matrices, in linear RGB.
VISION = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def volume(thickness_um):
    fovea = {"b_scan": 2, "column": 0, "uncertain": False}
    return {
        "macula": {"fovea": fovea, "central_subfield_thickness_um": thickness_um, "sectors": {}},
        "foci": {"by_b_scan": [0, 1, 5], "per_b_scan": 2, "inner_retina": 6, "outer_retina": 0},
    }


@pytest.mark.parametrize(
    ("fields", "urgency", "b_scan"),
    [
        ({"pdr": {"score": 0.6}, "nearest_exudate": {"disc_diameters": 0.1, "mm": None}}, Urgency.PROLIFERATIVE, None),
        ({"pdr": {"score": 0.4}, "nearest_exudate": {"disc_diameters": 1.0, "mm": 5}}, Urgency.MACULA, None),
        ({"nearest_exudate": {"disc_diameters": None, "mm": 1.5}}, Urgency.MACULA, None),
        ({"nearest_exudate": {"disc_diameters": 1.01, "mm": 1.5}}, Urgency.ROUTINE, None),
        (volume(305), Urgency.MACULA, 1),
        (volume(304), Urgency.ROUTINE, 2),
        (volume(None), Urgency.ROUTINE, 2),
        ({"status": "ungradable"}, Urgency.UNREAD, None),
        ({"status": "failed"}, Urgency.UNREAD, None),
    ],
)
def test_urgency_and_the_b_scan_that_matters(fields, urgency, b_scan):
    result = Result.model_validate({"status": "analyzed"} | fields)
    assert (triage(result, 305).urgency, b_scan_that_matters(urgency, result)) == (urgency, b_scan)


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
        label_of(item(PatientID="17", **own), "", "") for own in ({"AcquisitionDateTime": "20200505101500"}, {})
    )
    assert (taken.study_date, bool(taken.patient), undated.patient) == ("20200505", True, None)


@pytest.mark.parametrize("vision", VISION)
def test_lesion_colours_are_distinct_from_each_other_and_from_the_fundus(vision):
    colours = np.array([*(lesion.colour for lesion in PHOTOGRAPH_LESIONS), (190, 100, 45)]) / 255
    seen = rgb2lab((colours**2.2 @ np.transpose(VISION[vision])).clip(0, 1) ** (1 / 2.2))
    assert min(deltaE_ciede2000(one, other) for one, other in itertools.combinations(seen, 2)) > 15
