"""Deletes old studies from the Orthanc that `serve` runs."""

import logging
import time

from orthanc_plugin.jobs.watcher import Watcher
from orthanc_plugin.ledger import withdrawals

log = logging.getLogger(__name__)


def expire_studies(watcher: Watcher, days: float) -> None:
    """The ledger forgets a study first, or its deletion would be taken for a correction and sent on."""
    orthanc, ledger, before = watcher.orthanc, watcher.ledger, time.time() - days * 86400
    for study_id in ledger.read(withdrawals.expired, before):
        watcher.look_at_each(own["ID"] for own in orthanc.resource(f"/studies/{study_id}/instances") or ())
        if ledger.write(withdrawals.expire, study_id, before):
            log.info("Study %s is past its retention", study_id)
    for instance_id in ledger.read(withdrawals.to_delete):
        watcher.look_at(instance_id)  # it may have been sent again since
        if ledger.read(withdrawals.to_delete, instance_id):
            orthanc.delete("instances", instance_id)
            watcher.look_at(instance_id)
