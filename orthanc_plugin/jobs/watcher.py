"""Keeps the ledger's list of instances equal to Orthanc's."""

import contextlib
import datetime
import hashlib
import io
import logging
import threading
from collections.abc import Iterable
from dataclasses import replace

import httpx
from pydicom import Dataset

from dicom_io.header import text, valid_date
from dicom_io.provenance import device_of, in_iso
from dicom_io.read import parse
from dicom_io.recognise import is_own_result, is_single_b_scan, volume_of
from orthanc_plugin.config import Settings
from orthanc_plugin.config.routing import Priority
from orthanc_plugin.jobs.orthanc import PAGE, Orthanc, Stored
from orthanc_plugin.jobs.rules import route
from orthanc_plugin.ledger import instances, intake, jobs, withdrawals
from orthanc_plugin.ledger.intake import Arrival, Label, Plan
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.tables import Instance, Role
from orthanc_plugin.patients import patient_key

log = logging.getLogger(__name__)

BACKFILL_RANK = Priority.LOW.rank + 1
ORTHANCS_UIDS = "1.2.276.0.7230010.3.1.4."  # DCMTK's root for instances
ASKED_AT_ONCE = 20  # so that a backfill does not keep new images waiting


class Watcher:
    def __init__(self, orthanc: Orthanc, ledger: Ledger, settings: Settings) -> None:
        self.orthanc, self.ledger, self.settings = orthanc, ledger, settings
        self.in_doubt = threading.Event()  # something may have been missed, so all must be compared
        self.looking = threading.Lock()
        self.deletions_read = "", 0

    def attach(self) -> None:
        """What Orthanc holds the first time is left alone. An image that arrives meanwhile is in the change log."""
        if self.ledger.read(instances.cursor) is None:
            position = self.orthanc.get("/changes", last="")["Last"]
            self.ledger.write(instances.attach, position, self.orthanc.get("/instances"))

    def follow_changes(self) -> None:
        """The cursor moves only past what is in the ledger, so a crash repeats work and loses none."""
        cursor, done = self.ledger.read(instances.cursor) or 0, False
        while not done:
            new_instances, last, done, whole = self.orthanc.changes(cursor)
            if not whole:
                self.in_doubt.set()
            self.look_at_each(new_instances, arrived=True)
            if last != cursor:
                self.ledger.write(instances.save_cursor, cursor := last)

    def follow_deletions(self) -> None:
        """The change log leaves them out, so our script lists them. Without it, they wait for `reconcile`."""
        run, position = self.deletions_read
        if answer := self.orthanc.resource(f"/retina/deleted/{run or 'none'}/{position}"):
            if not answer["whole"]:
                self.in_doubt.set()
            self.look_at_each(answer["instances"])
            self.deletions_read = answer["run"], answer["position"]

    def follow_requests(self) -> bool:
        """Whether there were any."""
        self.look_at_each(asked := self.ledger.read(instances.asked_for, ASKED_AT_ONCE))
        return bool(asked)

    def reconcile(self) -> None:
        """Finds what the change log does not tell: deletions, and arrivals whose entries were cleared."""
        held: set[str] = set()
        for page in self.orthanc.pages_of_instances():
            held.update(stored.id for stored in page)
            known = self.ledger.read(instances.known, [stored.id for stored in page])
            self.look_at_each(stored.id for stored in page if is_news(stored, known.get(stored.id), arrived=False))
        last = ""
        while ids := self.ledger.read(instances.ids_after, last, PAGE):
            self.look_at_each(instance_id for instance_id in ids if instance_id not in held)
            last = ids[-1]

    def confirm(self, job_id: str) -> None:
        """Brings the ledger up to date on a job's sources, which may end the job."""
        self.look_at_each(self.ledger.read(jobs.files_of, job_id))

    def look_at_each(self, instance_ids: Iterable[str], arrived: bool = False) -> None:
        for instance_id in instance_ids:
            with self.looking:
                self.look_at(instance_id, arrived)

    def look_at(self, instance_id: str, arrived: bool) -> None:
        stored = self.orthanc.instance(instance_id)
        known = self.ledger.read(instances.known, [instance_id]).get(instance_id)
        if stored is None:
            if known:
                self.ledger.write(withdrawals.forget, instance_id)
        elif is_news(stored, known, arrived) and (arrival := self.describe(stored, known)):
            if arrival.plan or not self.is_stray(arrival):
                self.ledger.write(intake.notice, arrival)
            else:
                self.orthanc.delete("instances", instance_id)
                self.ledger.write(withdrawals.mend, arrival.uid, arrival.label.study_id)
                log.info("Instance %s deleted: a withdrawn result, or a copy that cites another image", instance_id)

    def is_stray(self, result: Arrival) -> bool:
        """Orthanc's modify, anonymize, merge and split copy our results under UIDs of its own making."""
        if result.uid.startswith(ORTHANCS_UIDS):
            return True
        return self.ledger.read(withdrawals.is_stray, result.uid, result.label.study_id)

    def describe(self, stored: Stored, known: Instance | None) -> Arrival | None:
        """None if it has gone meanwhile."""
        header, digest = self.orthanc.brief_header(stored.id), self.orthanc.md5(stored.id) or stored.file_uuid
        metadata = self.orthanc.resource(f"/instances/{stored.id}/metadata?expand")
        if metadata is None or not (series := self.orthanc.resource(f"/series/{stored.series_id}")):
            return None
        # A corrected copy is routed as its original was.
        original = metadata.get("ModifiedFrom") or metadata.get("AnonymizedFrom") or stored.id
        calling_aet = metadata.get("RemoteAET") or self.ledger.read(instances.calling_aet_of, original)
        label = label_of(header, series["ParentStudy"], calling_aet)
        arrival = Arrival(stored.id, stored.file_uuid, digest, text(header, "SOPInstanceUID"), label, None)
        if is_own_result(header):
            return arrival
        way = route(self.settings.rule, header, calling_aet)
        reason = way.refusal(header) if "SOPInstanceUID" in header else None  # or the job finds out what is wrong
        volume = None if reason or not is_single_b_scan(header) else self.volume_of(stored)
        backfill = bool(known and known.backfill)
        forward = known.forward if known and known.backfill else "AnonymizedFrom" not in metadata
        if volume and not (known and known.asked):  # a volume that was half sent when we attached
            self.ledger.write(instances.ask_for_earlier, series["Instances"], label.study_id, False, forward)
        together = (stored.series_id, reason or volume) if reason or volume else (stored.id, way.vouched)
        batch = hashlib.sha256(repr(together).encode()).hexdigest()[:32]
        plan = Plan(batch, way.name, way.vouched, BACKFILL_RANK if backfill else way.priority.rank, forward, reason)
        quiet_seconds = self.settings.jobs.quiet_seconds if volume else 0
        return replace(arrival, plan=plan, quiet_seconds=quiet_seconds, user=metadata.get("HttpUsername"))

    def volume_of(self, b_scan: Stored) -> tuple[str, ...] | None:
        """A damaged B-scan stands alone, and fails alone."""
        with contextlib.suppress(httpx.HTTPStatusError):
            file = self.orthanc.file(b_scan.id) or b""
            with contextlib.suppress(Exception):
                return volume_of(parse(io.BytesIO(file), header_only=True))
        return None


def is_news(stored: Stored, known: Instance | None, arrived: bool) -> bool:
    if known is None or known.asked:
        return True
    return arrived if known.role is Role.EARLIER else known.file_uuid != stored.file_uuid


def label_of(header: Dataset, study_id: str, calling_aet: str) -> Label:
    date = valid_date(text(header, "StudyDate")) or datetime.date.today().strftime("%Y%m%d")
    return Label(
        study_id=study_id,
        study_uid=text(header, "StudyInstanceUID"),
        series_uid=text(header, "SeriesInstanceUID"),
        study_date=date,
        month=in_iso(date)[:7],
        patient=patient_key(header),
        birth_date=valid_date(text(header, "PatientBirthDate")),
        patient_id=text(header, "PatientID"),
        patient_name=text(header, "PatientName"),
        accession=text(header, "AccessionNumber"),
        description=text(header, "SeriesDescription"),
        device=device_of(header),
        calling_aet=calling_aet,
    )
