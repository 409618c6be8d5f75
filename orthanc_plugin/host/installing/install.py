"""Adds our script to a hospital's Orthanc, beside any script that it has, and takes it out again."""

import json
import os
import pwd
import shutil
from collections.abc import Iterator
from pathlib import Path

from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import AutoRouting
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.host.attachment import attached, how_to_enable, probe
from orthanc_plugin.host.installing.auto_routing import doubts_about
from orthanc_plugin.host.installing.configuration_files import (
    ADDED,
    Change,
    Named,
    adding,
    files_of,
    listing_lua,
    lua_scripts,
    named_script,
    naming,
    read,
    require_scripts_in_files,
    rewrite,
    script_in_section,
)
from orthanc_plugin.host.script_setup import HIDING_LUA, PACKAGE, SCRIPT, SCRIPT_SETTINGS, write_script
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.web.ohif import ROOT, viewer_folder

CHOOSE_ROUTING = """This Orthanc's scripts may pass our results on unreviewed, and we cannot prevent it:
{doubts}
Nothing was changed. Choose under [orthanc] in our configuration, and run `install` again:
  auto_routing = "checked"  # they send no whole studies, or now leave out the Manufacturer "orthanc-retina"
  auto_routing = "allow"    # they may send our results, unreviewed and without later withdrawals"""


def existing_script(named: Named) -> str | None:
    """Returns the hospital's own script. Once we are installed, only our settings still name it."""
    if Path(named.script).name == SCRIPT.name:
        existing: str | None = json.loads(Path(named.script).with_name(SCRIPT_SETTINGS).read_bytes())["existing_script"]
        return existing
    return named.script


def has_ohif(orthanc: Orthanc) -> bool:
    """Whether /ohif/ may be the hospital's. An earlier installation of ours redirects from it, or names itself."""
    answer = probe(orthanc, "GET", "/ohif/app-config.js")
    is_ours = answer.headers.get("location", "").startswith(ROOT) or "orthanc-retina" in answer.text
    return "ohif" in orthanc.get("/plugins") or not (answer.status_code == 404 or is_ours)


def user_id(user: str) -> int:
    """A number also names a user that exists only in Orthanc's container."""
    try:
        return int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid
    except KeyError:
        raise CannotRun(f"There is no user {user}. Name the one that runs Orthanc with --orthanc-user.") from None


def copy_viewer(target: Path) -> None:
    source = viewer_folder()
    shutil.rmtree(target, ignore_errors=True)
    for path in filter(Path.is_file, source.rglob("*")):  # The modes are not copied, as they may be private.
        (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def installation(
    settings: Settings, orthanc: Orthanc, configuration: Path, folder: Path, orthanc_user: str
) -> Iterator[Change]:
    require_scripts_in_files()
    target, named, owner = attached(settings), named_script(configuration), user_id(orthanc_user)
    existing, script = existing_script(named) if named else script_in_section(configuration), str(folder / SCRIPT.name)
    if "python" not in orthanc.get("/plugins"):
        raise CannotRun(f"This Orthanc has no Python plugin. {how_to_enable('orthanc-python', 'PYTHON')}")
    if existing and "${" in existing:
        raise CannotRun(f"PythonScript is {existing!r}. Write the path itself there first.")
    doubts = list(doubts_about(Path(existing) if existing else None, lua_scripts(configuration)))
    if doubts and target.auto_routing is AutoRouting.EXCLUDE:
        raise CannotRun(CHOOSE_ROUTING.format(doubts="\n".join(f"- {doubt}" for doubt in doubts)))
    viewer, hides_results = folder / "ohif", target.auto_routing is not AutoRouting.ALLOW

    def write() -> None:
        os.umask(0o022)
        write_script(folder, settings, target, viewer, existing, has_ohif=has_ohif(orthanc))
        os.chown(folder / SCRIPT_SETTINGS, owner, -1)

    hidden = ", with our results hidden from it" * hides_results
    first = f", which first runs {existing!r} as Orthanc did{hidden}" if existing else ""
    yield Change(f"Write {script}{first}, and its settings, which only {orthanc_user} can read", write)
    yield Change(f"Copy our viewer to {viewer}, to be served at {ROOT}", lambda: copy_viewer(viewer))
    if not named:
        yield adding(configuration, script)
    elif named.script != script:
        yield naming(named, script)
    lua = folder / HIDING_LUA if hides_results else None
    yield from filter(None, (listing_lua(file, lua) for file in files_of(configuration)))


def removal(configuration: Path) -> Iterator[Change]:
    named = named_script(configuration)
    if not named or Path(named.script).name != SCRIPT.name:
        raise CannotRun(f"{configuration} does not name our script, so there is nothing to undo.")
    existing, folder, text = existing_script(named), Path(named.script).parent, read(named.file)
    if ADDED.search(text):
        yield Change(f"In {named.file}, remove PythonScript", lambda: rewrite(named.file, ADDED.sub("", text)))
    elif existing is not None:
        yield naming(named, existing)
    else:
        raise CannotRun(f"The PythonScript line in {named.file} was edited. Remove it by hand, and then {folder}.")
    yield from filter(None, (listing_lua(file, None) for file in files_of(configuration)))

    def remove_files() -> None:
        for name in ("ohif", PACKAGE, "__pycache__"):
            shutil.rmtree(folder / name, ignore_errors=True)
        for name in (SCRIPT.name, SCRIPT_SETTINGS):
            (folder / name).unlink()
        if not (any(folder.iterdir()) or folder.is_mount()):
            folder.rmdir()

    yield Change(f"Delete our script, its settings and OHIF from {folder}", remove_files)
