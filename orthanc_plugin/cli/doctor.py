"""The `doctor` command, which checks an installation, or says what would become of some files."""

from collections import Counter
from pathlib import Path

from pydicom import Dataset
from rich.table import Column, Table

from dicom_io.provenance import device_of
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import is_own_result, recognise
from orthanc_plugin.cli.console import console
from orthanc_plugin.config import Settings
from orthanc_plugin.config.routing import Priority
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.host.checks.findings import Level
from orthanc_plugin.host.checks.sender_checks import calling_title
from orthanc_plugin.inputs import files_in, printable, read_dicom
from orthanc_plugin.jobs.rules import Route, route, written_by
from pipelines.model.scan import Kind, Unsupported

SKIPPED, FAILED = "skipped", "unreadable"


def check_installation(settings: Settings, file: Path | None, data_dir: Path | None, calling_aet: str | None) -> int:
    from orthanc_plugin.host.checks.doctor import examine

    levels: Counter[Level] = Counter()
    for name, finding in examine(settings, file, DataFolder(data_dir) if data_dir else None, calling_aet):
        console.print(f"{finding.level:8}{name:11}{finding.words}", soft_wrap=True)
        levels[finding.level] += 1
    console.print(f"Failed: {levels[Level.FAILED]}. Warnings: {levels[Level.WARNING]}.")
    return int(bool(levels[Level.FAILED]))


def check_files(paths: list[Path], calling_aet: str | None, settings: Settings) -> int:
    tally: Counter[tuple[str, str]] = Counter()
    for path in files_in(paths):
        device, why = "No DICOM image", []
        try:
            header = read_dicom(path, header_only=True)
            device = device_of(header) or "Unnamed device"
            way = route(settings.rule, header, written_by(header) if calling_aet is None else calling_aet)
            why = [*way.why, *([] if way.name else ["no rule is met"])]
            fate = words = pipeline_for(header, way)
            words += f", at {way.priority} priority" * (way.priority is not Priority.NORMAL)
        except Unsupported as reason:
            fate, words = SKIPPED, f"{SKIPPED}. {reason}"
        except Exception as error:  # A header's values are parsed only when they are read.
            cause = error if isinstance(error, Unreadable | OSError) else "The header is damaged."
            fate, words = FAILED, f"{FAILED}. {cause}"
        tally[device, fate] += 1
        console.print("\n    ".join([f"{printable(path)}: {words}", *why]), soft_wrap=True)
    if not tally:
        raise CannotRun(f"There are no files in {', '.join(map(printable, paths))}.")
    fates = [*Kind, SKIPPED, FAILED]
    table = Table(Column("Device", overflow="fold"), *fates, caption="Files, by their headers alone")
    for device in sorted({device for device, _ in tally}):
        table.add_row(device, *(str(tally[device, fate]) for fate in fates))
    console.print(table)
    for finding in calling_title(settings, calling_aet):
        console.print(finding.words, soft_wrap=True)
    return int(any(fate == FAILED for _, fate in tally))


def pipeline_for(header: Dataset, way: Route) -> str:
    if is_own_result(header):
        raise Unsupported("This is a result of this software.")
    if reason := way.refusal(header):
        raise Unsupported(reason)
    return recognise(header, way.vouched)
