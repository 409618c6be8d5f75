"""The `install` command, which adds our pages to an existing Orthanc."""

from pathlib import Path

from orthanc_plugin.cli.console import console
from orthanc_plugin.config import Settings
from orthanc_plugin.host.attachment import attached, client_of, require_orthanc
from orthanc_plugin.host.installing.authorization import RULES_TO_ADD, forbidden_routes, has_plugin
from orthanc_plugin.host.installing.install import installation, removal

OTHER_PROGRAMS = (
    "Results are stored in Orthanc like any other instance. If another program routes from this Orthanc, it will pass "
    'them on, unreviewed, unless it skips the Manufacturer "orthanc-retina".'
)


def run(settings: Settings, configuration: Path, folder: Path, orthanc_user: str, undo: bool, dry_run: bool) -> None:
    notes = []
    if undo:
        changes = list(removal(configuration))
    else:
        require_orthanc(orthanc := client_of(settings))
        changes = list(installation(settings, orthanc, configuration, folder, orthanc_user))
        notes.append(OTHER_PROGRAMS)
        if has_plugin(orthanc) and any(forbidden_routes(orthanc, attached(settings).token_header)):
            notes.append(f"The authorization plugin refuses our routes. {RULES_TO_ADD}")
    for change in changes:
        console.print(f"- {change.words}", soft_wrap=True)
        if not dry_run:
            change.make()
    if dry_run:
        notes.append("This was a dry run: nothing was changed.")
    else:
        notes.append("Restart Orthanc for this to take effect.")
        if not undo:
            notes.append(
                f"The pages at /retina/ need a worker at {attached(settings).page_host}, as Orthanc knows it. "
                "`install --undo` takes all this back."
            )
    console.print("\n".join(notes), soft_wrap=True)
