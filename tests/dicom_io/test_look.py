"""A copy in another encoding is the same image, and a correction is not."""

import numpy as np
import pytest
from PIL import Image

from dicom_io.provenance import digest_of_pixels
from dicom_io.read.scan import read_scan
from dicom_io.stored.look import Likeness, Look, likeness_of
from dicom_io.stored.person import Person
from pipelines.model.scan import Kind
from tests.support.hospital import B_SCANS, reencoded
from tests.support.instances import changed, photograph, spaced, tomography

LOSSY = "--encode-baseline", "--quality", "60"


def look_of(dataset, kind):
    scan = read_scan(kind, [dataset])
    return Look.of(scan, [dataset], digest_of_pixels(scan.pixels))


def likeness(copy, earlier, folder):
    copy.save_as(folder / "copy", enforce_file_format=True)
    return likeness_of([folder / "copy"], earlier)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"PatientName": "O'NEILL^LEA^M", "IssuerOfPatientID": "H", "AccessionNumber": "2"}, Likeness.SAME),
        ({"ImageLaterality": None, "PatientBirthDate": "", "SharedFunctionalGroupsSequence": None}, Likeness.SAME),
        ({"PatientName": "Oneill^Max"}, Likeness.OTHER),
        ({"PatientBirthDate": "19600102"}, Likeness.OTHER),
        ({"ImageLaterality": "L"}, Likeness.OTHER),
        ({"ImageLaterality": "L", "PixelData": b"\0\0"}, Likeness.OTHER),
        ({"SharedFunctionalGroupsSequence": spaced(0.0039, 0.0142)}, Likeness.OTHER),
        ({"PixelData": (B_SCANS ^ 1).tobytes()}, Likeness.OTHER),
        ({"PixelData": b"\0\0"}, Likeness.UNSURE),
    ],
)
def test_only_what_contradicts_the_analysed_image_is_a_correction(tmp_path, change, expected):
    stated = {"PatientName": "Oneill^Léa", "PatientBirthDate": "19600101"}
    original = tomography(B_SCANS, SharedFunctionalGroupsSequence=spaced(0.0039, 0.0114), **stated)
    assert likeness(changed(original, **change), look_of(original, Kind.OCT), tmp_path) is expected


def test_two_issuers_are_two_patients():
    assert Person("1", "North", "A^B", "").contradicts(Person("1", "South", "A^B", ""))


def test_a_reduced_copy_no_longer_fits_the_masks(tmp_path, sample_photograph):
    reduced = photograph(np.asarray(Image.fromarray(sample_photograph.pixel_array).reduce(2)))
    reduced = changed(reduced, PatientID=sample_photograph.PatientID, PatientName=sample_photograph.PatientName)
    assert likeness(reencoded(reduced, *LOSSY), look_of(sample_photograph, Kind.FUNDUS), tmp_path) is Likeness.OTHER


def test_a_real_photograph_is_like_its_jpeg_and_unlike_another_of_that_camera(tmp_path, data):
    paths = sorted((data / "fundus/hrf/images").iterdir())[:3]
    images = [
        photograph(np.asarray(Image.open(path).convert("RGB").resize((876, 584))), PatientID="1") for path in paths
    ]
    copies = [reencoded(image, *LOSSY) for image in images]
    found = [[likeness(copy, look_of(image, Kind.FUNDUS), tmp_path) for copy in copies] for image in images]
    assert (np.array(found) == Likeness.SAME).tolist() == np.eye(3, dtype=bool).tolist()
