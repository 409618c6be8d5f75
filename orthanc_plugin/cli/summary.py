"""The table of outcomes that `analyze` and `demo` print."""

from collections import Counter

from rich.table import Column, Table

from dicom_io.write.origin import NOTICE
from orthanc_plugin.cli.console import console
from orthanc_plugin.report.results import Result, Status


def print_summary(results: list[tuple[str, Result]]) -> None:
    image, findings = Column("Image", overflow="fold"), Column("Findings", overflow="fold")
    table = Table(image, "Status", "Triage", "Kind", "Eye", findings, show_lines=True)
    for name, result in results:
        level = result.triage.level if result.triage else None
        table.add_row(name, result.status, level, result.pipeline, result.laterality, "\n".join(result.in_words()))
    console.print(table)
    tally = Counter(result.status for _, result in results)
    console.print(", ".join(f"{tally[status]} {status}" for status in Status) + f". {NOTICE}.", soft_wrap=True)


def exit_status(results: list[tuple[str, Result]]) -> int:
    return int(any(result.status is Status.FAILED for _, result in results))
