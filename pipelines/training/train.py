"""Train one network, export it, and enter it in a folder's manifest."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from pipelines.manifest import SHIPPED, Manifest, Model
from pipelines.training.export import to_onnx
from pipelines.training.fundus_anatomy import FundusAnatomy
from pipelines.training.fundus_lesions import FundusLesions
from pipelines.training.loop import Budget, Recipe, fit
from pipelines.training.oct_foci import OctFoci
from pipelines.training.oct_retina import OctRetina
from pipelines.training.uwf_field import UwfField

RECIPES: dict[str, type[Recipe]] = {
    "fundus_anatomy": FundusAnatomy,
    "fundus_lesions": FundusLesions,
    "oct_retina": OctRetina,
    "oct_foci": OctFoci,
    "uwf_field": UwfField,
}

LICENCES = {
    "chase_db1": "not verified",
    "fives": "CC BY 4.0",
    "guo_layers": "repository MIT; scans not verified",
    "hrf": "CC BY 4.0",
    "idrid": "CC BY 4.0",
    "kermany": "CC BY 4.0",
    "lpuwf": "repository MIT",
    "mshf": "CC BY 4.0",
    "nr206": "none stated",
    "odir": "not verified",
    "other_modalities": "mixed; partly not verified",
    "scikit-image": "public domain or no known restrictions",
    "unal_hrf": "none stated",
    "uwafa": "repository MIT",
}


def train(
    name: str,
    data: Path,
    out: Path,
    checkpoints: Path,
    budget: Budget,
    seed: int,
    report: Callable[[float, float], None],
) -> None:
    """A new `out` starts as a copy of the shipped models, so that it is always a whole set."""
    recipe = RECIPES[name](data)
    weights = to_onnx(fit(recipe, budget, seed, checkpoints / f"{name}.pt", report), recipe.channels)
    if not (out / "manifest.json").exists():
        shutil.copytree(SHIPPED, out, dirs_exist_ok=True)
    limit = f" --minutes {budget.minutes:g}" if budget.minutes else ""
    manifest = Manifest.load(out)
    manifest.models[name] = Model(
        sha256=hashlib.sha256(weights).hexdigest(),
        command=f"orthanc-retina train {name} --steps {budget.steps}{limit} --seed {seed}",
        data={data_set: LICENCES[data_set] for data_set in recipe.data_sets},
    )
    (out / f"{name}.onnx").write_bytes(weights)
    manifest.save(out)
