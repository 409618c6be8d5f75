import numpy as np
import pytest

from dicom_io.header import item
from dicom_io.read.scan_lines import is_aimed_elsewhere, scan_lines
from orthanc_plugin.demo.samples import placed_on
from pipelines.lab.data.phantom import raster
from tests.support.instances import changed, coded, spaced, tomography

FRAMES = np.zeros((3, 64, 512), np.uint8)


def in_patient(cosines, positions):
    shared = spaced(0.004, 0.01)
    shared[0].PlaneOrientationSequence = [item(ImageOrientationPatient=cosines)]
    groups = [item(PlanePositionSequence=[item(ImagePositionPatient=position)]) for position in positions]
    return tomography(
        FRAMES[: len(groups)], SharedFunctionalGroupsSequence=shared, PerFrameFunctionalGroupsSequence=groups
    )


def test_the_patients_left_is_right_on_the_fundus_and_the_head_is_up():
    lines = scan_lines([in_patient([-1, 0, 0, 0, 1, 0], [[3, 9, z] for z in (1, 0.75, 0.5)])])
    assert lines == tuple(((3, y), (-0.01, 0)) for y in (-1, -0.75, -0.5))


def test_the_localizer_places_b_scans_whatever_a_placeholder_says():
    dataset = in_patient([1, 0, 0, 0, 1, 0], [[0, 0, z] for z in range(3)])
    for groups, row in zip(dataset.PerFrameFunctionalGroupsSequence, (100, 110, 120), strict=True):
        location = item(ReferenceCoordinates=[row, 306, row, 50], OphthalmicImageOrientation="LINEAR")
        groups.OphthalmicFrameLocationSequence = [location]
    np.testing.assert_allclose(scan_lines([dataset]), [((6.12, y), (-0.01, 0)) for y in (2, 2.2, 2.4)])


def test_single_b_scans_are_placed_only_within_one_frame_of_reference():
    b_scans = [changed(in_patient([1, 0, 0, 0, 1, 0], [[0, 0, z]]), FrameOfReferenceUID="1.2") for z in (0, 0.2, 0.4)]
    assert len(scan_lines(b_scans)) == 3
    b_scans[1].FrameOfReferenceUID = "1.3"
    assert scan_lines(b_scans) == ()


def test_a_scans_that_do_not_run_into_the_eye_place_nothing():
    assert scan_lines([in_patient([1, 0, 0, 0, 0, -1], [[0, y, 0] for y in (0, 0.2, 0.4)])]) == ()


def test_a_localizers_pixels_are_as_oblong_as_the_stated_positions_show():
    dataset = in_patient([1, 0, 0, 0, 1, 0], [[-3, 9, z] for z in (1, 0.6, 0.2)])
    for groups, row in zip(dataset.PerFrameFunctionalGroupsSequence, (100, 110, 120), strict=True):
        groups.OphthalmicFrameLocationSequence = [item(ReferenceCoordinates=[row, 50, row, 306])]
    np.testing.assert_allclose(scan_lines([dataset]), [((1, y), (0.01, 0)) for y in (4, 4.4, 4.8)])


@pytest.mark.parametrize(
    ("attributes", "placed"),
    [
        ({"ProtocolName": "triton 3d radial oct"}, True),
        ({"ScanPatternTypeCodeSequence": coded("128282", "DCM", "Radial B-scan pattern")}, False),
        ({"PerFrameFunctionalGroupsSequence": None}, False),
    ],
)
def test_a_code_rules_out_a_raster_and_a_name_does_not(attributes, placed):
    assert bool(scan_lines([tomography(FRAMES, **placed_on(raster(3)) | attributes)])) == placed


@pytest.mark.parametrize(
    ("attributes", "is_elsewhere"),
    [
        ({"SeriesDescription": "Macular Cube 512x128"}, False),
        ({"SeriesDescription": "Wide: macula and disc"}, False),
        ({"SeriesDescription": "Optic Disc Cube 200x200"}, True),
        ({"ProtocolName": "Peripheral raster"}, True),
        ({"AnatomicRegionSequence": coded("T-AA630", "SRT", "Optic nerve head")}, True),
    ],
)
def test_the_header_can_name_the_disc_or_the_periphery(attributes, is_elsewhere):
    assert is_aimed_elsewhere(tomography(FRAMES, **attributes)) == is_elsewhere
