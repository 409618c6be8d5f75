import os
import subprocess
import sys
from pathlib import Path

import pytest

from orthanc_plugin.demo.samples import SAMPLES
from pipelines.inference.heap import share_memory
from pipelines.inference.models import Models
from tests.support.data_sets import keep_one_of_each
from tests.support.server import Server

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def data():
    """The real images, which are not in the repository."""
    if not (SHARED / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"real images are not at {SHARED}")
    return SHARED / "data"


@pytest.fixture(scope="session")
def few_b_scans(data, tmp_path_factory):
    """A folder of data with one B-scan of each kind of patient."""
    folder = tmp_path_factory.mktemp("few")
    (folder / "uwf").symlink_to(data / "uwf")
    kinds = {"unal_hrf": "patient", "kermany": "diagnosis", "guo_layers": "region", "nr206_sample": "patient"}
    for name, column in kinds.items():
        keep_one_of_each(data, f"oct/{name}", ("split", column), folder)
    return folder


@pytest.fixture(scope="session")
def few_photographs(data, tmp_path_factory):
    """A folder of data with one photograph of each kind of eye."""
    folder = tmp_path_factory.mktemp("few")
    kinds = {
        "idrid_seg": "cotton_wool_px",
        "idrid_grading": "dr_grade",
        "idrid_grading_small": "grade",
        "odir": "group",
    }
    for name, column in (kinds | {"hrf": "diagnosis", "chase_db1": "split", "fives": "diagnosis"}).items():
        keep_one_of_each(data, f"fundus/{name}", ("split", column), folder)
    for name in ("mexico_wide", "mshf", "uwafa", "lpuwf"):
        keep_one_of_each(data, f"uwf/{name}", ("split", "grade"), folder)
    return folder


@pytest.fixture(scope="session")
def cases(data, tmp_path_factory):
    """Real pixels in device-shaped headers, a folder for each, with expected.csv."""
    folder = tmp_path_factory.mktemp("cases")
    subprocess.run([sys.executable, "-B", SHARED / "cases/make_cases.py", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def models():
    share_memory()
    return Models(device="cpu")


@pytest.fixture(scope="session")
def sample_photograph():
    (dataset,) = SAMPLES["Synthetic fundus photograph"]()
    return dataset


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running
