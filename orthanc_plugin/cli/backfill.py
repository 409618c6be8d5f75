"""The `backfill` command, which queues the images that Orthanc held before a worker attached."""

import datetime
from pathlib import Path

from orthanc_plugin.cli.console import console
from orthanc_plugin.config import Settings
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.host.attachment import client_of, existing_ledger, require_orthanc
from orthanc_plugin.jobs.watching.backfill import ask_for_study, studies_between
from orthanc_plugin.ledger import instances


def run(data_dir: Path, first: datetime.date, last: datetime.date, forward: bool, settings: Settings) -> None:
    if first > last:
        raise CannotRun("--from is after --to.")
    require_orthanc(orthanc := client_of(settings))
    if not (ledger := existing_ledger(DataFolder(data_dir), settings)) or ledger.read(instances.cursor) is None:
        raise CannotRun("No worker has attached yet with this --data-dir and --config. Start one first.")
    vouches = any(rule.pipeline for rule in settings.rule)
    studies = studies_between(orthanc, first, last)
    counts = [ask_for_study(orthanc, ledger, study, vouches, forward) for study in studies]
    console.print(
        f"{sum(counts):,} instances of {sum(map(bool, counts)):,} studies will be analysed while no new image waits. "
        f"Their results will {'' if forward else 'not '}be forwarded.",
        soft_wrap=True,
    )
