"""Train a model, export it, and enter it in a folder's manifest."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pipelines.inference.manifest import SHIPPED, Manifest, Model
from pipelines.inference.models import Models
from pipelines.lab.data.eyes import Site
from pipelines.lab.training.common.export import check_rewrites
from pipelines.lab.training.common.loop import Budget, Recipe, fit
from pipelines.lab.training.common.ranges import ranges_of
from pipelines.lab.training.fundus import knn as fundus_knn
from pipelines.lab.training.fundus.anatomy import FundusAnatomy
from pipelines.lab.training.fundus.fovea import FundusFovea
from pipelines.lab.training.fundus.lesions import FundusLesions
from pipelines.lab.training.oct import trees as oct_trees
from pipelines.lab.training.oct.foci import OctFoci
from pipelines.lab.training.oct.patches import OctPatchClassifier, OctPatchUNet
from pipelines.lab.training.oct.retina import OctRetina
from pipelines.lab.training.setup import Setup
from pipelines.lab.training.uwf.field import UwfField
from pipelines.lab.training.uwf.gate import UwfGate
from pipelines.lab.training.uwf.lesions import UwfLesions
from pipelines.lab.training.uwf.rcnn import UwfRcnn
from pipelines.model.scan import Kind
from pipelines.registry import METHODS

RECIPES: dict[str, type[Recipe]] = {
    "fundus_anatomy": FundusAnatomy,
    "fundus_fovea": FundusFovea,
    "fundus_lesions": FundusLesions,
    "oct_retina": OctRetina,
    "oct_foci": OctFoci,
    "oct_patch_classifier": OctPatchClassifier,
    "oct_patch_unet": OctPatchUNet,
    "uwf_field": UwfField,
    "uwf_lesions": UwfLesions,
    "uwf_rcnn": UwfRcnn,
    "uwf_gate": UwfGate,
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
    "mexico_wide": "none stated",
    "mshf": "CC BY 4.0",
    "nr206": "none stated",
    "odir": "not verified",
    "other_modalities": "mixed; partly not verified",
    "scikit-image": "public domain or no known restrictions",
    "site": "the site's own",
    "unal_hrf": "none stated",
    "uwafa": "repository MIT",
}


@dataclass(frozen=True)
class Run:
    data: Path | None
    out: Path
    checkpoints: Path
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    further: bool = False
    published_backbones: bool = False
    site: Site = field(default_factory=Site)
    held_out: tuple[int, ...] = ()

    @property
    def models(self) -> Path:
        """The folder of the models that the run builds on."""
        return self.out if (self.out / "manifest.json").exists() else SHIPPED

    @property
    def setup(self) -> Setup:
        return Setup(self.data, self.models, self.published_backbones, self.site, self.held_out)


def train_network(name: str, run: Run, report: Callable[[float, float], None]) -> None:
    budget = Budget(run.steps or RECIPES[name].steps, run.minutes)
    limit = f" --minutes {budget.minutes:g}" if budget.minutes else ""
    command = f"orthanc-retina train {name} --steps {budget.steps}{limit} --seed {run.seed}"
    command += " --published-backbones" * run.published_backbones
    command += "".join(f" --hold-out {fold}" for fold in run.held_out)
    recipe = RECIPES[name](run.setup)
    model = Model(sha256="", command=command, data=licences(recipe.data_sets), learned_from=list(recipe.learned_from))
    # A checkpoint of other weights or other eyes must not be taken up.
    lineage, start = [*["published"] * run.published_backbones, *recipe.learned_from], None
    if run.further:
        before, start = Manifest.load(run.models).models[name], run.models / f"{name}.onnx"
        model.command, model.data = f"{before.command}; {command} --further", before.data | model.data
        model.learned_from = sorted({*before.learned_from, *model.learned_from})
        lineage.append(before.sha256)
    stem = f"{name}-{hashlib.sha256(repr(lineage).encode()).hexdigest()[:8]}" if lineage else name
    network = fit(recipe, budget, run.seed, run.checkpoints / f"{stem}.pt", report, start)
    weights, model.network = recipe.export(network), recipe.spec
    if "8 bits" in recipe.spec.lower_precisions:
        model.ranges = ranges_of(weights, recipe)
    check_rewrites(weights, recipe.spec, model.ranges, recipe.patch(np.random.default_rng(run.seed)).image)
    enter(name, weights, model, run.out)


def train_knn(run: Run, report: Callable[[float], None]) -> None:
    eyes = list(fundus_knn.labelled(fundus_knn.training_samples(run.setup.public), Models(run.models), report))
    for name, weights in fundus_knn.fit_classifiers(eyes, run.seed).items():
        command = f"orthanc-retina train {KNN} --seed {run.seed}"
        enter(name, weights, Model(sha256="", command=command, data=licences(fundus_knn.DATA_SETS)), run.out)


def train_trees(run: Run, report: Callable[[float], None]) -> None:
    weights, figures = oct_trees.fit_trees(run.setup.public, Models(run.models), run.seed, report)
    command = f"orthanc-retina train {TREES} --seed {run.seed}"
    model = Model(sha256="", command=command, data=licences(("unal_hrf",)), cross_validated=figures)
    enter(TREES, weights, model, run.out)


def licences(data_sets: tuple[str, ...]) -> dict[str, str]:
    return {data_set: LICENCES[data_set] for data_set in data_sets}


def enter(name: str, weights: bytes, model: Model, out: Path) -> None:
    """A new `out` starts as a copy of the shipped models, so that it is always a whole set."""
    if not (out / "manifest.json").exists():
        shutil.copytree(SHIPPED, out, dirs_exist_ok=True)
    manifest = Manifest.load(out)
    for method in (method for by_name in METHODS.values() for method in by_name.values() if name in method.models):
        manifest.models[method.models[-1]].figures = {}  # They are of the weights that are replaced.
    manifest.models[name] = model.model_copy(update={"sha256": hashlib.sha256(weights).hexdigest()})
    (out / f"{name}.onnx").write_bytes(weights)
    manifest.save(out)
