"""Any header gives an outcome with a reason in words, and never a traceback."""

import contextlib
import io
import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import dcmread, uid
from pydicom.datadict import dictionary_VR
from pydicom.tag import Tag

from dicom_io.files import encoded
from dicom_io.header import item
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import STEREOGRAPHIC, lacks_b_scans, recognise
from dicom_io.read.scan import read_scan
from dicom_io.write.origin import Algorithm, Origin
from dicom_io.write.seg import lesion_segmentation
from dicom_io.write.sr import ungradable_report
from orthanc_plugin.analysis import identify
from orthanc_plugin.cli.doctor import pipeline_for
from orthanc_plugin.config.routing import Rule
from orthanc_plugin.inputs import find_inputs
from orthanc_plugin.jobs.rules import route, written_by
from orthanc_plugin.report.results import Result, Status
from pipelines.model.scan import Kind, Unsupported
from pipelines.model.structures import HARD_EXUDATE
from tests.support.instances import changed, coded, photograph, spaced, tomography

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


def seeded(examples):
    return settings(
        derandomize=True, deadline=None, database=None, max_examples=examples, suppress_health_check=list(HealthCheck)
    )


def placed(index):
    return item(
        PlanePositionSequence=[item(ImagePositionPatient=[0, 0, index / 10])],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        FrameAnatomySequence=[item(FrameLaterality="R")],
        OphthalmicFrameLocationSequence=[item(ReferenceCoordinates=[index, 0, index, 64])],
    )


def volume():
    shared, frames = spaced(0.03, 0.09), [placed(index) for index in range(3)]
    shared[0].PixelMeasuresSequence[0].SliceThickness = 0.1
    groups = {"SharedFunctionalGroupsSequence": shared, "PerFrameFunctionalGroupsSequence": frames}
    return tomography(np.zeros((3, 64, 64), np.uint8), FrameOfReferenceUID="1.2.3", **groups)


ANGLES = {"XCoordinatesCenterPixelViewAngle": 3.0, "YCoordinatesCenterPixelViewAngle": 3.0}
REMOVED = {"PatientIdentityRemoved": "YES", "DeidentificationMethodCodeSequence": coded("113100", "DCM", "Basic")}
SOURCES = [
    volume(),
    tomography(np.zeros((1, 64, 64), np.uint8), ImagePositionPatient=[0, 0, 0], ImagesInAcquisition=1),
    photograph(PixelSpacing=[0.18, 0.18], AnatomicRegionSequence=coded("5665001", "SCT", "Retina"), **REMOVED),
    photograph(SOPClassUID=STEREOGRAPHIC, OphthalmicAxialLength=24.0, **ANGLES),
    photograph(SOPClassUID=uid.SecondaryCaptureImageStorage),
]
SAME_EACH_RUN = {"StudyInstanceUID": "1.2.1", "SeriesInstanceUID": "1.2.2", "SOPInstanceUID": "1.2.4"}
FILES = [encoded(changed(source, **SAME_EACH_RUN)) for source in SOURCES]
OPTIONAL = """PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber ReferringPhysicianName Laterality
    IssuerOfPatientID PatientIdentityRemoved DeidentificationMethod FrameOfReferenceUID ImageOrientationPatient
    HorizontalFieldOfView Manufacturer ManufacturerModelName SamplesPerPixelUsed LossyImageCompression
    ContrastBolusAgentSequence LightPathFilterTypeStackCodeSequence TwoDimensionalToThreeDimensionalMapSequence"""
TEXTS = r"""0 -1 2 1.5 nan inf 1e308 1e-308 99999999999 0,01 1\2 1e308\1e308 1e308\0\-1e308 1\0\0\1\0\0 \
    a^b^c^d^e^f=g=h=i YES NO R\L ISO_IR_100 UTF-8 ISO_IR\\192 GB18030 2020W011 00010101 20240230 23:59:60 1.2.03 é"""
VALUES = st.one_of(
    st.sampled_from([b"", b"9" * 300, *(text.encode() for text in TEXTS.split())]),
    st.binary(max_size=12),
    st.floats(width=32).map(lambda value: struct.pack("<f", value)),
    st.integers(0, 65535).map(lambda value: struct.pack("<H", value)),
)
OTHER_VRS = st.sampled_from([None] * 12 + ["UN", "LO", "OB", "US", "FD", "SQ", "DS"])
RULES = [Rule(sop_class=["Secondary Capture*"], manufacturer=["?*"], pipeline=Kind.OCT)]


def elements_of(dataset):
    """Returns {tag: (VR, bytes or items)}, since pydicom would refuse to write most odd values."""
    return {
        int(tag): ("SQ", [elements_of(entry) for entry in dataset[tag].value])
        if (raw := dataset.get_item(tag)).VR == "SQ"
        else (raw.VR, raw.value or b"" if raw.is_raw else str(raw.value or "").encode())
        for tag in dataset.keys()  # noqa: SIM118 (iterating would parse the values)
    }


def bytes_of(elements):
    parts = []
    for tag, (vr, value) in sorted(elements.items()):
        if isinstance(value, list):
            value = b"".join(
                struct.pack("<HHI", 0xFFFE, 0xE000, len(content)) + content for content in map(bytes_of, value)
            )
        layout = "<HH2s2xI" if vr in ("OB", "SQ", "UN") else "<HH2sH"
        parts += [struct.pack(layout, tag >> 16, tag & 0xFFFF, vr.encode(), len(value)), value]
    return b"".join(parts)


def places_in(elements):
    for tag, (_, value) in elements.items():
        yield elements, tag
        if isinstance(value, list):
            yield from places_in(value[0])


@st.composite
def files_with_odd_values(draw):
    file = draw(st.sampled_from(FILES))
    elements = elements_of(dcmread(io.BytesIO(file)))
    elements |= {0x00020010: ("UI", b"1.2.840.10008.1.2.1\0"), 0x00020016: ("AE", b"CAMERA")}
    places = [*places_in(elements), *((elements, int(Tag(keyword))) for keyword in OPTIONAL.split())]
    for _ in range(draw(st.integers(1, 3))):
        (holder, tag), value = places[draw(st.sampled_from(range(len(places))))], draw(VALUES)
        holder[tag] = draw(OTHER_VRS) or dictionary_VR(tag)[:2], value + b" " * (len(value) % 2)
    return file[:132] + bytes_of(elements)


@st.composite
def files_with_changed_bytes(draw):
    file = bytearray(draw(st.sampled_from(FILES)))
    for at in draw(st.lists(st.sampled_from(range(128, file.index(b"\xe0\x7f\x10\0") + 12)), min_size=1, max_size=3)):
        file[at] = draw(st.integers(0, 255))
    return bytes(file)


def go_through(path):
    """Does all that `analyze`, `doctor` and the worker do with a header, without the catch-alls around it."""
    (source,) = find_inputs([path], None)
    datasets = source.read()
    way = route(RULES, datasets[0], written_by(datasets[0]))
    identify(result := Result(status=Status.ANALYZED), datasets)
    result.model_dump_json()
    lacks_b_scans(datasets)
    pipeline_for(datasets[0], way)
    origin = Origin(datasets, read_scan(recognise(datasets[0], way.vouched), datasets), Algorithm("test", "1", {}))
    encoded(lesion_segmentation(origin, {HARD_EXUDATE: np.ones(origin.scan.shape, bool)}))
    encoded(ungradable_report(origin, "Too dark."))


@pytest.mark.parametrize("index", range(len(FILES)))
def test_the_unchanged_files_go_all_the_way(index, tmp_path):
    (tmp_path / "file").write_bytes(FILES[index])
    go_through(tmp_path / "file")


@seeded(200)
@given(st.one_of(files_with_odd_values(), files_with_changed_bytes()))
def test_any_header_gives_results_or_a_reason(tmp_path, file):
    (tmp_path / "file").write_bytes(file)
    with contextlib.suppress(Unreadable, Unsupported):
        go_through(tmp_path / "file")
