"""Runs the script that an Orthanc had before ours, and keeps our results out of its auto-routing."""

import importlib
import json
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orthanc

from .settings import SETTINGS

change_callbacks: list[Callable[[int, int, str], None]] = []
explorer_scripts: list[str] = []


def run_existing_script(path: Path) -> None:
    """Orthanc takes one script, one change callback and one Explorer extension, so we collect the other's."""
    register_on_stored = orthanc.RegisterOnStoredInstanceCallback

    def register_for_others(callback: Callable[[Any, str], None]) -> None:
        def on_stored(dicom: Any, instance_id: str) -> None:
            if not is_hidden(f"/instances/{instance_id}/series"):
                callback(dicom, instance_id)

        register_on_stored(on_stored)

    replacements = {
        "RegisterOnChangeCallback": change_callbacks.append,
        "RegisterOnStoredInstanceCallback": register_for_others,
        "ExtendOrthancExplorer": explorer_scripts.append,
    }
    originals = {name: getattr(orthanc, name) for name in replacements}
    vars(orthanc).update(replacements)
    sys.path.insert(0, str(path.absolute().parent))
    importlib.import_module(path.stem)
    vars(orthanc).update(originals)


def is_hidden(series_path: str) -> bool:
    """Each of our results is a series of its own, with our name as its Manufacturer."""
    if not SETTINGS["hides_results"]:
        return False
    try:
        series = json.loads(orthanc.RestApiGet(series_path).decode(errors="replace"), strict=False)
    except Exception:  # It has been deleted, so it cannot be sent. What is raised differs between versions.
        return False
    return bool(series["MainDicomTags"].get("Manufacturer") == SETTINGS["manufacturer"])


def pass_change_on(change: int, level: int, resource: str) -> None:
    series_path = {
        orthanc.ResourceType.INSTANCE: f"/instances/{resource}/series",
        orthanc.ResourceType.SERIES: f"/series/{resource}",
    }.get(level)
    if not change_callbacks or (series_path and change != orthanc.ChangeType.DELETED and is_hidden(series_path)):
        return
    for callback in change_callbacks:
        try:
            callback(change, level, resource)
        except Exception:
            orthanc.LogError(traceback.format_exc())
