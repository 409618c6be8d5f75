"""Deletes old studies from the Orthanc that `serve` runs."""

import logging

from orthanc_plugin.jobs.watching.watcher import Watcher
from orthanc_plugin.ledger.changes import erasure

log = logging.getLogger(__name__)


def expire_studies(watcher: Watcher, days: float) -> None:
    """The ledger forgets a study first, or it would keep its names, as it does for a while after a deletion by hand."""
    orthanc, ledger, seconds = watcher.orthanc, watcher.ledger, days * 86400
    for study_id in ledger.read(erasure.expired, seconds):
        watcher.look_at_each(held["ID"] for held in orthanc.resource(f"/studies/{study_id}/instances") or ())
        if ledger.write(erasure.expire, study_id, seconds):
            log.info("Study %s is past its retention", study_id)
    for instance_id in ledger.read(erasure.to_delete):
        watcher.look_at(instance_id)  # it may have been sent again since
        if ledger.read(erasure.to_delete, instance_id):
            orthanc.delete("instances", instance_id)
            watcher.look_at(instance_id)
