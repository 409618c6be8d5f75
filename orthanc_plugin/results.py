"""What becomes of an image or a volume, and the folder that holds it."""

import logging
from dataclasses import dataclass, field
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, model_validator
from pydicom import Dataset

from dicom_io.read import Unreadable
from dicom_io.recognise import PRODUCT
from dicom_io.wording import area_in_words, in_words, proliferative_in_words, statements_of
from pipelines.measurements import Distance, Measurement, Retinopathy, WideField
from pipelines.measurements.triage import THICKENED_FROM_UM, Reason, Signs, Triage, decide
from pipelines.measurements.volume import NO_MACULA, Foci, Macula
from pipelines.types import HIDDEN_MACULA, LESIONS, Eye, Kind, Landmarks, Proliferative, Quality, Unsupported

VERSION = version(PRODUCT)
KIND_NAMES = {Kind.FUNDUS: "fundus photograph", Kind.OCT: "OCT", Kind.UWF: "ultra-widefield image"}
# They are stored in this order, so that a report never cites what is not there.
OBJECTS = ("seg.dcm", "anatomy.dcm", "sr.dcm", "pdf.dcm")
FILES = ("result.json", "overlay.png", "report.pdf", "picture.jpg", "source.dcm", *OBJECTS)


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
    triage: Triage | None = None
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
    thresholds: dict[str, float] = {}
    model: str | None = None  # a short name that changes with the method, its weights and its thresholds
    repeatability: dict[str, float] = {}
    device: str | None = None
    acquired: str | None = None
    scan_pattern: str | None = None
    study_uid: str | None = None
    series_uid: str | None = None
    source_uids: list[str] = []
    series: dict[str, str] = {}  # of each object, by file name

    @model_validator(mode="after")
    def with_triage(self) -> Self:
        """Only a skipped result has none. One that was stored without it gets it here, by the default thickness."""
        if self.triage is None and self.status is not Status.SKIPPED:
            self.triage = decide(self.signs(THICKENED_FROM_UM))
        return self

    def signs(self, thickened_from_um: float) -> Signs:
        if self.status is not Status.ANALYZED:
            return Signs(Reason.UNGRADABLE if self.status is Status.UNGRADABLE else Reason.FAILED)
        central_um = self.macula.central_subfield_thickness_um if self.macula else None
        lacks_macula = (
            (self.landmarks and not self.landmarks.fovea)
            or (self.quality and HIDDEN_MACULA in self.quality.faults)
            or (self.macula and (central_um is None or self.macula.fovea.uncertain))
            or any(gap in self.not_assessed for gap in NO_MACULA)
        )
        return Signs(
            unread=Reason.NO_MACULA if lacks_macula else None,
            counts={key: found.count for key, found in self.lesions.items()},
            is_proliferative=bool(self.pdr and self.pdr.is_possible),
            has_retinopathy=self.retinopathy.score >= self.retinopathy.threshold if self.retinopathy else None,
            nearest_exudate=self.nearest_exudate,
            is_thickened=central_um is not None and central_um >= thickened_from_um,
        )

    def in_words(self) -> list[str]:
        counts = [in_words(key.replace("_", " ").capitalize(), found.count) for key, found in self.lesions.items()]
        return [self.reason] if self.reason else [*counts, *self.remarks()]

    def table(self) -> list[tuple[str, str, str]]:
        """Each class, its count and its area."""
        labels = {lesion.key: lesion.label for lesion in LESIONS}
        return [
            (labels[key], str(found.count or "none detected"), area_in_words(found, "mm²") if found.count else "")
            for key, found in self.lesions.items()
        ]

    def b_scan_to_show(self) -> int | None:
        """From 0: the one with most foci. Of several, that nearest the fovea or the middle."""
        if not self.foci:
            return None
        counts = self.foci.by_b_scan
        middle = self.macula.fovea.b_scan - 1 if self.macula else len(counts) // 2
        return max((count, -abs(index - middle), index) for index, count in enumerate(counts) if count is not None)[-1]

    def b_scan_that_matters(self) -> int | None:
        """From 0. Thickening is judged at the fovea."""
        if self.macula and self.triage and Reason.THICKENING in self.triage.reasons:
            return self.macula.fovea.b_scan - 1
        return self.b_scan_to_show()

    def caption(self) -> str:
        """Of the picture."""
        if self.reason:
            return "The image as it came."
        if self.foci and (index := self.b_scan_to_show()) is not None:
            return f"B-scan {index + 1} of {len(self.foci.by_b_scan)}, with its foci ringed. The counts are of all."
        return "Lesions are ringed." + " A cross marks the fovea." * bool(self.landmarks and self.landmarks.fovea)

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
    pictures: dict[str, bytes] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        """Replaces an earlier analysis. `result.json` comes last, so a folder that has one is whole."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in FILES:
            (folder / name).unlink(missing_ok=True)
        for name, dataset in self.objects.items():
            dataset.save_as(folder / name, enforce_file_format=True)
        for name, content in self.pictures.items():
            (folder / name).write_bytes(content)
        (folder / "result.json").write_text(self.result.model_dump_json(indent=2) + "\n", encoding="utf-8")


def refused(reason: Unsupported | Unreadable) -> Result:
    if isinstance(reason, Unreadable):
        logging.getLogger(__name__).debug("Reading failed", exc_info=reason)
    return Result(status=Status.SKIPPED if isinstance(reason, Unsupported) else Status.FAILED, reason=str(reason))
