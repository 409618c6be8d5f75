"""What is past a limit is refused before it is read or decoded, whatever its header claims."""

import io
import os
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from dicom_io import files
from dicom_io.files import encoded, parse
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import recognise
from dicom_io.read.scan import read_scan
from orthanc_plugin.inputs import find_inputs
from pipelines.model.scan import Kind, Unsupported
from tests.support.encodings import compressed
from tests.support.instances import changed, photograph, single_b_scans, tomography

GB = 10**9
BLANK = np.zeros((1, 64, 64), np.uint8)
ENDLESS_SEQUENCE = encoded(photograph(PixelData=None)) + struct.pack("<HH2s2xi", 0x5200, 0x9230, b"SQ", -1)


def refusal_of(path):
    """Returns why the file is refused, and fails if refusing it takes much memory."""
    tracemalloc.start()
    try:
        (source,) = find_inputs([path], Kind.FUNDUS)
        with pytest.raises((Unreadable, Unsupported)) as refusal:
            datasets = source.read()
            read_scan(recognise(datasets[0]), datasets)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    return str(refusal.value)


def write_sparse(path, start, zeros, end=b""):
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(file.seek(zeros, os.SEEK_CUR))
        file.write(end)
    return path


def followed_by(dataset, tag, length):
    return encoded(changed(dataset, PixelData=None)) + struct.pack("<HH2s2xI", *tag, b"OB", length)


@pytest.mark.parametrize(
    ("dataset", "tag", "cause"),
    [
        (photograph(Rows=30000, Columns=30000), (0x7FE0, 0x10), "10,000"),
        (tomography(BLANK, NumberOfFrames=1025, Rows=1024, Columns=512), (0x7FE0, 0x10), "1,024 B-scans"),
        (tomography(BLANK, NumberOfFrames=1000, Rows=2000, Columns=1500), (0x7FE0, 0x10), "1,073,741,824 pixels"),
        (photograph(), (0x7FE0, 0x10), "but its header describes 15,360"),
        (photograph(), (0x0028, 0x30), "header is damaged"),
        (photograph(), (0x5200, 0x9230), "header is damaged"),
        (photograph(SOPClassUID=uid.RawDataStorage), (0x0409, 0x1001), "Raw Data"),
    ],
    ids=["sides", "B-scans", "pixels", "a small header", "a damaged length", "frame groups", "private data"],
)
def test_a_huge_file_stays_on_disk(dataset, tag, cause, tmp_path):
    assert cause in refusal_of(write_sparse(tmp_path / "huge", followed_by(dataset, tag, 3 * GB), 3 * GB))


def test_a_huge_compressed_frame_stays_on_disk(tmp_path):
    start = encoded(compressed(photograph(), uid.JPEGBaseline8Bit, b"mark"))
    start, end = start.split(b"\4\0\0\0mark")
    assert "header describes" in refusal_of(write_sparse(tmp_path / "huge", start + struct.pack("<I", GB), GB, end))


def test_too_many_single_b_scans_stay_on_disk(tmp_path):
    for b_scan in single_b_scans(BLANK.repeat(11, axis=0), Rows=10000, Columns=10000):
        write_sparse(tmp_path / str(b_scan.InstanceNumber), followed_by(b_scan, (0x7FE0, 0x10), 10**8), 10**8)
    assert "11 B-scans of 10000 x 10000" in refusal_of(tmp_path)


def test_a_file_of_zeros_is_not_parsed_to_its_end(tmp_path):
    assert "damaged" in refusal_of(write_sparse(tmp_path / "zeros", bytes(128) + b"DICM", GB))
    assert "damaged" in refusal_of(write_sparse(tmp_path / "items", ENDLESS_SEQUENCE, GB))
    padded = parse(write_sparse(tmp_path / "padded", encoded(photograph()), GB))
    assert read_scan(Kind.FUNDUS, [padded]).shape == (1, 64, 80)


def test_a_header_of_endless_values(monkeypatch):
    monkeypatch.setattr(files, "MOST_HEADER_READS", 1000)
    with pytest.raises(Unreadable, match="far larger"):
        parse(io.BytesIO(encoded(photograph()) + struct.pack("<HH2sH", 0x7FE1, 0x10, b"LO", 0) * 1000))


@pytest.mark.parametrize("side", [64, 20000])
def test_a_deflate_bomb(side, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_INFLATED_HEADER_BYTES", 10**6)
    dataset = photograph(Rows=side, Columns=side, PixelData=bytes(60 * 10**6))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(tmp_path / "bomb", enforce_file_format=True)
    assert "expands past" in refusal_of(tmp_path / "bomb")
    with pytest.raises(Unreadable, match="expands past"):
        parse(io.BytesIO((tmp_path / "bomb").read_bytes()), header_only=True)


def claiming(side, kind):
    Image.new("RGB", (64, 64)).save(file := io.BytesIO(), kind)
    frame = bytearray(file.getvalue())
    if kind == "JPEG":
        struct.pack_into(">HH", frame, frame.index(b"\xff\xc0") + 5, side, side)
    elif kind == "JPEG2000":
        struct.pack_into(">II", frame, frame.index(b"\xff\x4f\xff\x51") + 8, side, side)
    else:
        struct.pack_into(">II", frame, 16, side, side)
        struct.pack_into(">I", frame, 29, zlib.crc32(frame[12:29]))
    return bytes(frame)


@pytest.mark.parametrize(
    ("syntax", "frame"),
    [
        (uid.JPEGBaseline8Bit, claiming(30000, "JPEG")),
        (uid.JPEGLosslessSV1, claiming(30000, "JPEG").replace(b"\xff\xc0", b"\xff\xc3")),
        (uid.JPEGLSLossless, claiming(30000, "JPEG").replace(b"\xff\xc0", b"\xff\xf7")),
        (uid.JPEG2000, claiming(30000, "JPEG2000")),
    ],
    ids=["JPEG", "lossless JPEG", "JPEG-LS", "JPEG 2000"],
)
def test_a_small_header_around_a_huge_codestream(syntax, frame, tmp_path):
    compressed(photograph(), syntax, frame).save_as(tmp_path / "lie", enforce_file_format=True)
    assert "is 30000 x 30000 pixels, but the header states 80 x 64" in refusal_of(tmp_path / "lie")


@pytest.mark.parametrize(("side", "kind"), [(10001, "JPEG"), (60000, "PNG")])
def test_a_huge_picture(side, kind, tmp_path):
    (tmp_path / "huge").write_bytes(claiming(side, kind))
    assert "10,000" in refusal_of(tmp_path / "huge")


def test_a_huge_picture_file(tmp_path):
    assert "200,000,000 bytes" in refusal_of(write_sparse(tmp_path / "huge.webp", b"RIFF\0\0\0\0WEBPVP8 ", GB))
