import re
from pathlib import Path

import pytest

from orthanc_plugin.config import Settings, load_settings
from orthanc_plugin.errors import CannotRun
from pipelines.registry import METHODS


def load(tmp_path, content):
    (tmp_path / "retina.toml").write_bytes(content)
    return load_settings(tmp_path / "retina.toml")


def test_the_documented_file_holds_the_defaults(tmp_path):
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    assert (
        load(tmp_path, re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1].encode())
        == Settings()
        == load_settings(None)
    )


def test_every_method_can_be_chosen_and_no_other():
    for kind, methods in METHODS.items():
        for name in methods:
            assert Settings().with_method(name).methods == Settings().methods | {kind: name}
    with pytest.raises(CannotRun, match="network or knn; for oct, network or trees or patches"):
        Settings().with_method("paper")


def test_a_file_from_notepad_with_a_relative_path(tmp_path):
    settings = load(tmp_path, b'\xef\xbb\xbfmodels = "ours"\r\n[server]\r\nhttp_port = 9000\r\n')
    assert settings.models == tmp_path / "ours"
    server = settings.with_ports(None, 104).server
    assert (server.http_port, server.dicom_port) == (9000, 104)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[server]\nhttp_prot = 1", "server.http_prot: no such key"),
        (b"[server]\nhttp_port = 70000", "server.http_port: .*65535"),
        (b"[jobs]\nquiet_seconds = true", "jobs.quiet_seconds: .*number"),
        (b'device = "gpu"', "device: .*'cuda'"),
        (b'[fundus]\nmethod = "paper"', "fundus.method: .*'knn'"),
        (b'[oct]\nmethod = "knn"', "oct.method: .*'trees'"),
        (b"format = 2", "format"),
        (b"device = cpu", "line 1"),
        ('device = "cpu"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_an_error_names_the_key_and_what_was_expected(tmp_path, content, cause):
    with pytest.raises(CannotRun, match=cause):
        load(tmp_path, content)
