"""What stops `serve` is said in one line."""

import shutil
import socket

import pytest

from orthanc_plugin.web.ohif import ARCHIVE
from pipelines.inference.manifest import SHIPPED
from tests.support.server import free_ports, run


def message(tmp_path, *arguments, settings="", **options):
    (tmp_path / "retina.toml").write_text(settings)
    http_port, dicom_port = free_ports()
    ports = "--http-port", http_port, "--dicom-port", dicom_port
    done = run(
        "serve", "--data-dir", tmp_path / "data", "--config", tmp_path / "retina.toml", *ports, *arguments, **options
    )
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize("option", ["--http-port", "--dicom-port"])
def test_busy_port(tmp_path, option):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        line = message(tmp_path, option, port)
    assert f"Port {port}" in line
    assert option in line


def test_missing_plugins(tmp_path):
    assert "apt install orthanc-python orthanc-dicomweb" in message(tmp_path, settings='[server]\nplugins = "."')


def test_users_without_passwords_are_for_another_orthanc(tmp_path):
    settings = '[orthanc]\nurl = "http://127.0.0.1:1"\n[[user]]\nname = "al"\nrole = "viewer"'
    assert "user.password: missing for al" in message(tmp_path, settings=settings)


def test_missing_npm(tmp_path):
    assert "apt install npm" in message(tmp_path, env={"PATH": "", "XDG_CACHE_HOME": str(tmp_path)})


def test_a_viewer_with_the_wrong_checksum(tmp_path):
    (tmp_path / "orthanc-retina").mkdir()
    (tmp_path / "orthanc-retina" / ARCHIVE).write_text("something else")
    assert "checksum" in message(tmp_path, env={"XDG_CACHE_HOME": str(tmp_path)})


def test_a_damaged_model(tmp_path):
    shutil.copytree(SHIPPED, tmp_path / "models")
    (tmp_path / "models/oct_foci.onnx").write_bytes(b"cut short")
    assert "oct_foci.onnx is damaged" in message(tmp_path, settings='models = "models"')


def test_a_data_folder_in_use(tmp_path, server):
    assert "Another server" in message(tmp_path, "--data-dir", server.data)
