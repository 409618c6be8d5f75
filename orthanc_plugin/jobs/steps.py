"""The work of a job. Any step may be cut short, or run twice."""

import io
import logging
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pydicom

from dicom_io.read import Unreadable, parse
from dicom_io.recognise import group
from orthanc_plugin.analysis import analyze, identify
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.results import OBJECTS, Analysis, Result, Status, refused
from pipelines.runner import Models
from pipelines.types import Kind

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Steps:
    orthanc: Orthanc
    ledger: Ledger
    models: Models
    methods: dict[Kind, str]
    spool: Path

    def analyze(self, job_id: str) -> None:
        """Saves the whole set of results, so that a retry uploads the same bytes."""
        saved, partial = self.spool / job_id, self.spool / f"{job_id}.partial"
        if saved.exists():
            return
        files = [self.orthanc.download(instance_id) for instance_id in self.ledger.sources(job_id)]
        if not self.is_current(job_id):
            return
        shutil.rmtree(partial, ignore_errors=True)
        for number, analysis in enumerate(self.analyses([file or b"" for file in files])):
            analysis.overlay = None  # OHIF draws from the SEG
            analysis.save(partial / f"{number:04}")
        for path in partial.glob("*/*"):
            with open(path, "rb") as file:
                os.fsync(file)
        partial.rename(saved)

    def analyses(self, files: list[bytes]) -> Iterator[Analysis]:
        try:
            datasets = [parse(io.BytesIO(file)) for file in files]
        except Unreadable as reason:
            yield Analysis(refused(reason))
            return
        for members in group((dataset, dataset) for dataset in datasets):
            yield analyze(members, self.models, self.methods)

    def store(self, job_id: str) -> None:
        self.analyze(job_id)  # does nothing unless the spool was lost
        folders = sorted((self.spool / job_id).glob("*"))
        if folders and self.is_current(job_id):  # a late result would bring a deleted study back
            paths = [folder / name for folder in folders for name in OBJECTS if (folder / name).exists()]
            self.ledger.expect_uploads(
                job_id, [pydicom.dcmread(p, stop_before_pixels=True).SOPInstanceUID for p in paths]
            )
            for path in paths:
                self.orthanc.upload(path.read_bytes())
            self.finish(
                job_id, [Result.model_validate_json((folder / "result.json").read_bytes()) for folder in folders]
            )
        self.clear_spool(job_id)

    def fail(self, job_id: str, reason: str) -> None:
        self.delete_uploads(job_id)
        result = Result(status=Status.FAILED, reason=reason)
        if headers := [self.orthanc.brief_header(instance_id) for instance_id in self.ledger.sources(job_id)]:
            identify(result, headers)
        self.finish(job_id, [result])
        self.clear_spool(job_id)

    def withdraw(self, job_id: str) -> None:
        """Results of an image that was replaced or deleted must not pass for current."""
        self.delete_uploads(job_id)
        # Our results kept the study alive through a resend, and with it the old name and dates in Orthanc's index.
        for uid in self.ledger.first_sources(job_id):
            for instance_id in self.orthanc.find(uid):
                self.orthanc.index_again(instance_id)
        self.ledger.mark_withdrawn(job_id)
        self.clear_spool(job_id)
        log.info("Job %s withdrawn: a source was added, replaced or deleted", job_id)

    def is_current(self, job_id: str) -> bool:
        """Whether the job is open and Orthanc still holds the very files that it was opened for."""
        sources = self.ledger.sources(job_id)
        held = (self.orthanc.instance(instance_id) for instance_id in sources)
        return bool(sources) and sources == {stored.id: stored.file_uuid for stored in held if stored}

    def finish(self, job_id: str, results: list[Result]) -> None:
        self.ledger.finish(job_id, results)
        for result in results:
            log.info(
                "Job %s, series %s: %s. %s", job_id, result.series_uid, result.status, result.reason or result.provider
            )

    def delete_uploads(self, job_id: str) -> None:
        for uid in self.ledger.uploads_only_of(job_id):
            for instance_id in self.orthanc.find(uid):
                self.orthanc.delete(instance_id)

    def clear_spool(self, job_id: str) -> None:
        for folder in self.spool.glob(f"{job_id}*"):
            shutil.rmtree(folder)
