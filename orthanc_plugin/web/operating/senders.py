"""The devices that our own Orthanc has turned away, as its log tells of them.

Orthanc refuses an association before any callback runs, so the log is the only trace. Anyone who reaches the DICOM
port chooses the AE title in it, and how often it appears.
"""

import contextlib
import datetime
import json
import os
import re
from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path
from typing import TypedDict

from pydantic import ValidationError

from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Sender
from orthanc_plugin.data_folder import DataFolder

MOST_SENDERS = 20
LOG_TAIL_BYTES = 1_000_000
SHOWN_FOR = datetime.timedelta(days=14)
# The second wording is that of an Orthanc that admits every association, and checks each request.
REFUSAL = re.compile(
    r"^W(?P<time>\d{4} \d\d:\d\d:\d\d)[^\]\n]*\] (?:\(dicom\) )?Rejected "
    r'(?:association for remote AET |(?:Echo|Store) request from remote DICOM modality with AET ")'
    r'(?P<aet>.{0,16})(?: on IP |" and hostname ")(?P<host>[\d.]{7,15})"?$',
    re.MULTILINE,
)


class TurnedAway(TypedDict):
    aet: str
    host: str
    last: str  # in the server's time zone
    attempts: int
    listed_hosts: list[str]  # those that the settings allow this title, as when a camera has a new address
    lines: str | None  # None where the title is not a valid one, and so cannot be listed


def turned_away(folder: DataFolder, settings: Settings) -> list[TurnedAway]:
    """Lists the refused senders, the latest first, leaving out those that the settings allow by now."""
    senders: dict[tuple[str, str], TurnedAway] = {}
    for time, aet, host in reversed(list(refusals_in(folder.orthanc_log))):
        if (aet, host) not in senders and len(senders) < MOST_SENDERS and not settings.stores_from(aet, host):
            senders[aet, host] = TurnedAway(
                aet="".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in aet),
                host=host,
                last=time.astimezone().isoformat(),
                attempts=0,
                listed_hosts=[str(sender.host) for sender in settings.senders_called(aet)],
                lines=lines_to_add(aet, host),
            )
        if (aet, host) in senders:
            senders[aet, host]["attempts"] += 1
    return list(senders.values())


def refusals_in(log: Path) -> Iterator[tuple[datetime.datetime, str, str]]:
    """Yields the recent refusals as time, AE title and address. An attached worker has no such log."""
    now = datetime.datetime.now()
    with contextlib.suppress(FileNotFoundError), open(log, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - LOG_TAIL_BYTES))
        for found in REFUSAL.finditer(file.read(LOG_TAIL_BYTES).decode(errors="replace")):
            # The log gives no year. A day's grace allows for a clock that has since been set back.
            for year in (now.year, now.year - 1):
                with contextlib.suppress(ValueError):
                    time = datetime.datetime.fromisoformat(f"{year}{found['time']}")
                    if -datetime.timedelta(days=1) < now - time < SHOWN_FOR:
                        yield time, found["aet"].strip(), str(IPv4Address(found["host"]))


def lines_to_add(aet: str, host: str) -> str | None:
    """A valid title is printable ASCII, which JSON quotes just as TOML does."""
    try:
        sender = Sender(aet=aet)
    except ValidationError:
        return None
    return f'[[sender]]\naet = {json.dumps(sender.aet)}\nhost = "{host}"'
