"""The record that stands beside a folder's ONNX files: what each is, and where it came from."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

SHIPPED = Path(__file__).parent / "models"


class ModelError(Exception):
    """The networks cannot be run as asked."""


class Model(BaseModel):
    sha256: str
    command: str
    data: dict[str, str]  # each data set, and its licence
    learned_from: list[str] = []  # the start of each graded or boxed wide-field image's SHA-256
    thresholds: dict[str, float] = {}
    ranges: dict[str, tuple[float, float]] = {}  # of each activation, for running in 8 bits
    scores: dict[str, dict[str, float]] = {}  # the weights of each logistic score
    cross_validated: dict[str, float] = {}  # figures over folds of the training patients
    figures: dict[str, float] = {}  # on test data; written by `evaluate --record`
    # 95% limits between two takes, held by the default method's last model. "<lesion> count" is of the difference
    # of the square roots, "<lesion> area" of the larger over the smaller, and "thickness_um" of the difference.
    repeatability: dict[str, float] = {}


class Manifest(BaseModel):
    format: Literal[1] = 1
    models: dict[str, Model] = {}

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        try:
            return cls.model_validate_json((folder / "manifest.json").read_bytes())
        except (OSError, ValidationError) as error:
            raise ModelError(f"{folder} is not a folder of models: {error}") from None

    def save(self, folder: Path) -> None:
        (folder / "manifest.json").write_text(self.model_dump_json(indent=2) + "\n")
