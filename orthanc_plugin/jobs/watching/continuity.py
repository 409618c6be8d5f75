"""Whether Orthanc is still the one that the ledger knows, and no older than the ledger."""

import zlib

from orthanc_plugin.jobs.orthanc import PAGE, Orthanc
from orthanc_plugin.ledger import instances
from orthanc_plugin.ledger.ledger import Ledger

SAMPLE = 100  # identifiers are hashes, so the first are a fair sample


def went_back(orthanc: Orthanc, ledger: Ledger) -> int | None:
    """Returns where the change log now ends, if that is before what we have read.

    With no entry to give, Orthanc reports a counter as the end. In the PostgreSQL index, the transaction that commits
    last sets that counter, so it can stay below the last entry. `?last` reads the entries themselves. These go when
    their images are deleted, so a counter that was once found to lag is remembered.
    """
    cursor = ledger.read(instances.cursor) or 0
    counter = orthanc.changes(cursor).last
    if counter >= cursor or counter == ledger.read(instances.cursor, instances.LAGGING_COUNTER):
        return None
    if (last_entry := orthanc.last_change()) >= cursor:
        ledger.write(instances.save_cursor, counter, instances.LAGGING_COUNTER)
        return None
    return max(counter, last_entry)


def server_of(orthanc: Orthanc) -> int:
    """Digests what Orthanc is called and where it listens. These may be changed, so alone this proves nothing."""
    system = orthanc.get("/system")
    return zlib.crc32(repr([system[key] for key in ("Name", "DicomAet", "DicomPort", "HttpPort")]).encode())


def is_another(orthanc: Orthanc, ledger: Ledger) -> bool:
    """The right Orthanc may hold none of our images too, if all were deleted. Its log then names all it holds."""
    sample, cursor = ledger.read(instances.ids_after, "", SAMPLE), ledger.read(instances.cursor) or 0
    if not sample or any(map(orthanc.instance, sample)):
        return False
    held = orthanc.get("/instances", since=0, limit=PAGE)
    if ledger.read(instances.known, held):
        return False
    if ledger.read(instances.cursor, instances.SERVER) not in (None, server_of(orthanc)):
        return True
    unexplained, done = set(held), False
    while unexplained and not done:
        new_instances, cursor, done, _ = orthanc.changes(cursor)
        unexplained.difference_update(new_instances)
    return went_back(orthanc, ledger) is not None or any(map(orthanc.instance, unexplained))
