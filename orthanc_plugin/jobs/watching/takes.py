"""Sorts single B-scans into takes. Only all their headers together tell these apart, so it is done as a job starts."""

import contextlib

from pydicom import Dataset

from dicom_io.files import parse
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import group
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger import takes
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.tables import Job


def settle_takes(job: Job, orthanc: Orthanc, ledger: Ledger) -> bool:
    """Whether the job still stands. If it held two takes, or a part of one, other jobs have taken its place."""
    headers: dict[str, Dataset] = {}
    while job.id in (seen := ledger.read(takes.sources_by_job, job.batch)):
        if len(sources := sorted(set().union(*seen.values()))) == 1:
            return True
        headers |= {source: header_of(source, orthanc) for source in sources if source not in headers}
        found = [set(take) for take in group((source, headers[source]) for source in sources)]
        if ledger.write(takes.regroup, job.batch, seen, found):
            return seen[job.id] in found
    return False


def header_of(instance_id: str, orthanc: Orthanc) -> Dataset:
    """A B-scan that is gone or damaged gets an empty header, so that it stands alone."""
    with contextlib.suppress(Unreadable):
        return parse(orthanc.file(instance_id) or b"", header_only=True)
    return Dataset()
