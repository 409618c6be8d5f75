"""Finds what in a hospital's scripts may pass our results on, although we hide our instances and series from them.

Orthanc has no filter on what it sends. A script that sends a whole study sends our results in it, and only its text
can tell us so beforehand. The search errs towards doubt, which costs the operator one line in the settings.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

WIDER_EVENTS = re.compile(
    r"OnStable(Study|Patient)|OnUpdated\w+|OnHeartBeat|(STABLE|NEW)_(STUDY|PATIENT)|/changes\b"
    r"|\b(dofile|loadfile|require)(?=\s*[('\"])|orthanc_(tools|ext)\b"  # these bring in code that we do not read
)
SENDS = re.compile(r"SendTo|GetDicomForInstance|/(store|stow|transfers|archive|media|file)\b")
REACHES_FURTHER = re.compile(r"Parent(Study|Patient)|/(study|studies|patients?|tools/find|tools/lookup)\b")
HIDDEN_EVENTS = re.compile(r"NEW_INSTANCE|(NEW|STABLE|COMPLETED)_SERIES")
LUA_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|--\[(=*)\[.*?\]\2\]|--[^\n]*""", re.DOTALL)


def doubts_about(python_script: Path | None, lua_scripts: list[Path]) -> Iterator[str]:
    """Lua scripts share one interpreter, and so are read as one."""
    for scripts, code_of in (([python_script] if python_script else [], python_code), (lua_scripts, lua_code)):
        names = ", ".join(map(str, scripts))
        try:
            if doubt := doubt_in("\n".join(map(code_of, scripts))):
                yield f"{names}: {doubt}"
        except (OSError, SyntaxError, ValueError) as error:
            yield f"{names}: it cannot be read here ({error})"


def doubt_in(code: str) -> str | None:
    if found := WIDER_EVENTS.search(code):
        return f"it uses {found[0]}"
    if SENDS.search(code):
        if found := REACHES_FURTHER.search(code):
            return f"it sends, and uses {found[0]}"
        if "RegisterOnChangeCallback" in code and not HIDDEN_EVENTS.search(code):
            return "it may send on any change"
    return None


def python_code(script: Path) -> str:
    """Returns a script's code without comments, with the modules beside it that it imports. None of it is run."""
    trees, pending = {}, [script]
    while pending:
        if (file := pending.pop()) not in trees:
            trees[file] = ast.parse(file.read_bytes())
            for name in imported_by(trees[file]) - {"orthanc"}:
                pending += [*script.parent.glob(f"{name}.py"), *script.parent.glob(f"{name}/**/*.py")]
    return "\n".join(map(ast.unparse, trees.values()))


def imported_by(tree: ast.Module) -> set[str]:
    """The names of the top-level modules and packages."""
    nodes = list(ast.walk(tree))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return {name.partition(".")[0] for name in names}


def lua_code(script: Path) -> str:
    return LUA_COMMENT.sub(lambda found: found[1] or "", script.read_text(errors="replace"))
