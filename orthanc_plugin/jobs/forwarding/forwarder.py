"""Sends what one destination is owed. Nothing is given up on unless the destination refuses it."""

import contextlib
import logging
from typing import Any

import httpx
from sqlalchemy.exc import DBAPIError

from dicom_io.files import encoded
from dicom_io.write.withdrawal import Cited, withdrawal
from orthanc_plugin.config import Settings
from orthanc_plugin.config.routing import Destination
from orthanc_plugin.errors import Outage
from orthanc_plugin.jobs.forwarding.transports import Delayed, Refused, Unreachable, transport_to
from orthanc_plugin.jobs.watching.watcher import Watcher
from orthanc_plugin.ledger import deliveries
from orthanc_plugin.ledger.reviewing import reviews
from orthanc_plugin.ledger.tables import Delivery
from orthanc_plugin.report.results import VERSION

log = logging.getLogger(__name__)


class Forwarder:
    def __init__(self, destination: Destination, settings: Settings, watcher: Watcher) -> None:
        self.name, self.transport = destination.label, transport_to(destination, settings)
        self.watcher, self.orthanc, self.ledger = watcher, watcher.orthanc, watcher.ledger

    def send_next(self) -> bool:
        """Sends the next delivery that is due, and returns whether there was one."""
        if not (due := self.ledger.read(deliveries.next_due, self.name)):
            return False
        delivery, job = due
        if job:
            self.watcher.confirm(job.id)  # a deletion may not have been noticed yet
        if self.ledger.write(deliveries.set_out, delivery.number):
            with contextlib.closing(self.transport):
                self.send(delivery, job.id if job else None)
        return True

    def send(self, delivery: Delivery, job_id: str | None) -> None:
        """One object's fate does not hold up the next: a destination that chokes on a SEG still gets the SR."""
        items, delay, tried = [dict(item) for item in delivery.items], None, False
        for item in (item for item in items if item.get("sent") is None):
            try:
                self.transport.send(self.file_of(delivery, item))
                item.update(sent=True, reason=None)
            except Refused as refusal:
                item.update(sent=False, reason=str(refusal))
            except Unreachable as error:
                if not tried:
                    log.warning("%s is not reached, and its results wait. %s", self.name, error)
                    return self.ledger.write(
                        deliveries.unreachable, delivery.number, delivery.was_dispatched, str(error)
                    )
                delay = str(error)
                break
            except (Delayed, Outage) as error:
                delay = f"{item['kind']}: {error}"
            except (DBAPIError, httpx.HTTPStatusError):
                delay = f"{item['kind']}: It could not be read from Orthanc or the database."
            except Exception as error:  # one strange object must not hold up the destination
                item.update(sent=False, reason=f"It could not be prepared for sending ({type(error).__name__}).")
            tried = True
        self.ledger.write(deliveries.conclude, delivery.number, job_id, items, delay)
        sent = sum(bool(item.get("sent")) for item in items)
        log.info(
            "Report %s, %s: %s has %d of %d objects", delivery.report_uid, delivery.purpose, self.name, sent, len(items)
        )
        return None

    def file_of(self, delivery: Delivery, item: dict[str, Any]) -> bytes:
        if "withdraws" in item:
            assert delivery.stub
            made = withdrawal(delivery.stub, [Cited(*cited) for cited in item["withdraws"]], VERSION)
            return next(encoded(dataset) for dataset in made if dataset.Modality == item["kind"])
        if "review" in item:
            return self.ledger.read(reviews.content_of, item["review"])
        if (file := self.orthanc.file(item["instance"])) is None:
            raise Refused("It is no longer in Orthanc. Analyse the image again.")
        return file
