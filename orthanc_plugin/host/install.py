"""Adds our script to an Orthanc on this host, beside any script that it has, and takes it out again."""

import json
import os
import pwd
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from orthanc_plugin.config import Settings
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.host.attachment import attached, client_of, require_orthanc
from orthanc_plugin.host.script_setup import SCRIPT, SCRIPT_SETTINGS, page_secret, script_files
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.web.ohif import viewer_folder

TEXT = r'"(?:\\.|[^"\\])*"'
MARK = "/* orthanc-retina */"
ADDED = re.compile(rf'\n  "PythonScript" : {TEXT},? {re.escape(MARK)}')


class Change(NamedTuple):
    words: str
    make: Callable[[], object]


class Named(NamedTuple):
    """Where Orthanc's configuration names its script."""

    file: Path
    span: tuple[int, int]
    script: str


def read(file: Path) -> str:
    return file.read_bytes().decode(errors="surrogateescape")


def rewrite(file: Path, text: str) -> None:
    """In place, so that its owner and mode stay."""
    file.write_bytes(text.encode(errors="surrogateescape"))


def without_comments(text: str) -> str:
    """Blanks stand in their place, so that each offset still holds."""
    return re.sub(rf"({TEXT})|//[^\n]*|/\*.*?\*/", lambda found: found[1] or " " * len(found[0]), text, flags=re.DOTALL)


def files_of(configuration: Path) -> list[Path]:
    files = (
        [path for path in sorted(configuration.iterdir()) if path.suffix.lower() == ".json"]
        if configuration.is_dir()
        else [configuration]
    )
    if not files:
        raise CannotRun(f"{configuration} holds no configuration of Orthanc. Name it with --orthanc-config.")
    return files


def named_script(configuration: Path) -> Named | None:
    for file in files_of(configuration):
        if found := re.search(rf'"PythonScript"\s*:\s*({TEXT})', without_comments(read(file))):
            return Named(file, found.span(1), json.loads(found[1]))
    return None


def script_in_section(configuration: Path) -> str | None:
    """Newer plugins also read Python.Path, over which our PythonScript takes precedence."""
    section = rf'"Python"\s*:\s*\{{(?:{TEXT}|[^"{{}}])*?"Path"\s*:\s*({TEXT})'
    found = (re.search(section, without_comments(read(file))) for file in files_of(configuration))
    return next((json.loads(own[1]) for own in found if own), None)


def naming(named: Named, script: str) -> Change:
    text, (start, end) = read(named.file), named.span
    words = f"In {named.file}, change PythonScript from {named.script!r} to {script!r}"
    return Change(
        words, lambda: rewrite(named.file, text[:start] + json.dumps(script, ensure_ascii=False) + text[end:])
    )


def adding(configuration: Path, script: str) -> Change:
    files = files_of(configuration)
    file = next((own for own in files if own.name == "orthanc.json"), files[0])
    if not (opening := re.search(r"\{(?=\s*(\})?)", without_comments(text := read(file)))):
        raise CannotRun(f"{file} is not a configuration of Orthanc. Name it with --orthanc-config.")
    line = f'\n  "PythonScript" : {json.dumps(script, ensure_ascii=False)}{"" if opening[1] else ","} {MARK}'
    added = text[: opening.end()] + line + text[opening.end() :]
    return Change(f"In {file}, add PythonScript {script!r}", lambda: rewrite(file, added))


def existing_script(named: Named) -> str | None:
    """The hospital's own. Once we are installed, only our settings still name it."""
    if Path(named.script).name == SCRIPT.name:
        existing: str | None = json.loads(Path(named.script).with_name(SCRIPT_SETTINGS).read_bytes())["existing_script"]
        return existing
    return named.script


def has_ohif(orthanc: Orthanc) -> bool:
    """Whether /ohif/ is the hospital's. A plugin serves it, or a folder does; ours is known by its configuration."""
    if "ohif" in orthanc.get("/plugins"):
        return True
    answer = orthanc.request("GET", "/ohif/app-config.js")
    return answer.is_success and "orthanc-retina" not in answer.text


def installation(settings: Settings, configuration: Path, folder: Path, orthanc_user: str) -> Iterator[Change]:
    to, named = attached(settings), named_script(configuration)
    existing, script = existing_script(named) if named else script_in_section(configuration), str(folder / SCRIPT.name)
    require_orthanc(orthanc := client_of(settings))
    if "python" not in orthanc.get("/plugins"):
        raise CannotRun("This Orthanc has no Python plugin: apt install orthanc-python, and restart it.")
    if existing and "${" in existing:
        raise CannotRun(f"PythonScript is {existing!r}. Write the path itself there first.")
    try:
        owner = pwd.getpwnam(orthanc_user)
    except KeyError:
        raise CannotRun(
            f"There is no user {orthanc_user}. Name the one that runs Orthanc with --orthanc-user."
        ) from None
    viewer = folder / "ohif"
    files = script_files(
        settings, page_secret(to.url, to.password), to.page_port, viewer, existing, has_ohif=has_ohif(orthanc)
    )

    def write_script() -> None:
        os.umask(0o022)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SCRIPT_SETTINGS).touch(0o600)
        os.chown(folder / SCRIPT_SETTINGS, owner.pw_uid, owner.pw_gid)
        for name, content in files.items():
            (folder / name).write_bytes(content)

    def copy_viewer() -> None:
        source = viewer_folder()
        shutil.rmtree(folder / "ohif", ignore_errors=True)
        for path in (path for path in source.rglob("*") if path.is_file()):  # not its modes, which may be private
            (copy := folder / "ohif" / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)

    first = f", which first runs {existing!r} as Orthanc did" if existing else ""
    yield Change(f"Write {script}{first}, and its settings, which only {orthanc_user} can read", write_script)
    yield Change(f"Copy our viewer to {viewer}, to be served at /retina/viewer/", copy_viewer)
    if not named:
        yield adding(configuration, script)
    elif named.script != script:
        yield naming(named, script)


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

    def remove_files() -> None:
        for name in ("ohif", "__pycache__"):
            shutil.rmtree(folder / name, ignore_errors=True)
        for name in (SCRIPT.name, SCRIPT_SETTINGS):
            (folder / name).unlink()
        if not any(folder.iterdir()):
            folder.rmdir()

    yield Change(f"Delete our script, its settings and OHIF from {folder}", remove_files)
