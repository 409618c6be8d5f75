"""Train a model, export it, and enter it in a folder's manifest."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pipelines.manifest import SHIPPED, Manifest, Model
from pipelines.runner import Models
from pipelines.training import fundus_knn, oct_trees
from pipelines.training.export import to_onnx
from pipelines.training.fundus_anatomy import FundusAnatomy
from pipelines.training.fundus_fovea import FundusFovea
from pipelines.training.fundus_lesions import FundusLesions
from pipelines.training.loop import Budget, Recipe, Setup, fit
from pipelines.training.oct_foci import OctFoci
from pipelines.training.oct_patches import OctPatchClassifier, OctPatchUNet
from pipelines.training.oct_retina import OctRetina
from pipelines.training.uwf_field import UwfField
from pipelines.types import Kind

RECIPES: dict[str, type[Recipe]] = {
    "fundus_anatomy": FundusAnatomy,
    "fundus_fovea": FundusFovea,
    "fundus_lesions": FundusLesions,
    "oct_retina": OctRetina,
    "oct_foci": OctFoci,
    "oct_patch_classifier": OctPatchClassifier,
    "oct_patch_unet": OctPatchUNet,
    "uwf_field": UwfField,
}
KNN, TREES = "fundus_knn", "oct_trees"
# In the order of training: a pipeline's later models build on its earlier ones.
TARGETS = {kind: [name for name in (*RECIPES, KNN, TREES) if name.startswith(f"{kind}_")] for kind in map(str, Kind)}
TARGETS |= {name: [name] for name in (*RECIPES, KNN, TREES)}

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


@dataclass(frozen=True)
class Run:
    data: Path
    out: Path
    checkpoints: Path
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    further: bool = False
    published_backbones: bool = False

    @property
    def models(self) -> Path:
        """Those that the run builds on."""
        return self.out if (self.out / "manifest.json").exists() else SHIPPED


def train_network(name: str, run: Run, report: Callable[[float, float], None]) -> None:
    budget = Budget(run.steps or RECIPES[name].steps, run.minutes)
    limit = f" --minutes {budget.minutes:g}" if budget.minutes else ""
    command = f"orthanc-retina train {name} --steps {budget.steps}{limit} --seed {run.seed}"
    checkpoint, start = run.checkpoints / f"{name}.pt", None
    if run.published_backbones:
        command, checkpoint = f"{command} --published-backbones", checkpoint.with_stem(f"{name}-published")
    if run.further:
        before, start = Manifest.load(run.models).models[name], run.models / f"{name}.onnx"
        command, checkpoint = (
            f"{before.command}; {command} --further",
            checkpoint.with_stem(f"{name}-{before.sha256[:8]}"),
        )
    recipe = RECIPES[name](Setup(run.data, run.models, run.published_backbones))
    network = fit(recipe, budget, run.seed, checkpoint, report, start)
    enter(name, to_onnx(network, recipe.channels), command, recipe.data_sets, run.out)


def train_knn(run: Run, report: Callable[[float], None]) -> None:
    eyes = list(fundus_knn.labelled(fundus_knn.training_samples(run.data), Models(run.models), report))
    for name, weights in fundus_knn.fit_classifiers(eyes, run.seed).items():
        enter(name, weights, f"orthanc-retina train {KNN} --seed {run.seed}", fundus_knn.DATA_SETS, run.out)


def train_trees(run: Run, report: Callable[[float], None]) -> None:
    weights, figures = oct_trees.fit_trees(run.data, Models(run.models), run.seed, report)
    enter(TREES, weights, f"orthanc-retina train {TREES} --seed {run.seed}", ("unal_hrf",), run.out, figures)


def enter(
    name: str,
    weights: bytes,
    command: str,
    data_sets: tuple[str, ...],
    out: Path,
    folds: dict[str, float] | None = None,
) -> None:
    """A new `out` starts as a copy of the shipped models, so that it is always a whole set."""
    if not (out / "manifest.json").exists():
        shutil.copytree(SHIPPED, out, dirs_exist_ok=True)
    manifest = Manifest.load(out)
    licences = {data_set: LICENCES[data_set] for data_set in data_sets}
    manifest.models[name] = Model(
        sha256=hashlib.sha256(weights).hexdigest(), command=command, data=licences, cross_validated=folds or {}
    )
    (out / f"{name}.onnx").write_bytes(weights)
    manifest.save(out)
