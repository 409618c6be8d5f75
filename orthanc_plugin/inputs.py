"""Files and folders, as people have them, sorted into images and volumes."""

import filecmp
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset
from pydicom.misc import is_dicom

from dicom_io.header import text
from dicom_io.pictures import SUFFIXES, read_picture
from dicom_io.read import Unreadable, parse
from dicom_io.recognise import group, is_single_b_scan
from pipelines.types import Kind, Unsupported

# A file with no preamble starts with a tag of group 2 or 8.
BARE_STARTS = (b"\x02\x00", b"\x08\x00")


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
        return self.paths[0].suffix.lower() in SUFFIXES and not is_dicom(self.paths[0])

    def read(self) -> list[Dataset]:
        """Raises `Unsupported` for what is no image, and `Unreadable` for a damaged one."""
        try:
            if not self.is_picture:
                return [read_dicom(path) for path in self.paths]
        except OSError as error:
            raise Unreadable(f"The file cannot be read: {error.strerror}.") from error
        if self.pictures is None:
            raise Unsupported("A picture does not say what it shows. Add --as fundus, --as oct or --as uwf.")
        return [read_picture(self.paths[0], self.pictures)]


def printable(path: Path) -> str:
    return str(path).encode(errors="backslashreplace").decode()


def read_dicom(path: Path, header_only: bool = False) -> Dataset:
    with open(path, "rb") as file:
        bare = file.read(2) in BARE_STARTS
    if not (is_dicom(path) or bare):
        if path.suffix.lower() == ".dcm":
            raise Unreadable("The file is empty or damaged: it does not start as DICOM does.")
        raise Unsupported("This is neither DICOM nor a JPEG, PNG, TIFF or WebP picture.")
    dataset = parse(path, header_only)
    if "DirectoryRecordSequence" in dataset:
        raise Unsupported("This is a DICOMDIR, which only lists other files. Give the folder that holds it.")
    if "SOPClassUID" not in dataset and "PixelData" not in dataset and not header_only:
        raise Unreadable("The DICOM file is cut short. Export it again.")
    return dataset


def files_under(paths: Sequence[Path], out: Path | None) -> Iterator[Path]:
    """Each file once, leaving out hidden files, and earlier results where `out` lies inside a folder."""
    seen = set()
    for path in paths:
        inside = [file for file in sorted(path.rglob("*")) if file.is_file() and not file.name.startswith(".")]
        for file in inside if path.is_dir() else [path]:
            ours = out and file.resolve().parent.parent == out.resolve() and file.with_name("result.json").exists()
            if file.resolve() not in seen and not (ours and path.is_dir()):
                seen.add(file.resolve())
                yield file


def find_inputs(paths: Sequence[Path], pictures: Kind | None, out: Path | None = None) -> list[Input]:
    headers: list[tuple[Path, Dataset]] = []
    b_scans: dict[str, Path] = {}
    for path in files_under(paths, out):
        try:
            header = read_dicom(path, header_only=True)
        except (Unreadable, Unsupported, OSError):
            header = Dataset()  # stands alone; reading it again gives the reason
        if is_single_b_scan(header):
            first = b_scans.setdefault(text(header, "SOPInstanceUID"), path)
            if first != path and filecmp.cmp(first, path, shallow=False):
                continue  # a copy would double its foci in the volume
        headers.append((path, header))
    return [Input(members, pictures) for members in group(headers)]
