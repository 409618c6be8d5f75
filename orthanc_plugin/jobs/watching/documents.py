"""Documents that arrive and bear on a result: another system's rejection notes, and our own reviews."""

import contextlib
import logging

from pydicom import Dataset, uid

from dicom_io.files import parse
from dicom_io.header import number, text
from dicom_io.read.limits import Unreadable
from dicom_io.stored.read_back import Report
from dicom_io.stored.rejection import Rejection, rejection_in
from dicom_io.write import review, withdrawal
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger import uploads
from orthanc_plugin.ledger.intake import Arrival
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.reviewing import verdicts

log = logging.getLogger(__name__)


def rejection_of(orthanc: Orthanc, instance_id: str, header: Dataset) -> Rejection | None:
    if text(header, "SOPClassUID") == uid.KeyObjectSelectionDocumentStorage:
        with contextlib.suppress(Unreadable):
            return rejection_in(parse(orthanc.file(instance_id) or b""))
    return None


def is_our_withdrawal(orthanc: Orthanc, ledger: Ledger, instance_id: str, header: Dataset) -> bool:
    """Whether a destination has sent one of our withdrawals back. Those of another installation are to stay."""
    if number(header, "SeriesNumber") not in withdrawal.SERIES_NUMBERS.values():
        return False
    try:
        document = parse(orthanc.file(instance_id) or b"")
        cited = note.uids if (note := rejection_in(document)) else Report(document).predecessors
    except (Unreadable, AttributeError):
        return False
    return ledger.read(uploads.made_here, cited)


def recover_review(orthanc: Orthanc, ledger: Ledger, result: Arrival, header: Dataset, stays: bool) -> None:
    """Takes a result of ours into the ledger, if it is a review that the ledger does not have."""
    if number(header, "SeriesNumber") != review.SERIES_NUMBER or ledger.read(verdicts.is_known, result.uid):
        return
    study_id, file = result.label.study_id, orthanc.file(result.id)
    try:
        found = verdicts.Found.in_file(file or b"")
    except Exception:  # A damaged report can be wrong in any way, and must not hold up the change log.
        log.warning("Instance %s is not a review as we write them", result.id)
        return
    for job in ledger.write(verdicts.recover, study_id, found, stays):
        if report := orthanc.file_in(study_id, str(job.report_uid)):
            ledger.write(verdicts.carry_over_late, job.id, report)
