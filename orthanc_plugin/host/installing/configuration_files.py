"""Reads and edits the configuration files of a hospital's Orthanc, keeping their comments and layout."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from orthanc_plugin.errors import CannotRun

TEXT = r'"(?:\\.|[^"\\])*"'
MARK = "/* orthanc-retina */"
ADDED = re.compile(rf'\n  "PythonScript" : {TEXT},? {re.escape(MARK)}')
ADDED_LUA = re.compile(rf", {TEXT} {re.escape(MARK)}")
SCRIPT_VARIABLES = ("ORTHANC__PYTHON_SCRIPT", "ORTHANC__PYTHON__PATH", "ORTHANC__LUA_SCRIPTS")
SCRIPT_KEYS = r'"(PythonScript|Python|LuaScripts)"\s*:'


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
    """Writes the file in place, so that its owner and mode stay."""
    file.write_bytes(text.encode(errors="surrogateescape"))


def without_comments(text: str) -> str:
    """Puts blanks in place of the comments, so that each offset still holds."""
    return re.sub(rf"({TEXT})|//[^\n]*|/\*.*?\*/", lambda found: found[1] or " " * len(found[0]), text, flags=re.DOTALL)


def files_of(configuration: Path) -> list[Path]:
    files = (
        [path for path in sorted(configuration.iterdir()) if path.suffix.lower() == ".json"]
        if configuration.is_dir()
        else [configuration]
    )
    if not files:
        raise CannotRun(
            f"{configuration} holds no configuration of Orthanc. Name it with --orthanc-config. If all of it is in "
            "the environment, as it may be in the orthancteam/orthanc image, mount a file orthanc.json that holds {}."
        )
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
    return next((json.loads(match[1]) for match in found if match), None)


def naming(named: Named, script: str) -> Change:
    text, (start, end) = read(named.file), named.span
    words = f"In {named.file}, change PythonScript from {named.script!r} to {script!r}"
    return Change(
        words, lambda: rewrite(named.file, text[:start] + json.dumps(script, ensure_ascii=False) + text[end:])
    )


def adding(configuration: Path, script: str) -> Change:
    files = files_of(configuration)
    file = next((file for file in files if file.name == "orthanc.json"), files[0])
    if not (opening := re.search(r"\{(?=\s*(\})?)", without_comments(text := read(file)))):
        raise CannotRun(f"{file} is not a configuration of Orthanc. Name it with --orthanc-config.")
    line = f'\n  "PythonScript" : {json.dumps(script, ensure_ascii=False)}{"" if opening[1] else ","} {MARK}'
    added = text[: opening.end()] + line + text[opening.end() :]
    return Change(f"In {file}, add PythonScript {script!r}", lambda: rewrite(file, added))


def lua_list(text: str) -> list[re.Match[str]]:
    """The entries of LuaScripts in one file."""
    bare = without_comments(text)
    found = re.search(rf'"LuaScripts"\s*:\s*\[((?:{TEXT}|[^"\]])*)', bare)
    return list(re.compile(TEXT).finditer(bare, *found.span(1))) if found else []


def lua_scripts(configuration: Path) -> list[Path]:
    """Lists the hospital's own Lua scripts. Orthanc takes a relative path from the folder of its configuration."""
    return [
        file.parent / json.loads(entry[0])
        for file in files_of(configuration)
        for entry in lua_list(ADDED_LUA.sub("", read(file)))
    ]


def listing_lua(file: Path, script: Path | None) -> Change | None:
    """Makes ours the last of the file's Lua scripts, if it has any. With None, takes ours out."""

    def edited() -> str:
        """The file is read anew, since another change may have been made to it meanwhile."""
        text = ADDED_LUA.sub("", read(file))
        if not (script and (entries := lua_list(text))):
            return text
        end = entries[-1].end()
        return f"{text[:end]}, {json.dumps(str(script), ensure_ascii=False)} {MARK}{text[end:]}"

    if edited() == read(file):
        return None
    words = f"add {str(script)!r} to" if ADDED_LUA.search(edited()) else "remove our script from"
    return Change(f"In {file}, {words} LuaScripts", lambda: rewrite(file, edited()))


def require_scripts_in_files() -> None:
    """The orthancteam/orthanc image lets the environment override the files, so our edits would have no effect."""
    for name, value in os.environ.items():
        if name in SCRIPT_VARIABLES or (name == "ORTHANC_JSON" and re.search(SCRIPT_KEYS, without_comments(value))):
            raise CannotRun(f"{name} names Orthanc's scripts. Move that setting into a file in /etc/orthanc first.")
