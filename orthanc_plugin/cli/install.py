"""`install`."""

from pathlib import Path

from orthanc_plugin.cli.console import console
from orthanc_plugin.config import Settings
from orthanc_plugin.host.install import installation, removal

ROUTING = (
    "Results are stored in Orthanc like any other instance. Auto-routing that this Orthanc already does, by Lua, "
    "Python or another program, will pass them on, unreviewed. To leave them out, have it skip the Manufacturer "
    '"orthanc-retina".'
)


def run(settings: Settings, configuration: Path, folder: Path, orthanc_user: str, undo: bool, dry_run: bool) -> None:
    changes = list(removal(configuration) if undo else installation(settings, configuration, folder, orthanc_user))
    for change in changes:
        console.print(f"- {change.words}", soft_wrap=True)
        if not dry_run:
            change.make()
    if not undo:
        console.print(ROUTING, soft_wrap=True)
    if dry_run:
        console.print("This was a dry run: nothing was changed.")
    else:
        then = (
            "" if undo else " The pages at /retina/ need a worker on this host. `install --undo` takes all this back."
        )
        console.print(f"Restart Orthanc for this to take effect.{then}", soft_wrap=True)
