"""Results of an image that was replaced or deleted must not pass for current."""

import logging
from collections.abc import Iterable

from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger import intake, withdrawals
from orthanc_plugin.ledger.ledger import Ledger

log = logging.getLogger(__name__)


def withdraw_stale(orthanc: Orthanc, ledger: Ledger) -> None:
    while stale := ledger.read(withdrawals.stale):
        for job in stale:
            remove(uploads := ledger.read(withdrawals.uploads_of, job.id), orthanc, ledger)
            if uploads:  # they kept the study alive through a resend, and with it the old name in Orthanc's index
                orthanc.index_again(ledger.read(intake.sources_of, job.id)[0])
            ledger.write(withdrawals.mark_removed, job.id)
            log.info("Job %s withdrawn: a source was added, replaced or deleted", job.id)
    if ledger.read(withdrawals.removed):
        ledger.write(withdrawals.settle)


def remove(uids: Iterable[str], orthanc: Orthanc, ledger: Ledger) -> None:
    """Deletes those of our objects that no job wants."""
    for uid in uids:
        for instance_id in orthanc.find(uid):
            if (study_id := orthanc.study_of(instance_id)) and ledger.read(withdrawals.is_stray, uid, study_id):
                orthanc.delete("instances", instance_id)
                ledger.write(withdrawals.mend, uid, study_id)
