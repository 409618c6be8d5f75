"""An earlier release's own code, to make what its users have stored."""

import subprocess
import sys
from pathlib import Path

import pytest

RELEASES = {"0.1.0": "8628c73"}


def command_of(version, folder):
    """Unpacks the release from the repository's history, and gives a command that runs it."""
    archive = subprocess.run(["git", "archive", RELEASES[version]], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"release {version} is not in this checkout's history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    (metadata := folder / f"orthanc_retina-{version}.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: orthanc-retina\nVersion: {version}\n")
    installed = Path(sys.executable).with_name("orthanc-retina")
    (command := folder / "orthanc-retina").write_text(f'#!/bin/sh\nPYTHONPATH="{folder}" exec "{installed}" "$@"\n')
    command.chmod(0o755)
    return command
