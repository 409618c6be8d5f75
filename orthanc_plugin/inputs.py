"""Files and folders, as people have them, sorted into images and volumes."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.misc import is_dicom

from dicom_io.files import parse
from dicom_io.header import text
from dicom_io.read.limits import Unreadable
from dicom_io.read.pictures import SIGNATURE, SUFFIXES, read_picture
from dicom_io.read.pixels import frames_of
from dicom_io.read.recognise import group
from pipelines.model.scan import Kind, Unsupported

# A file with no preamble starts with a tag of group 2 or 8.
BARE_STARTS = (b"\x02\x00", b"\x08\x00")
RESULT_FOLDER = re.compile(r".*-[0-9a-f]{8}")


@dataclass(frozen=True)
class Input:
    """One image, or the files of one volume in order."""

    paths: list[Path]
    pictures: Kind | None

    @property
    def name(self) -> str:
        return printable(self.paths[0]) + (f" and {len(self.paths) - 1} more" if len(self.paths) > 1 else "")

    @property
    def is_picture(self) -> bool:
        with open(self.paths[0], "rb") as file:
            looks_so = bool(SIGNATURE.match(file.read(12))) or self.paths[0].suffix.lower() in SUFFIXES
        return looks_so and not is_dicom(self.paths[0])  # A DICOM preamble may be a TIFF's start.

    def read(self) -> list[Dataset]:
        """Raises `Unsupported` for what is no image, and `Unreadable` for a damaged one."""
        try:
            if not self.is_picture:
                return without_copies([read_dicom(path) for path in self.paths])
            if self.pictures is None:
                raise Unsupported("A picture does not say what it shows. Add --as fundus, --as oct or --as uwf.")
            return [read_picture(self.paths[0], self.pictures)]
        except OSError as error:
            raise Unreadable(f"The file cannot be read: {error.strerror}.") from error


def without_copies(datasets: list[Dataset]) -> list[Dataset]:
    """A B-scan that was exported twice would double its foci in the volume."""
    if len(datasets) == 1:
        return datasets
    unique: dict[str, Dataset] = {}
    for dataset in datasets:
        first = unique.setdefault(text(dataset, "SOPInstanceUID"), dataset)
        if first is not dataset and not np.array_equal(frames_of(first), frames_of(dataset)):
            raise Unreadable("Two different B-scans have the same SOP Instance UID. Export the volume again.")
    return list(unique.values())


def printable(path: Path) -> str:
    return str(path).encode(errors="backslashreplace").decode()


def read_dicom(path: Path, header_only: bool = False) -> Dataset:
    with open(path, "rb") as file:
        start = file.read(2)
    if not (is_dicom(path) or start in BARE_STARTS):
        if path.suffix.lower() == ".zip":
            raise Unsupported("This is an archive. Unpack it first.")
        if path.suffix.lower() == ".dcm":
            raise Unreadable("The file is empty or damaged: it does not start as DICOM does.")
        raise Unsupported("This is neither DICOM nor a JPEG, PNG, TIFF or WebP picture.")
    dataset = parse(path, header_only)
    if "DirectoryRecordSequence" in dataset:
        raise Unsupported("This is a DICOMDIR, which only lists other files. They are read if their folder is given.")
    if "SOPClassUID" not in dataset and "PixelData" not in dataset and not header_only:
        raise Unreadable("The DICOM file is cut short. Export it again.")
    return dataset


def walk(path: Path, seen: set[str], with_results: bool) -> Iterator[Path]:
    """Yields each file once, through links, and without hidden files."""
    real = os.path.realpath(path)
    if real in seen:
        return
    seen.add(real)
    if not (path.is_dir() and os.access(path, os.R_OK | os.X_OK)):
        yield path  # If it is no file, reading it gives the reason.
    elif with_results or not (RESULT_FOLDER.fullmatch(path.name) and (path / "result.json").exists()):
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith(".") and not entry.is_fifo():
                yield from walk(entry, seen, with_results)


def header_of(path: Path) -> Dataset:
    try:
        return read_dicom(path, header_only=True)
    except (Unreadable, Unsupported, OSError):
        return Dataset()  # The file then stands alone, and reading it again gives the reason.


def files_in(paths: Sequence[Path], out: Path | None = None) -> Iterator[Path]:
    """A run that writes to `out` reads no earlier results: an overlay would pass for a photograph."""
    seen: set[str] = set()
    return (file for path in paths for file in walk(path, seen, with_results=out is None))


def find_inputs(paths: Sequence[Path], pictures: Kind | None, out: Path | None = None) -> list[Input]:
    return [Input(members, pictures) for members in group((file, header_of(file)) for file in files_in(paths, out))]
