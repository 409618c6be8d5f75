"""The script against the Orthanc that loads it."""

import ast
import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import httpx

from orthanc_plugin.config.access import Server
from orthanc_plugin.host.orthanc_setup import ENVIRONMENT, PLUGINS, find_orthanc
from orthanc_plugin.host.script_setup import SCRIPT
from tests.support.server import free_ports, until

STUBS = SCRIPT.parent / "stubs/orthanc.pyi"


def test_the_stubs_match_the_real_module(tmp_path):
    nodes = list(ast.walk(ast.parse(STUBS.read_text())))
    names = [node.name for node in nodes if isinstance(node, ast.FunctionDef)]
    names += [node.target.id for node in nodes if isinstance(node, ast.AnnAssign)]
    port, _ = free_ports()
    settings = {
        "HttpPort": port,
        "DicomServerEnabled": False,
        "Plugins": [str(Server().plugins / PLUGINS["orthanc-python"])],
        "PythonScript": str(Path(__file__).parents[1] / "support/stub_probe.py"),
        "Stubs": str(STUBS),
    }
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))
    command, log = [find_orthanc(Server()), "orthanc.json"], tmp_path / "log"
    with open(log, "w") as output, subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stderr=output) as orthanc:
        try:
            until(lambda: "Orthanc has started" in log.read_text(), 60)
            for name in names:
                with contextlib.suppress(httpx.RemoteProtocolError):  # setting a header answers nothing
                    httpx.get(f"http://127.0.0.1:{port}/{name}", trust_env=False)
        finally:
            orthanc.terminate()
    assert dict(re.findall(r"^stub (\w+) (.*)", log.read_text(), re.MULTILINE)) == dict.fromkeys(names, "matches")


def test_the_script_imports_only_the_standard_library():
    nodes = [node for file in SCRIPT.parent.glob("*.py") for node in ast.walk(ast.parse(file.read_text()))]
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert {module.partition(".")[0] for module in modules} - sys.stdlib_module_names == {"orthanc"}
