"""The `verify` command, which checks stored results and the audit trail."""

from collections.abc import Iterator
from pathlib import Path

from orthanc_plugin.analysis import load_models
from orthanc_plugin.audit.check import Verdict
from orthanc_plugin.audit.holdings import in_folders, in_study
from orthanc_plugin.audit.verify import against_the_trail, verify
from orthanc_plugin.cli.console import console
from orthanc_plugin.config import Settings
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.host.attachment import existing_ledger, running_orthanc
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger import trail
from pipelines.inference.heap import share_memory


def studies_called(name: str, orthanc: Orthanc) -> list[str]:
    for keyword in ("StudyInstanceUID", "AccessionNumber"):
        if found := orthanc.studies_with(keyword, name):
            return found
    raise CannotRun(f"Orthanc holds no study with the UID or accession number {name}.")


def run(
    paths: list[Path], study: str | None, rerun: bool, head: str | None, data_dir: Path | None, settings: Settings
) -> int:
    data_dir = data_dir or next((path for path in paths if DataFolder(path).ledger.exists()), None)
    folder = DataFolder(data_dir) if data_dir else None
    ledger = existing_ledger(folder, settings) if folder or study or not paths else None
    if not (ledger or ((paths or study) and not head)):
        raise CannotRun("Name folders of results, a --study, or, for the audit trail, a --data-dir.")
    share_memory()
    models = load_models(settings) if rerun else None

    def verdicts() -> Iterator[Verdict]:
        if paths:
            yield from verify(in_folders(paths), models)
        if study:
            for study_id in studies_called(study, orthanc := running_orthanc(folder, settings)):
                yield from verify(holdings := in_study(orthanc, study_id), models)
                if ledger:
                    yield from against_the_trail(holdings, ledger.read(trail.objects_of, study_id))

    found = []
    for verdict in verdicts():
        found.append(verdict)
        state = "DIFFERS" if verdict.differences else f"agrees; numbers recomputed: {verdict.agreed}"
        console.print(
            "\n    ".join([f"{verdict.name}: {state}", *verdict.differences, *verdict.unchecked]), soft_wrap=True
        )
    if (paths or study) and not found:
        raise CannotRun("There is no report of ours there.")
    differences = sum(len(verdict.differences) for verdict in found)
    if ledger:
        count, last, faults = ledger.read(trail.check, head)
        state = "BROKEN" if faults else f"whole; {count:,} events; head {last or 'none'}"
        console.print("\n    ".join([f"Audit trail: {state}", *faults]), soft_wrap=True)
        differences += len(faults)
    console.print(f"Differences: {differences}.")
    return 1 if differences else 2 if any(verdict.rerun_failed for verdict in found) else 0
