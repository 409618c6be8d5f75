"""Finds out whether an image that was sent again is still the one that was analysed."""

import logging
from pathlib import Path

from dicom_io.files import parse
from dicom_io.stored.look import Likeness, Look
from dicom_io.stored.read_back import Report
from orthanc_plugin.errors import Outage
from orthanc_plugin.jobs.analyser import Analyser, Request
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.jobs.watching.watcher import Watcher, label_of
from orthanc_plugin.jobs.watching.withdrawal import index_again
from orthanc_plugin.ledger import looks
from orthanc_plugin.ledger.changes import resends
from orthanc_plugin.ledger.changes.resends import Resend
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.tables import Job

log = logging.getLogger(__name__)

READ_AT_ONCE = 100


def compare(resend: Resend, watcher: Watcher, analyser: Analyser, scratch: Path) -> None:
    """The analyser decodes the files, since a strange one may crash or hang a decoder."""
    orthanc, ledger, job = watcher.orthanc, watcher.ledger, resend.job
    earlier = ledger.read(looks.of_job, job.id) or recorded_look(orthanc, job)
    analyser.await_ready()
    scratch.mkdir(parents=True, exist_ok=True)
    for instance_id in resend.digests:
        orthanc.download(instance_id, scratch / instance_id)
    request = Request(files=[scratch / instance_id for instance_id in resend.digests], out=scratch, earlier=earlier)
    likeness = analyser.analyze(request).likeness or Likeness.UNSURE
    header = orthanc.brief_header(first := min(resend.digests))
    label = label_of(header, job.study_id, job.calling_aet) if "SOPInstanceUID" in header else None
    watcher.confirm(job.id)
    if label and (label.patient_name, label.accession) != (job.patient_name, job.accession):
        index_again(orthanc, first)
    ledger.write(resends.conclude, resend, likeness, label)
    log.info("Job %s, compared with its resend: %s", job.id, likeness)


def recorded_look(orthanc: Orthanc, job: Job) -> Look:
    """Reads the look of a job from before format 3 from its report. Without one, only patient and eye are known."""
    try:
        return Look.recorded_in(Report(parse(orthanc.file_in(job.study_id, str(job.report_uid)) or b"")))
    except Outage:
        raise
    except Exception:  # A damaged report can be wrong in any way.
        return looks.without_pixels(job)


def read_old_looks(orthanc: Orthanc, ledger: Ledger) -> None:
    """Saves the looks of a few jobs from before format 3, before a deletion takes their reports along."""
    if jobs := ledger.read(looks.lacking, READ_AT_ONCE):
        ledger.write(looks.save, {job.id: recorded_look(orthanc, job) for job in jobs})
