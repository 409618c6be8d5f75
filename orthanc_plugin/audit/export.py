"""Records as CSV that Excel reads rightly, or as JSON Lines."""

import csv
import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Iterable, Iterator
from typing import TextIO

from orthanc_plugin.audit.records import COLUMNS, Record
from orthanc_plugin.report.results import Status

LEFT_OUT = ("patient_name", "birth_date", "accession", "comment", "time", "file")
RENAMED = ("patient_id", "report_uid", "study_uid", "reviewer")
IDENTIFIERS = ("patient_id", "accession")
FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")  # noqa: RUF001  (Excel takes the wide forms too)
# Excel would turn these into a number or a date that no longer reads the same.
ALTERED = re.compile(r"(?!([1-9]\d{0,10}|0)$)([\d.,:/ -]+|\d+[Ee][+-]?\d+|[A-Za-z]{3,9}[ -]?\d{1,2}|TRUE|FALSE)$")
MONTHS = re.compile("JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC|TRUE|FALSE|[^A-Z]", re.IGNORECASE)


def anonymised(records: Iterable[Record]) -> Iterator[Record]:
    """Identifiers become pseudonyms that hold within this export alone, and a date becomes its month."""
    key = secrets.token_bytes()
    for record in records:
        kept = {name: value for name, value in record.items() if name not in LEFT_OUT}
        for name in (name for name in RENAMED if kept.get(name)):
            kept[name] = "x" + hmac.new(key, kept[name].encode(), hashlib.sha256).hexdigest()[:12]
        if kept.get("status") == Status.FAILED:
            kept["reason"] = None  # A decoder's complaint may quote the header.
        yield kept | {"study_date": (kept.get("study_date") or "")[:7]}


def cell(name: str, value: object, decimal: str) -> str:
    if isinstance(value, float):
        return f"{value:.10f}".rstrip("0").replace(".", decimal)
    words = "" if value is None else str(value)
    is_risky = FORMULA.match(words) or (name in IDENTIFIERS and ALTERED.match(words) and MONTHS.match(words))
    return f"'{words}" if isinstance(value, str) and is_risky else words


def write_csv(records: Iterable[Record], file: TextIO, semicolons: bool) -> None:
    file.write("\ufeff")  # Without this mark, Excel reads the file in the system's code page.
    writer = csv.writer(file, delimiter=";" if semicolons else ",", quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    writer.writerows([cell(name, row.get(name), "," if semicolons else ".") for name in COLUMNS] for row in records)


def write_json_lines(records: Iterable[Record], file: TextIO) -> None:
    for record in records:
        print(json.dumps({name: None if record.get(name) == "" else record.get(name) for name in COLUMNS}), file=file)
