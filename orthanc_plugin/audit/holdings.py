"""The DICOM objects of some folders, or of a study in Orthanc, by SOP Instance UID."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError
from pydicom import Dataset

from dicom_io.files import parse
from dicom_io.header import text
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import is_own_result
from orthanc_plugin.inputs import files_in, header_of, printable
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.report.results import Result


class Held(NamedTuple):
    name: str
    place: object  # This is its folder or study. Copies of an object may stand in several.
    header: Dataset
    read: Callable[[], Dataset]

    @property
    def uid(self) -> str:
        return text(self.header, "SOPInstanceUID")


@dataclass
class Holdings:
    by_uid: defaultdict[str, list[Held]] = field(default_factory=lambda: defaultdict(list))
    ours: list[Held] = field(default_factory=list)
    results: dict[Path, Result | None] = field(default_factory=dict)  # A damaged result.json is None here.
    is_whole: bool = False  # If so, a source that is not among them is missing.

    def add(self, held: Held) -> None:
        with contextlib.suppress(Exception):  # A header's values are parsed only when they are read.
            self.by_uid[held.uid].append(held)
            if is_own_result(held.header):
                self.ours.append(held)

    def find(self, uid: str, *near: object) -> Held | None:
        return max(self.by_uid.get(uid, ()), key=lambda held: (held.place in near, held.name in near), default=None)

    def add_files(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.add(Held(printable(path), path.parent, header_of(path), partial(parse, path)))


def in_folders(paths: Sequence[Path]) -> Holdings:
    holdings, files = Holdings(), list(files_in(paths))
    holdings.add_files(path for path in files if path.name != "result.json")
    for path in (path for path in files if path.name == "result.json"):
        try:
            holdings.results[path] = Result.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            holdings.results[path] = None
    return holdings


def where_it_was(file: str, result_path: Path) -> Path | None:
    """`result.json` names its inputs as they were given, perhaps relative to a folder above it."""
    return next(
        (path for folder in (Path(), *result_path.absolute().parents) if (path := folder / file).is_file()), None
    )


def in_study(orthanc: Orthanc, study_id: str) -> Holdings:
    holdings = Holdings(is_whole=True)
    for instance in orthanc.resource(f"/studies/{study_id}/instances") or ():
        header = orthanc.brief_header(instance["ID"])
        name = f"{text(header, 'SeriesDescription')} {text(header, 'SOPInstanceUID')}".strip()
        holdings.add(Held(name, study_id, header, partial(fetch, orthanc, instance["ID"])))
    return holdings


def fetch(orthanc: Orthanc, instance_id: str) -> Dataset:
    if not (file := orthanc.file(instance_id)):
        raise Unreadable("It is no longer in Orthanc.")
    return parse(file)
