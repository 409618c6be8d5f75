"""Keeps the ledger's list of instances equal to Orthanc's."""

from dicom_io.recognise import is_own_result, is_single_b_scan
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.tables import Role


class Watcher:
    def __init__(self, orthanc: Orthanc, ledger: Ledger) -> None:
        self.orthanc, self.ledger = orthanc, ledger

    def follow_changes(self) -> None:
        """The cursor moves only past what is in the ledger, so a crash repeats work and loses none."""
        cursor, done = self.ledger.cursor(), False
        while not done:
            new_instances, last, done = self.orthanc.changes(cursor)
            for instance_id in new_instances:
                self.look_at(instance_id)
            if last != cursor:
                self.ledger.save_cursor(cursor := last)

    def reconcile(self) -> None:
        """Finds what the change log does not tell: deletions, and arrivals whose entries were cleared."""
        known = self.ledger.file_uuids()
        for page in self.orthanc.pages_of_instances():
            for stored in page:
                if known.pop(stored.id, None) != stored.file_uuid:
                    self.look_at(stored.id)
        for instance_id in known:
            self.look_at(instance_id)

    def look_at(self, instance_id: str) -> None:
        stored = self.orthanc.instance(instance_id)
        if stored is None:
            self.ledger.forget(instance_id)
        elif self.ledger.file_uuids([instance_id]).get(instance_id) != stored.file_uuid:
            self.ledger.notice(*stored, self.role_of(instance_id))

    def role_of(self, instance_id: str) -> Role:
        header = self.orthanc.brief_header(instance_id)
        return Role.RESULT if is_own_result(header) else Role.B_SCAN if is_single_b_scan(header) else Role.IMAGE
