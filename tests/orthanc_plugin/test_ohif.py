import pytest

from orthanc_plugin.errors import CannotRun
from orthanc_plugin.web import ohif


def test_a_rewrite_that_finds_no_place_leaves_no_viewer(monkeypatch):
    monkeypatch.setattr(ohif, "REWRITES", {".html": [(rb"<html", rb"<html"), (rb"in no release", rb"")]})
    for _ in range(2):  # the first attempt must leave nothing that the second would serve
        with pytest.raises(CannotRun, match="nothing that matches in no release"):
            ohif.viewer_folder()
