"""The record that stands beside a folder's ONNX files: what each is, and where it came from."""

from pathlib import Path
from typing import ClassVar, Literal

from pydantic import BaseModel, ValidationError

SHIPPED = Path(__file__).parents[1] / "models"


class ModelError(Exception):
    """The networks cannot be run as asked."""


class ChangeCheck(BaseModel):
    """Follow-up's marks on real pairs of photographs, where each mark that claims a change counts as false."""

    # Nine marks in ten must be right, as on simulated visits. With fewer patients a bootstrap's interval is too narrow.
    MOST_FALSE_SHARE: ClassVar[float] = 0.1
    LEAST_PATIENTS: ClassVar[int] = 20

    pairs: int
    compared: int  # those that are alike in quality, and registered
    patients: int  # those with a mark
    marks: int
    false_share: float
    false_share_high: float  # the upper end of its 95% interval

    @property
    def is_passed(self) -> bool:
        return self.patients >= self.LEAST_PATIENTS and self.false_share_high <= self.MOST_FALSE_SHARE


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
    change_check: ChangeCheck | None = None  # held by the same model; no change is marked unless it is passed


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
