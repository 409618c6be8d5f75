"""The `export` command, which writes results as a table."""

import datetime
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from orthanc_plugin.audit.export import anonymised, write_csv, write_json_lines
from orthanc_plugin.audit.holdings import in_folders
from orthanc_plugin.audit.records import Record, from_folders, from_orthanc
from orthanc_plugin.cli.console import console
from orthanc_plugin.config import Settings
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.host.attachment import existing_ledger, running_orthanc
from orthanc_plugin.ledger.shown.views import Filter

UNDATED = "undated"


def records_of(paths: list[Path], data_dir: Path | None, wanted: Filter, settings: Settings) -> Iterator[Record]:
    if paths:
        if data_dir or any(DataFolder(path).ledger.exists() for path in paths):
            raise CannotRun("Give folders of results, or a server's data folder as --data-dir, but not both.")
        return from_folders(in_folders(paths), settings.limits)
    folder = DataFolder(data_dir) if data_dir else None
    if not (ledger := existing_ledger(folder, settings)):
        raise CannotRun("Name folders of results, or a server's or worker's --data-dir.")
    return from_orthanc(running_orthanc(folder, settings), ledger, wanted)


def run(
    paths: list[Path],
    out: Path,
    first: datetime.date | None,
    last: datetime.date | None,
    anonymous: bool,
    semicolons: bool,
    data_dir: Path | None,
    settings: Settings,
) -> None:
    if (form := out.suffix.lower()) not in (".csv", ".jsonl"):
        raise CannotRun("--out: expected a name that ends in .csv or .jsonl")
    if first and last and first > last:
        raise CannotRun("--from is after --to.")
    found, tally = records_of(paths, data_dir, Filter(first=first, last=last), settings), Counter[str]()

    def in_range() -> Iterator[Record]:
        for record in found:
            if not (day := record.get("study_date")) and (first or last):
                tally[UNDATED] += record["record"] == "outcome"
            elif not day or str(first or day) <= day <= str(last or day):
                tally[record["record"]] += 1
                yield record

    records, partial = anonymised(in_range()) if anonymous else in_range(), out.with_name(f".{out.name}.partial")
    os.umask(0o077)
    try:
        with open(partial, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            write_csv(records, file, semicolons) if form == ".csv" else write_json_lines(records, file)
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)
    counts = ", ".join(f"{kind}s {tally[kind]:,}" for kind in ("outcome", "measurement", "review", "withdrawal"))
    console.print(f"Wrote {out}: {counts}.", soft_wrap=True)
    if tally[UNDATED]:
        console.print(f"{tally[UNDATED]:,} images state no date, and are left out.")
