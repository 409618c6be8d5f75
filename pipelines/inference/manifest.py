"""The record that stands beside a folder's ONNX files: what each is, and where it came from."""

import json
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import BaseModel, PositiveInt, ValidationError

SHIPPED = Path(__file__).parents[1] / "models"
NETWORKS_OF_FORMAT_1 = Path(__file__).with_name("networks_of_format_1.json")  # That format did not describe them.

Ranges = dict[str, tuple[float, float]]  # the least and the greatest value of each activation, by its name


class ModelError(Exception):
    """The networks cannot be run as asked."""


class ChangeCheck(BaseModel):
    """Follow-up's marks on real pairs of photographs, where each mark that claims a change counts as false."""

    # Nine marks in ten must be right, as on simulated visits. With fewer patients a bootstrap's interval is too narrow.
    MOST_FALSE_SHARE: ClassVar[float] = 0.1
    LEAST_PATIENTS: ClassVar[int] = 20

    pairs: int
    compared: int  # These are alike in quality and registered.
    patients: int  # These have a mark.
    marks: int
    false_share: float
    false_share_high: float  # This is the upper end of its 95% interval.

    @property
    def is_passed(self) -> bool:
        return self.patients >= self.LEAST_PATIENTS and self.false_share_high <= self.MOST_FALSE_SHARE


class NetworkSpec(BaseModel, frozen=True, extra="forbid"):
    """What a network gives, and how it may be run. Its recipe states this, and its export checks it."""

    classes: tuple[str, ...]  # They stand in the order of its maps, or of a detector's class numbers.
    stride_px: PositiveInt = 16  # Rows and columns are padded to multiples of this.
    lower_precisions: tuple[Literal["half", "8 bits"], ...] = ()  # It bears these beside single precision.
    rewrite_for_cpu: bool = False  # see `graphs.for_cpu`
    shares_cores: bool = False  # Several threads call it at once, so each call takes only its share of the CPU.
    gpu_batch: PositiveInt = 1
    # For CUDA, rows and columns are padded to these, so that images share a shape. It changes maps at the very edge.
    fixed_steps_px: tuple[PositiveInt, PositiveInt] | None = None


class Model(BaseModel):
    sha256: str
    network: NetworkSpec | None = None  # A scikit-learn model has none.
    command: str
    data: dict[str, str]  # each data set, and its licence
    learned_from: list[str] = []  # This holds the start of each graded or boxed wide-field image's SHA-256.
    thresholds: dict[str, float] = {}
    ranges: Ranges = {}  # Running in 8 bits needs these.
    scores: dict[str, dict[str, float]] = {}  # These are the weights of each logistic score.
    cross_validated: dict[str, float] = {}  # These are figures over folds of the training patients.
    figures: dict[str, float] = {}  # `evaluate --record` writes these from test data.
    # 95% limits between two takes, held by the default method's last model. "<lesion> count" is of the difference
    # of the square roots, "<lesion> area" of the larger over the smaller, and "thickness_um" of the difference.
    repeatability: dict[str, float] = {}
    change_check: ChangeCheck | None = None  # The same model holds it. Unless it is passed, no change is marked.


class Manifest(BaseModel):
    format: Literal[1, 2] = 1
    models: dict[str, Model] = {}

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        try:
            manifest = cls.model_validate_json((folder / "manifest.json").read_bytes())
        except (OSError, ValidationError) as error:
            raise ModelError(f"{folder} is not a folder of models: {error}") from None
        if manifest.format == 1:
            manifest.format, specs = 2, json.loads(NETWORKS_OF_FORMAT_1.read_bytes())
            for name in specs.keys() & manifest.models.keys():
                manifest.models[name].network = NetworkSpec(**specs[name])
        return manifest

    def save(self, folder: Path) -> None:
        (folder / "manifest.json").write_text(self.model_dump_json(indent=2) + "\n")
