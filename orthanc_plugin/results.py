"""What becomes of an image or a volume, and the folder that holds it."""

from dataclasses import dataclass, field
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from pydicom import Dataset

from dicom_io.read import Unreadable
from dicom_io.recognise import PRODUCT
from dicom_io.wording import in_words, proliferative_in_words, statements_of
from pipelines.measurements import Distance, Measurement, Retinopathy, WideField
from pipelines.measurements.volume import Foci, Macula
from pipelines.types import Eye, Kind, Landmarks, Proliferative, Quality, Unsupported

VERSION = version(PRODUCT)
OBJECTS = ("seg.dcm", "anatomy.dcm", "sr.dcm")  # stored in this order: a report never cites what is not there
FILES = ("result.json", "overlay.png", "source.dcm", *OBJECTS)


class Status(StrEnum):
    ANALYZED = "analyzed"
    UNGRADABLE = "ungradable"
    SKIPPED = "skipped"
    FAILED = "failed"


class Result(BaseModel):
    """`result.json`."""

    format: Literal[1] = 1
    files: list[str] = []
    status: Status
    reason: str | None = None
    pipeline: Kind | None = None
    method: str | None = None
    laterality: Eye | None = None
    lesions: dict[str, Measurement] = {}
    nearest_exudate: Distance | None = None
    retinopathy: Retinopathy | None = None
    pdr: Proliferative | None = None
    wide_field: WideField | None = None
    foci: Foci | None = None
    macula: Macula | None = None
    quality: Quality | None = None
    landmarks: Landmarks | None = None
    not_assessed: list[str] = []
    warnings: list[str] = []
    version: str | None = None
    provider: str | None = None
    models: dict[str, str] = {}
    study_uid: str | None = None
    series_uid: str | None = None
    source_uids: list[str] = []
    series: dict[str, str] = {}  # of each object, by file name

    def in_words(self) -> list[str]:
        counts = [in_words(key.replace("_", " ").capitalize(), found.count) for key, found in self.lesions.items()]
        return [self.reason] if self.reason else [*counts, *self.remarks()]

    def remarks(self) -> list[str]:
        statements = statements_of(self.nearest_exudate, self.retinopathy, self.foci, self.macula, self.wide_field)
        return [
            *([proliferative_in_words(self.pdr)] if self.pdr else []),
            *self.warnings,
            *(f"{name.meaning}: {words}" for name, words in statements),
        ]


@dataclass
class Analysis:
    result: Result
    objects: dict[str, Dataset] = field(default_factory=dict)
    overlay: bytes | None = None

    def save(self, folder: Path) -> None:
        """Replaces an earlier analysis. `result.json` comes last, so a folder that has one is whole."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in FILES:
            (folder / name).unlink(missing_ok=True)
        for name, dataset in self.objects.items():
            dataset.save_as(folder / name, enforce_file_format=True)
        if self.overlay:
            (folder / "overlay.png").write_bytes(self.overlay)
        (folder / "result.json").write_text(self.result.model_dump_json(indent=2) + "\n", encoding="utf-8")


def refused(reason: Unsupported | Unreadable) -> Result:
    return Result(status=Status.SKIPPED if isinstance(reason, Unsupported) else Status.FAILED, reason=str(reason))
