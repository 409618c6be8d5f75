"""Results of an image that was replaced or deleted must not pass for current."""

import contextlib
import logging
from collections.abc import Iterable

import httpx

from orthanc_plugin.errors import Outage
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger import intake, uploads
from orthanc_plugin.ledger.changes import withdrawals
from orthanc_plugin.ledger.ledger import Ledger

log = logging.getLogger(__name__)


def withdraw_stale(orthanc: Orthanc, ledger: Ledger) -> None:
    """Removes stale results from Orthanc. One that fails is tried again in the next round, and holds up no other."""
    failure = None
    for job in ledger.read(withdrawals.stale):
        try:
            withdraw(job.id, orthanc, ledger)
        except httpx.HTTPStatusError as error:
            failure = error
    if ledger.read(withdrawals.removed):
        ledger.write(withdrawals.settle)
    if failure:
        raise failure


def withdraw(job_id: str, orthanc: Orthanc, ledger: Ledger) -> None:
    remove(uids := ledger.read(uploads.uploads_of, job_id), orthanc, ledger)
    if uids:
        index_again(orthanc, ledger.read(intake.sources_of, job_id)[0])
    ledger.write(withdrawals.mark_removed, job_id)
    log.info("Job %s ended: a source was added, corrected or deleted", job_id)


def index_again(orthanc: Orthanc, instance_id: str) -> None:
    """Our results keep a study alive through a resend, and with it the old name in Orthanc's index."""
    with contextlib.suppress(httpx.HTTPStatusError, Outage):  # Our account may not be allowed to mend that.
        orthanc.index_again(instance_id)


def remove(uids: Iterable[str], orthanc: Orthanc, ledger: Ledger) -> None:
    """Deletes those of our objects that no job wants."""
    for uid in uids:
        for instance_id in orthanc.find(uid):
            if (study_id := orthanc.study_of(instance_id)) and ledger.read(uploads.is_stray, uid, study_id):
                orthanc.delete("instances", instance_id)
                ledger.write(uploads.mend, uid, study_id)
