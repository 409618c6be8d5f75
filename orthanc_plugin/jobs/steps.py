"""These steps do a job. It may be cut short anywhere, or run twice, and on another host the second time."""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from dicom_io.files import parse
from dicom_io.stored.look import LOOK_FILE, Look
from dicom_io.stored.read_back import Report
from dicom_io.write.withdrawal import stub_of
from orthanc_plugin.config import Settings
from orthanc_plugin.jobs.analyser import Analyser, Request
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.jobs.uploads import Made, upload
from orthanc_plugin.jobs.watching.resends import compare
from orthanc_plugin.jobs.watching.takes import settle_takes
from orthanc_plugin.jobs.watching.watcher import Watcher
from orthanc_plugin.jobs.watching.withdrawal import remove
from orthanc_plugin.ledger import jobs
from orthanc_plugin.ledger.changes import resends
from orthanc_plugin.ledger.jobs import Ending, Task
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.tables import Delivery, Job, Progress, Purpose
from orthanc_plugin.report.results import OBJECTS, Result, Status

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Steps:
    worker: str
    orthanc: Orthanc
    ledger: Ledger
    watcher: Watcher
    analyser: Analyser
    settings: Settings
    spool: Path

    def run(self, job_id: str) -> None:
        task = self.ledger.write(jobs.start, job_id, self.worker)
        if task and settle_takes(task.job, self.orthanc, self.ledger):
            saved = self.spool / job_id
            if not saved.exists():
                self.analyze(task, saved)
            self.store(task, saved)
        elif resend := self.ledger.read(resends.of_job, job_id):
            compare(resend, self.watcher, self.analyser, self.spool / f"{job_id}.resent")
        self.clear_spool(job_id)

    def analyze(self, task: Task, saved: Path) -> None:
        """Saves the whole set of results, so that a retry uploads the same bytes."""
        self.analyser.await_ready()
        scratch = saved.with_suffix(".partial")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        try:
            for instance_id in task.sources:
                self.orthanc.download(instance_id, scratch / instance_id)
            files, out = [scratch / instance_id for instance_id in task.sources], scratch / "out"
            self.analyser.analyze(Request(files=files, out=out, vouched=task.job.vouched, history=task.history))
            for path in out.iterdir():
                with open(path, "rb") as file:
                    os.fsync(file)
            out.rename(saved)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)  # On a full disk, the ledger needs the room.

    def store(self, task: Task, saved: Path) -> None:
        result = Result.model_validate_json((saved / "result.json").read_bytes())
        objects = [Made.of((saved / name).read_bytes()) for name in OBJECTS if (saved / name).exists()]
        self.watcher.confirm(task.job.id)  # A late result would bring a deleted study back.
        if not self.expect(task.job, objects):
            return
        stored = {upload(self.orthanc, made, task.job): made for made in objects}
        self.watcher.confirm(task.job.id)
        ending = Ending(result)
        if report := next((made for made in objects if made.kind == "SR"), None):
            ending = replace(
                ending,
                report_uid=report.cited.instance_uid,
                digest=Report(parse(report.content)).digest,
                objects=[made.cited.instance_uid for made in objects],
                report=report.content,
                picture=(saved / "picture.jpg").read_bytes(),
                look=Look.model_validate_json(look.read_bytes()) if (look := saved / LOOK_FILE).exists() else None,
                deliveries=list(self.deliveries(task, report, stored)),
            )
        self.finish(task.job, ending)

    def expect(self, job: Job, objects: list[Made]) -> bool:
        """Removes what another host's try left of other objects, and says whether the job is still ours to finish."""
        uids = [made.cited.instance_uid for made in objects]
        left_over = self.ledger.write(jobs.expect_uploads, job.id, self.worker, uids)
        remove(left_over or (), self.orthanc, self.ledger)
        return left_over is not None

    def deliveries(self, task: Task, report: Made, stored: dict[str, Made]) -> Iterator[Delivery]:
        for destination in self.settings.forward if task.job.forward else ():
            sources = [{"kind": "Image", "instance": source} for source in task.sources if destination.sources]
            results = [
                {"kind": made.kind, "instance": instance_id, "cited": made.cited}
                for instance_id, made in stored.items()
                if made.kind in destination.objects
            ]
            if sources or results:
                yield Delivery(
                    report_uid=report.cited.instance_uid,
                    destination=destination.label,
                    purpose=Purpose.RESULT,
                    progress=Progress.WAITING if destination.send == "all" else Progress.HELD,
                    needs_acceptance=destination.send == "accepted",
                    items=[*sources, *results],
                    stub=stub_of(report.content) if destination.withdrawals and results else None,
                    due_at=time.time(),
                )

    def count_try(self, job_id: str, cause: str) -> None:
        log.warning("Job %s did not finish on this try", job_id)
        self.clear_spool(job_id)
        self.ledger.write(resends.count_try, job_id)
        if job := self.ledger.write(jobs.count_try, job_id, self.worker, cause):
            reason = f"Parked after {jobs.MOST_TRIES} tries. {cause}"
            result = Result(status=Status.FAILED, reason=reason, study_uid=job.study_uid, series_uid=job.series_uid)
            if self.expect(job, []):
                self.finish(job, Ending(result))

    def finish(self, job: Job, ending: Ending) -> None:
        if self.ledger.write(jobs.finish, job.id, self.worker, ending):  # The reason may quote a name: it is left out.
            log.info("Job %s, series %a: %s", job.id, job.series_uid, ending.result.status)

    def clear_spool(self, job_id: str) -> None:
        for folder in self.spool.glob(f"{job_id}*"):
            shutil.rmtree(folder)
