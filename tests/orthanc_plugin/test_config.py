import re
from pathlib import Path

import numpy as np
import pytest

from orthanc_plugin.analysis import load_models
from orthanc_plugin.config import Settings, load_settings
from orthanc_plugin.errors import CannotRun
from pipelines.registry import METHODS
from pipelines.uwf import gate

PACS = b"[[forward]]\naet = 'PACS'\nhost = 'pacs'\nport = 104\n"
DOCS = Path(__file__).parents[2] / "docs"


def load(tmp_path, content):
    (tmp_path / "retina.toml").write_bytes(content)
    return load_settings(tmp_path / "retina.toml")


def test_the_documented_file_holds_the_defaults(tmp_path):
    page = (DOCS / "configuration.md").read_text()
    assert (
        load(tmp_path, re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1].encode())
        == Settings()
        == load_settings(None)
    )


def test_every_example_in_the_docs_is_valid(tmp_path):
    examples = [
        example
        for page in DOCS.glob("*.md")
        for example in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    assert len(examples) > 5
    for example in (*examples, (DOCS.parent / "docker/retina.toml").read_text()):
        (tmp_path / "retina.toml").write_text(example)
        load_settings(tmp_path / "retina.toml", secrets=False)


def test_every_key_is_documented():
    page, schema = (DOCS / "configuration.md").read_text(), Settings.model_json_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}
    assert [key for key in keys if not re.search(rf"[`.\[]{key}[`.\]]", page)] == []


def test_a_threshold_replaces_the_models_own_and_an_unknown_one_is_refused(tmp_path):
    models = load_models(load(tmp_path, b"[oct.thresholds]\npeak = 0.5\n[uwf.thresholds]\npdr = 0.1"))
    assert models.thresholds("oct_foci") == {"outline": 0.5, "peak": 0.5}
    assert gate.verdict(np.array([0.2]), 0, models).is_possible
    with pytest.raises(CannotRun, match=r"fundus\.thresholds\.pdr: no such key; .*hemorrhage.*retinopathy"):
        load_models(load(tmp_path, b"[fundus.thresholds]\npdr = 0.5"))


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
        (b"[server]\nremote_http = true", "server.remote_http: expected a ..user.. with a password"),
        (b"[server]\naet = 'A_TITLE_THAT_IS_TOO_LONG'", "server.aet: expected 1 to 16"),
        (b"[[sender]]\naet = 'CAM'", r"sender\[1\].host: missing"),
        (b"[[sender]]\naet = 'CAM'\nhost = 'camera.local'", r"sender\[1\].host: .*IPv4"),
        (b"[sender]\naet = 'CAM'", r"sender: expected \[\[sender\]\]"),
        (b"[[server]]\naet = 'A'", "server: expected a table"),
        (b"[[user]]\nname = 'a'\nrole = 'admin'", r"user\[1\].role: expected .*'administrator'"),
        (b"[[user]]\nname = 'a'\nrole = 'viewer'", r"user\[1\].password: missing"),
        (b"[[user]]\nname = 'a'\nrole = 'viewer'\npassword = '${NO_SUCH}'", "password: .*variable NO_SUCH"),
        (b"[[user]]\nname = 'a'\nrole = 'viewer'\npassword = 'x'\n" * 2, "user.name: .*two are called a"),
        (b"[tls]\nhttp = true", "tls.certificate: missing"),
        (b"[tls]\ndicom = true\ncertificate = 'a'\nkey = 'b'", "tls.trusted: missing"),
        (b"[[rule]]\nmodality = 'OP'", r"rule\[1\]: expected one of pipeline"),
        (b"[[rule]]\nskip = true\npipeline = 'oct'", r"rule\[1\].skip"),
        (PACS, r'forward\[1\].send: missing; expected "all", or "accepted"'),
        (PACS + b"send = 'all'\nobjects = ['RTSS']", r"forward\[1\].objects\[1\]: expected 'SEG'"),
        (PACS + b"send = 'all'\nurl = 'http://pacs/wado'", r"forward\[1\].aet: .* or url"),
        (b"[[forward]]\nsend = 'all'\nurl = 'http://me:hidden@pacs/'", r"forward\[1\].url: [^@]*$"),
        ((PACS + b"send = 'all'\n") * 2, "forward.name: .*two are called PACS"),
        (b"database = 'mysql://me:hidden@db/x'", "database: expected postgresql://USER@HOST/NAME$"),
        (b"[retention]\ndays = 0", "retention.days: expected greater than 0"),
        (b"[oct.thresholds]\npeak = 85", "oct.thresholds.peak: expected less than 1"),
        (b"device = cpu", "line 1"),
        ('device = "cpu"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_an_error_names_the_key_and_what_was_expected(tmp_path, content, cause):
    with pytest.raises(CannotRun, match=cause):
        load(tmp_path, content)
