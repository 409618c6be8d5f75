"""Takes that share a series or an instance are told apart, and one volume never is."""

import random

import numpy as np
import pytest

from dicom_io.header import item
from dicom_io.read.recognise import group
from dicom_io.read.takes import takes_in
from tests.support.instances import changed, spaced, tomography

HEADER = changed(tomography(np.zeros((1, 64, 64), np.uint8)), PixelData=None, FrameOfReferenceUID="1.2")
LINES = range(6)


def groups_of(line=None, shift_mm=0.0, in_stack=None, stack="1", degrees=0, localizer=None):
    groups = item(FrameContentSequence=[item(StackID=stack, InStackPositionNumber=in_stack)])
    x, z = (round(float(f(np.radians(degrees))), 6) for f in (np.cos, np.sin))
    if line is not None:
        across = 2 - 0.24 * line + shift_mm
        position = [round(-3 * x - across * z, 4), 0, round(-3 * z + across * x, 4)]
        groups.PlanePositionSequence = [item(ImagePositionPatient=position)]
        groups.PlaneOrientationSequence = [item(ImageOrientationPatient=[x, 0, z, 0, 1, 0])]
    if localizer is not None:
        groups.OphthalmicFrameLocationSequence = [item(ReferenceCoordinates=[localizer, 10, localizer, 500])]
    return groups


def b_scan(*place, **stated):
    attributes = {key: stated.pop(key) for key in list(stated) if key[0].isupper()}
    return changed(HEADER, PerFrameFunctionalGroupsSequence=[groups_of(*place, **stated)], **attributes)


def at(seconds):
    return f"2026010112{seconds // 60:02}{seconds % 60:02}"


def grouped(b_scans):
    """Returns each take's indices. B-scans are numbered through unless they say otherwise, and arrive in any order."""
    for index, dataset in enumerate(b_scans):
        dataset.SOPInstanceUID = f"1.2.{index}"
        dataset.InstanceNumber = dataset.get("ImageIndex", index + 1)
    arrived = random.Random(0).sample(list(enumerate(b_scans)), len(b_scans))
    return sorted(map(sorted, group(arrived)))


TWO_TAKES = {
    "places repeat": lambda take, k: b_scan(k),
    "localizer places repeat": lambda take, k: b_scan(localizer=100 + 9 * k),
    "numbers start again": lambda take, k: b_scan(k, ImageIndex=k + 1, AcquisitionDateTime=at(take)),
    "only the UIDs give the order": lambda take, k: b_scan(k, ImageIndex=k + 1),
    "unplaced, numbers start again": lambda take, k: b_scan(ImageIndex=k + 1),
    "unplaced, the stack starts again": lambda take, k: b_scan(in_stack=k + 1),
    "unplaced, two stacks": lambda take, k: b_scan(stack=str(take)),
    "unplaced, two acquisitions": lambda take, k: b_scan(AcquisitionNumber=take + 1),
    "unplaced, two times": lambda take, k: b_scan(AcquisitionDateTime=at(20 * take)),
    "unplaced, a pause": lambda take, k: b_scan(AcquisitionDateTime=at(200 * take + k)),
    "the eye moved": lambda take, k: b_scan(k, shift_mm=0.03 * take),
    "the eye moved by half a line": lambda take, k: b_scan(k, shift_mm=0.12 * take, AcquisitionNumber=take),
    "the second runs back": lambda take, k: b_scan(5 - k if take else k),
    "two frames of reference": lambda take, k: b_scan(k, shift_mm=5 * take, FrameOfReferenceUID=f"1.{take}"),
    "two regions": lambda take, k: b_scan(k, shift_mm=5 * take, in_stack=k + 1),
    "level, then upright": lambda take, k: b_scan(k, degrees=90 * take),
    "radial, twice": lambda take, k: b_scan(0, degrees=30 * k),
}


@pytest.mark.parametrize("habit", TWO_TAKES)
def test_two_takes_in_a_series_are_two_volumes(habit):
    assert grouped([TWO_TAKES[habit](take, k) for take in (0, 1) for k in LINES]) == [[*LINES], [*range(6, 12)]]


@pytest.mark.parametrize(
    ("lines", "takes"),
    [
        ([0, 0, 1, 1, 2, 2], [[0, 2, 4], [1, 3, 5]]),
        ([0, 1, 0, 1, 2, 3], [[0, 1], [2, 3, 4, 5]]),
        ([0, 1, 2] * 3, [[0, 1, 2], [3, 4, 5], [6, 7, 8]]),
        ([0, 1, 2, 3, 1, 4, 5], [[0, 1, 2, 3, 5, 6], [4]]),
    ],
    ids=["each line twice", "the first is broken off", "three takes", "one line again"],
)
def test_a_line_stands_once_in_a_take(lines, takes):
    assert grouped([b_scan(line) for line in lines]) == takes
    assert takes_in([changed(HEADER, NumberOfFrames=len(lines), **in_one(map(groups_of, lines)))]) == takes


def test_one_line_that_is_taken_again_is_another_take():
    assert grouped([b_scan(0, in_stack=1, AcquisitionNumber=take) for take in range(3)]) == [[0], [1], [2]]


ONE_VOLUME = {
    "a raster": lambda k: b_scan(k, in_stack=k + 1),
    "nothing is stated": lambda k: b_scan(),
    "all have one number": lambda k: b_scan(ImageIndex=1, in_stack=1),
    "one position for all": lambda k: b_scan(0, in_stack=k + 1),
    "one header for all": lambda k: b_scan(0, in_stack=1),
    "an acquisition for each": lambda k: b_scan(AcquisitionNumber=k),
    "a frame of reference for each": lambda k: b_scan(FrameOfReferenceUID=f"1.{k}"),
    "two acquisitions in one sweep": lambda k: b_scan(k, AcquisitionNumber=k // 6),
    "times to the second": lambda k: b_scan(AcquisitionDateTime=at(k // 3)),
    "the tracker waits": lambda k: b_scan(AcquisitionDateTime=at(k + 30 * (k > 5))),
    "a pause in one sweep": lambda k: b_scan(k, AcquisitionDateTime=at(k + 300 * (k > 5))),
    "interlaced": lambda k: b_scan(k % 6 * 2 + k // 6),
    "numbered from the middle": lambda k: b_scan((k + 6) % 12),
    "numbered at random": lambda k: b_scan([7, 2, 9, 0, 5, 11, 3, 8, 1, 10, 4, 6][k]),
    "denser at the fovea": lambda k: b_scan([0, 2, 4, 5, 6, 6.5, 7, 7.5, 8, 9, 11, 13][k]),
    "placed by whole pixels": lambda k: b_scan(localizer=100 + round(0.6 * k)),
    "radial": lambda k: b_scan(0, degrees=15 * k),
}


@pytest.mark.parametrize("habit", ONE_VOLUME)
def test_one_volume_is_not_split(habit):
    b_scans = [ONE_VOLUME[habit](k) for k in range(12)]
    assert grouped(b_scans) == [[*range(12)]] == takes_in(b_scans)


def in_one(groups):
    return {"PerFrameFunctionalGroupsSequence": list(groups)}


def test_frames_of_one_instance_are_repeats_only_if_they_show_the_same_retina():
    def takes(groups):
        return len(takes_in([changed(HEADER, NumberOfFrames=12, **in_one(groups(k // 6, k % 6) for k in range(12)))]))

    def circles_after_lines(stack, k):
        groups = groups_of(in_stack=k + 1)
        groups.update(spaced(0.004, 0.01 + 0.005 * stack)[0])
        return groups

    assert takes(lambda stack, k: groups_of(k, shift_mm=0.03 * stack)) == 2
    assert takes(lambda stack, k: groups_of(in_stack=k + 1)) == 2
    assert takes(lambda stack, k: groups_of(k, shift_mm=5 * stack, in_stack=k + 1)) == 1
    assert takes(circles_after_lines) == 1
