"""Keeps the ledger's list of instances equal to Orthanc's."""

import contextlib
import datetime
import hashlib
import logging
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import httpx
from pydicom import Dataset

from dicom_io.files import parse
from dicom_io.header import text, valid_date
from dicom_io.provenance import acquired, device_of, in_iso
from dicom_io.read.recognise import is_own_result, is_single_b_scan, volume_of
from orthanc_plugin.config import Settings
from orthanc_plugin.config.routing import Priority
from orthanc_plugin.errors import Outage
from orthanc_plugin.jobs.orthanc import PAGE, Orthanc, Stored, TurnedAway
from orthanc_plugin.jobs.rules import route
from orthanc_plugin.jobs.watching.continuity import is_another, server_of, went_back
from orthanc_plugin.jobs.watching.documents import is_our_withdrawal, recover_review, rejection_of
from orthanc_plugin.ledger import instances, intake, uploads
from orthanc_plugin.ledger.changes import arrivals, withdrawals
from orthanc_plugin.ledger.changes.deletions import ORTHANCS_UIDS
from orthanc_plugin.ledger.intake import Arrival, Label, Plan
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.tables import Instance, Role
from orthanc_plugin.patients import patient_key

log = logging.getLogger(__name__)

BACKFILL_RANK = Priority.LOW.rank + 1
AFTER_REFUSAL_S = 30  # each request may cost the hospital's authorization service a call
ASKED_AT_ONCE = 20  # so that a backfill does not keep new images waiting


class Watcher:
    def __init__(self, orthanc: Orthanc, ledger: Ledger, settings: Settings) -> None:
        self.orthanc, self.ledger, self.settings = orthanc, ledger, settings
        self.in_doubt = threading.Event()  # something may have been missed, so all must be compared
        self.looking = threading.RLock()
        self.deletions_read, self.deletions_due_at = ("", 0), 0.0

    def attach(self, is_ours: bool, is_new: bool) -> None:
        """Leaves alone what a hospital's Orthanc holds the first time. What arrives meanwhile is in the change log."""
        if is_new:
            self.forget_lost()
            self.ledger.write(instances.detach)
        if self.ledger.read(instances.cursor) is not None:
            self.require_same_orthanc()
        else:
            position = 0 if is_ours else self.orthanc.last_change()
            for page in () if is_ours else self.orthanc.pages_of_instances():
                self.ledger.write(instances.note_earlier, [stored.id for stored in page])
            self.ledger.write(instances.attach, position)
        if not is_ours:  # Ours is in the data folder, whatever its ports are today.
            self.ledger.write(instances.save_cursor, server_of(self.orthanc), instances.SERVER)

    def require_same_orthanc(self) -> None:
        """An empty or a wrong one would look as if every image had been deleted, and all would be forgotten."""
        with self.looking:
            if is_another(self.orthanc, self.ledger):
                raise Outage(
                    "This Orthanc holds none of the images that the ledger knows. Check its address and its storage. "
                    "If it is meant to be so, start once with --new-orthanc."
                )
            if (last := went_back(self.orthanc, self.ledger)) is not None:
                log.warning("Orthanc is older than the ledger, as after a restore. The images since then are lost")
                self.forget_lost()
                self.ledger.write(instances.save_cursor, last)

    def allow_for_restore(self) -> None:
        if went_back(self.orthanc, self.ledger) is not None:
            self.require_same_orthanc()
            self.in_doubt.set()

    def forget_lost(self) -> None:
        held = {stored.id for page in self.orthanc.pages_of_instances() for stored in page}
        for instance_id in self.not_among(held):
            self.ledger.write(withdrawals.forget, instance_id, is_lost=True)

    def not_among(self, held: set[str]) -> Iterator[str]:
        last = ""
        while ids := self.ledger.read(instances.ids_after, last, PAGE):
            yield from (instance_id for instance_id in ids if instance_id not in held)
            last = ids[-1]

    def follow_changes(self) -> None:
        """The cursor moves only past what is in the ledger, so a crash repeats work and loses none."""
        cursor, done = self.ledger.read(instances.cursor) or 0, False
        while not done:
            new_instances, last, done, whole = self.orthanc.changes(cursor)
            if last < cursor:
                return self.allow_for_restore()
            if not whole:
                self.in_doubt.set()
            self.look_at_each(new_instances, arrived=True)
            if last != cursor:
                self.ledger.write(instances.save_cursor, cursor := last)
        return None

    def follow_deletions(self) -> None:
        """The change log leaves deletions out, so our script lists them. Without it, they wait for `reconcile`."""
        if answer := self.listed_deletions():
            if not answer["whole"]:
                self.in_doubt.set()
            if answer["instances"]:  # a corrected copy came before them, and is routed by its original
                self.follow_changes()
            self.look_at_each(answer["instances"])
            self.deletions_read = answer["run"], answer["position"]

    def listed_deletions(self) -> Any:
        """Asks our script. Returns None if it is not loaded, or if the authorization plugin refuses our account."""
        run, position = self.deletions_read
        if time.monotonic() >= self.deletions_due_at:
            try:
                return self.orthanc.resource(f"/retina/deleted/{run or 'none'}/{position}")
            except (TurnedAway, httpx.HTTPStatusError):
                self.deletions_due_at = time.monotonic() + AFTER_REFUSAL_S
        return None

    def follow_requests(self) -> bool:
        """Returns whether any request was met. One that Orthanc cannot serve stays, and is retried after a pause."""
        self.look_at_each(asked := self.ledger.read(instances.asked_for, ASKED_AT_ONCE))
        return bool(asked) and asked != self.ledger.read(instances.asked_for, ASKED_AT_ONCE)

    def reconcile(self) -> None:
        """Finds what the change log does not tell: deletions, and arrivals whose entries were cleared."""
        self.require_same_orthanc()
        held: set[str] = set()
        for page in self.orthanc.pages_of_instances():
            held.update(stored.id for stored in page)
            known = self.ledger.read(instances.known, [stored.id for stored in page])
            self.look_at_each(stored.id for stored in page if is_news(stored, known.get(stored.id), arrived=False))
        self.look_at_each(self.not_among(held))

    def confirm(self, job_id: str) -> None:
        """Brings the ledger up to date on a job's sources, which may end the job."""
        for instance_id in self.ledger.read(intake.sources_of, job_id):
            self.look_at(instance_id)

    def look_at_each(self, instance_ids: Iterable[str], arrived: bool = False) -> None:
        for instance_id in instance_ids:
            try:
                self.look_at(instance_id, arrived)
            except httpx.HTTPStatusError as error:  # One instance must not hold up the rest.
                log.warning("Orthanc answers %d of instance %s", error.response.status_code, instance_id)
                self.in_doubt.set()

    def look_at(self, instance_id: str, arrived: bool = False) -> None:
        with self.looking:
            self.compare(instance_id, arrived)

    def compare(self, instance_id: str, arrived: bool) -> None:
        stored = self.orthanc.instance(instance_id)
        known = self.ledger.read(instances.known, [instance_id]).get(instance_id)
        if stored is None:
            if known:
                self.allow_for_restore()
                self.ledger.write(withdrawals.forget, instance_id)
        elif is_news(stored, known, arrived):
            header = self.orthanc.brief_header(stored.id)
            if not (arrival := self.describe(stored, known, header)):
                return
            if not arrival.plan:
                self.take_result(arrival, header)
                return
            self.ledger.write(arrivals.notice, arrival, rejection_of(self.orthanc, instance_id, header))
            if known and not known.asked:  # its study may have been deleted, results and all, and then resent
                self.require_results(instance_id)

    def take_result(self, result: Arrival, header: Dataset) -> None:
        # Orthanc's modify, anonymize, merge and split copy our results under UIDs of its own making.
        is_copy = result.uid.startswith(ORTHANCS_UIDS)
        is_echo = is_our_withdrawal(self.orthanc, self.ledger, result.id, header)
        stays = not (is_copy or is_echo or self.ledger.read(uploads.is_stray, result.uid, result.label.study_id))
        if not is_copy:
            recover_review(self.orthanc, self.ledger, result, header, stays)
        if stays:
            self.ledger.write(intake.notice, result)
        else:
            self.orthanc.delete("instances", result.id)
            self.ledger.write(uploads.mend, result.uid, result.label.study_id)
            log.info("Instance %s deleted: it is ours, and no image here has it as its result", result.id)

    def require_results(self, instance_id: str) -> None:
        for job, uid in self.ledger.read(uploads.results_of, instance_id):
            if not self.orthanc.find_in(job.study_id, uid):
                self.ledger.write(instances.ask_again, job.id)
                return

    def sender_of(self, instance_id: str, metadata: dict[str, str]) -> str:
        """An image that a PACS sends again, and a corrected copy, are routed as their original was."""
        original = metadata.get("ModifiedFrom") or metadata.get("AnonymizedFrom") or instance_id
        return (
            self.ledger.read(instances.calling_aet_of, instance_id, if_taken=True)
            or metadata.get("RemoteAET")
            or self.ledger.read(instances.calling_aet_of, original)
        )

    def describe(self, stored: Stored, known: Instance | None, header: Dataset) -> Arrival | None:
        """Routes an instance and plans its job. Returns None if the instance has gone meanwhile."""
        digest = self.orthanc.md5(stored.id) or stored.file_uuid
        metadata = self.orthanc.resource(f"/instances/{stored.id}/metadata?expand")
        if metadata is None or not (series := self.orthanc.resource(f"/series/{stored.series_id}")):
            return None
        calling_aet = self.sender_of(stored.id, metadata)
        label = label_of(header, series["ParentStudy"], calling_aet)
        arrival = Arrival(stored.id, stored.file_uuid, digest, text(header, "SOPInstanceUID"), label, None)
        if is_own_result(header):
            return arrival
        routing = route(self.settings.rule, header, calling_aet)
        reason = routing.refusal(header) if "SOPInstanceUID" in header else None  # A job examines a bad file.
        reason = self.ledger.read(arrivals.why_rejected, label.study_id, arrival.uid) or reason
        volume = None if reason or not is_single_b_scan(header) else self.volume_of(stored)
        backfill = bool(known and known.backfill)
        forward = known.forward if known and known.backfill else "AnonymizedFrom" not in metadata
        if volume and not (known and known.asked):  # a volume that was half sent when we attached
            self.ledger.write(instances.ask_for_earlier, series["Instances"], label.study_id, False, forward)
        together = (stored.series_id, reason or volume) if reason or volume else (stored.id, routing.vouched)
        batch = hashlib.sha256(repr(together).encode()).hexdigest()[:32]
        priority = BACKFILL_RANK if backfill else routing.priority.rank
        plan = Plan(batch, routing.name, routing.vouched, priority, forward, reason)
        quiet_seconds = self.settings.jobs.quiet_seconds if volume else 0
        arrival = replace(arrival, plan=plan, quiet_seconds=quiet_seconds, user=metadata.get("HttpUsername"))
        original = metadata.get("ModifiedFrom")  # It names itself if it was modified under the same UIDs.
        return replace(arrival, modified_from=original) if original != stored.id else arrival

    def volume_of(self, b_scan: Stored) -> tuple[str, ...] | None:
        """A damaged B-scan stands alone, and fails alone."""
        with contextlib.suppress(httpx.HTTPStatusError):
            file = self.orthanc.file(b_scan.id) or b""
            with contextlib.suppress(Exception):
                return volume_of(parse(file, header_only=True))
        return None


def is_news(stored: Stored, known: Instance | None, arrived: bool) -> bool:
    if known is None or known.asked:
        return True
    return arrived if known.role is Role.EARLIER else known.file_uuid != stored.file_uuid


def label_of(header: Dataset, study_id: str, calling_aet: str) -> Label:
    stated = valid_date(text(header, "StudyDate")) or valid_date(acquired(header) or "")
    date = stated or datetime.date.today().strftime("%Y%m%d")
    return Label(
        study_id=study_id,
        study_uid=text(header, "StudyInstanceUID"),
        series_uid=text(header, "SeriesInstanceUID"),
        study_date=date,
        month=in_iso(date)[:7],
        patient=patient_key(header) if stated else None,  # an undated image has no place among visits
        birth_date=valid_date(text(header, "PatientBirthDate")),
        patient_id=text(header, "PatientID"),
        patient_name=text(header, "PatientName"),
        accession=text(header, "AccessionNumber"),
        description=text(header, "SeriesDescription"),
        device=device_of(header),
        calling_aet=calling_aet,
    )
