"""What becomes of an image or a volume, and the folder that holds it."""

import logging
from dataclasses import dataclass, field
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, SerializeAsAny, SerializerFunctionWrapHandler, model_serializer, model_validator
from pydicom import Dataset

from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import PRODUCT
from pipelines.model.findings import Findings, Limits
from pipelines.model.scan import Eye, Kind, Unsupported
from pipelines.model.triage import FAILED, UNGRADABLE, Sign, Triage, decide
from pipelines.registry import PIPELINES, pipeline_of

VERSION = version(PRODUCT)
# In `result.json`, the fields of the other pipelines are null.
NO_FINDINGS = {name: None for pipeline in PIPELINES for name in pipeline.findings().model_dump()}
# They are stored in this order, so that a report never cites what is not there.
OBJECTS = ("seg.dcm", "anatomy.dcm", "sr.dcm", "pdf.dcm")
FILES = ("result.json", "overlay.png", "report.pdf", "picture.jpg", "source.dcm", *OBJECTS)


class Status(StrEnum):
    ANALYZED = "analyzed"
    UNGRADABLE = "ungradable"
    SKIPPED = "skipped"
    FAILED = "failed"


class Result(BaseModel):
    """This is `result.json`, where the fields of the findings stand beside the others."""

    format: Literal[1] = 1
    files: list[str] = []
    status: Status
    reason: str | None = None
    triage: Triage | None = None
    pipeline: Kind | None = None
    method: str | None = None
    laterality: Eye | None = None
    findings: SerializeAsAny[Findings] = Field(default_factory=Findings)
    version: str | None = None
    provider: str | None = None
    models: dict[str, str] = {}
    thresholds: dict[str, float] = {}
    model: str | None = None  # This short name changes with the method, its weights and its thresholds.
    repeatability: dict[str, float] = {}
    device: str | None = None
    acquired: str | None = None
    scan_pattern: str | None = None
    study_uid: str | None = None
    series_uid: str | None = None
    source_uids: list[str] = []
    series: dict[str, str] = {}  # This is each object's Series Instance UID, by file name.

    @model_validator(mode="before")
    @classmethod
    def gather_findings(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or "findings" in fields:
            return fields
        kind = fields.get("pipeline") if fields.get("status") == Status.ANALYZED else None
        findings = pipeline_of(Kind(kind), fields.get("method")).findings if kind else Findings
        return fields | {"findings": findings.model_validate(fields)}

    @model_serializer(mode="wrap")
    def spread_findings(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields: dict[str, Any] = serialize(self)
        findings = fields.pop("findings", None)
        return fields if findings is None else fields | NO_FINDINGS | findings

    @model_validator(mode="after")
    def with_triage(self) -> Self:
        """Only a skipped result has none. One that was stored without it gets it here, by the default limits."""
        if self.triage is None and self.status is not Status.SKIPPED:
            self.triage = decide(self.signs({}))
        return self

    def signs(self, limits: Limits) -> list[Sign]:
        if self.status is not Status.ANALYZED:
            return [UNGRADABLE if self.status is Status.UNGRADABLE else FAILED]
        return list(self.findings.signs(self.findings.facts, {**self.findings.default_limits, **limits}))

    def in_words(self) -> list[str]:
        return [self.reason] if self.reason else [*self.findings.counts_in_words(), *self.findings.remarks()]

    def caption(self) -> str:
        """This stands under the picture."""
        return "The image as it came." if self.reason else self.findings.caption()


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
