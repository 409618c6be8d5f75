"""The public data sets, laid out as docs/models.md describes, and how they are split."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.geometry import Spacing
from pipelines.imaging.resampling import rescale
from pipelines.model.structures import OUTLINED_LESIONS

Split = Literal["train", "val", "test"]

# No OCT set states its spacing. These are the nominal figures of the scanners.
CIRRUS_SPACING = Spacing(0.0048, 0.0095)
SPECTRALIS_SPACING = Spacing(0.0039, 0.0117)
CHASE_FIELD_DEG = 30.0
ODIR_GROUPS = {
    "normal": ("normal", "normal_lens_dust"),
    "drusen": ("drusen", "dry_amd"),
    "retinopathy": ("dr_moderate", "dr_severe"),
    "both": ("drusen_and_dr",),
    "hazy": ("media_opacity", "cataract"),
}


@dataclass(frozen=True)
class Sample:
    folder: Path
    row: dict[str, str]

    @property
    def patient(self) -> str:
        return f"{self.folder.name}/{self.row.get('patient') or self.row['image']}"

    @property
    def path(self) -> Path:
        return self.folder / self.row["image"]

    def diagnosed(self, finding: str) -> bool:
        """Says whether ODIR gives the eye this finding, which is a key of `ODIR_GROUPS`."""
        return self.row.get("group") in ODIR_GROUPS[finding]

    @property
    def has_drusen(self) -> bool:
        return self.diagnosed("drusen") or self.diagnosed("both")

    @property
    def grade(self) -> int | None:
        """The grade of diabetic retinopathy, from 0 (none) to 4 (proliferative)."""
        stated = self.row.get("grade") or self.row.get("dr_grade")
        return int(stated) if stated else None

    def read(self, column: str = "image", mode: str = "L") -> Array:
        with Image.open(self.folder / self.row[column]) as picture:
            return np.array(picture.convert(mode))

    def photograph(self) -> Array:
        return self.read(mode="RGB")

    def point(self, name: str) -> tuple[float, float]:
        return float(self.row[f"{name}_y"]), float(self.row[f"{name}_x"])

    def lesion_masks(self) -> list[Mask]:
        labels = self.read("label")
        return [labels == number for number, _ in enumerate(OUTLINED_LESIONS, 1)]


def read_index(folder: Path) -> list[Sample]:
    with open(folder / "index.csv", newline="", encoding="utf-8-sig") as file:
        return [Sample(folder, row) for row in csv.DictReader(file)]


def samples(data: Path, name: str, split: Split, **wanted: str) -> list[Sample]:
    """Reads one split of a set. Where the set has no `val`, every sixth training patient is held out for it."""
    every = read_index(data / name)
    splits = {sample.patient: sample.row["split"] for sample in every}
    if "val" not in splits.values():
        training = sorted(patient for patient, its_split in splits.items() if its_split == "train")
        splits |= dict.fromkeys(training[3::6], "val")
    return [s for s in every if splits[s.patient] == split and wanted.items() <= s.row.items()]


def graded_eyes(data: Path, split: Split) -> list[Sample]:
    return samples(data, "fundus/idrid_grading_small", split)


def odir_eyes(data: Path, split: Split, finding: str) -> list[Sample]:
    return [s for s in samples(data, "fundus/odir", split) if s.diagnosed(finding)]


def reduced_jpeg(rgb: Array, width_px: int) -> Array:
    """The photograph as a coarse camera would have saved it."""
    file = io.BytesIO()
    Image.fromarray(rescale(rgb, width_px / rgb.shape[1])).save(file, "JPEG", quality=93)
    return np.array(Image.open(file))


def healthy_eyes(data: Path, split: Split) -> list[Sample]:
    return [
        *samples(data, "fundus/idrid_grading", split, dr_grade="0"),
        *samples(data, "fundus/hrf", split, diagnosis="healthy"),
        *samples(data, "fundus/odir", split, group="normal"),
    ]


def not_learned(data: Path, graded: list[Sample]) -> list[Sample]:
    """IDRiD's sets share photographs, and each holds out its own. This drops all that the lesion network trains on."""
    healthy = {sample.row["image"] for sample in samples(data, "fundus/idrid_grading", "train", dr_grade="0")}
    return [sample for sample in graded if sample.row["image"] not in healthy and not sample.row.get("seg_twin")]


def calibration_eyes(data: Path) -> list[Sample]:
    """Training and validation eyes with a diagnosis, from which the lesion network has not learned."""
    large, small = (read_index(data / "fundus" / name) for name in ("idrid_grading", "idrid_grading_small"))
    names = {sample.row["image"] for sample in large}
    graded = not_learned(data, [*large, *(sample for sample in small if sample.row["image"] not in names)])
    graded = [sample for sample in graded if sample.row["split"] == "train"]
    clear = [sample for sample in graded if (sample.grade or 0) < 2]
    sick = [sample for sample in graded if (sample.grade or 0) >= 2][::2]
    return [*clear, *sick, *(s for kind in ("normal", "drusen", "retinopathy") for s in odir_eyes(data, "val", kind))]


def foci_scans(data: Path, split: Split) -> list[Sample]:
    """Gives the B-scans whose marks are foci: none has a doubtful empty mask, or fibrosis or a plaque over 200 px."""
    reliable = samples(data, "oct/unal_hrf", split, empty_unreliable="0")
    return [sample for sample in reliable if int(sample.row["largest_px"]) <= 200]


def optos_images(data: Path, split: Split) -> list[Sample]:
    every = [s for name in ("mshf", "uwafa", "lpuwf") for s in read_index(data / "uwf" / name)]
    return [sample for sample in every if sample.row["split"] == split]
