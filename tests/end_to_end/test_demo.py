import re
import signal
import subprocess

import httpx
import pytest

from tests.support.server import COMMAND, free_ports, run, until
from tests.support.viewer import Viewer


def ports():
    http_port, dicom_port = free_ports()
    return "--http-port", str(http_port), "--dicom-port", str(dicom_port)


def test_samples_of_all_three_kinds():
    done = run("demo", "--once", *ports())
    assert done.returncode == 0, done.stderr
    assert "4 analyzed, 0 ungradable, 0 skipped, 0 failed" in done.stdout
    assert len(set(re.findall(r"http://\S+/retina/viewer/viewer\S+", done.stdout))) == 4
    _, real, fundus, tomography, wide = re.split(r"\n[├┡]", done.stdout)
    assert "Hard exudate: none detected" in real
    assert "Hemorrhage: none detected" in real
    for row, lesion in ((fundus, "Hard exudate"), (tomography, "Hyperreflective focus"), (wide, "Hemorrhage")):
        assert "Synthetic" in row
        assert re.search(rf"{lesion}: \d", row)


def test_a_real_picture_opens_from_its_link_until_ctrl_c(data, tmp_path, page):
    (tmp_path / "notes.txt").write_text("a stray file")
    paths = data / "fundus/idrid_seg/images/IDRiD_59.webp", tmp_path / "notes.txt"
    with open(tmp_path / "output", "w") as output:
        demo = subprocess.Popen([COMMAND, "demo", *paths, "--as", "fundus", *ports()], stdout=output)
    try:
        until(lambda: "Ctrl-C" in (tmp_path / "output").read_text() or demo.poll() is not None)
        (link,) = re.findall(r"http://\S+/retina/viewer/viewer\S+", (tmp_path / "output").read_text())
        page.goto(link)
        viewer = Viewer(page)
        viewer.await_overlay()
        red, _, blue = viewer.canvas().transpose(2, 0, 1)
        viewer.screenshot("demo")
        assert (blue > red + 40).sum() > 1000  # no fundus is blue; exudates and haemorrhages are drawn so
    finally:
        demo.send_signal(signal.SIGINT)
    assert demo.wait(60) == 0
    with pytest.raises(httpx.ConnectError):
        httpx.get(link, trust_env=False)
