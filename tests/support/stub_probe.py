"""Loaded by Orthanc: uses everything that the stubs declare, as they declare it, and logs what happened."""

import ast
import json
import sys
from pathlib import Path

import orthanc

SAMPLES = {"str": "/system", "bytes": b"sample", "int": 404, "Callable": lambda *_, **__: True}
STUBS = ast.parse(Path(json.loads(orthanc.GetConfiguration())["Stubs"]).read_text()).body


def check(owner, node):
    name = node.name if isinstance(node, ast.FunctionDef) else node.target.id
    try:
        value, declared = getattr(owner, name), "int"
        if isinstance(node, ast.FunctionDef):
            parameters = [parameter for parameter in node.args.posonlyargs + node.args.args if parameter.annotation]
            value = value(*(SAMPLES[ast.unparse(parameter.annotation).partition("[")[0]] for parameter in parameters))
            declared = ast.unparse(node.returns)
        verdict = "matches" if declared == ("None" if value is None else type(value).__name__) else repr(value)
    except Exception as error:
        verdict = repr(error)
    print(f"stub {name} {verdict}", file=sys.stderr, flush=True)


for node in STUBS:
    if getattr(node, "name", None) == "RestApiGet":  # it cannot be called while Orthanc starts
        orthanc.RegisterRestCallback("/RestApiGet", lambda *_, node=node, **__: check(orthanc, node))
    elif isinstance(node, ast.FunctionDef):
        check(orthanc, node)
    elif isinstance(node, ast.ClassDef):
        for member in node.body:
            if node.name == "RestOutput":  # one exists only during a request, and takes one answer
                orthanc.RegisterRestCallback(
                    f"/{member.name}", lambda output, _, member=member, **__: check(output, member)
                )
            else:
                check(getattr(orthanc, node.name, None), member)
