"""The public data sets, laid out as docs/models.md describes, and how they are split."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from pipelines.types import PHOTOGRAPH_LESIONS, Array, Mask, Spacing

Split = Literal["train", "val", "test"]

# No OCT set states its spacing. These are the nominal figures of the scanners.
CIRRUS_SPACING = Spacing(0.0048, 0.0095)
SPECTRALIS_SPACING = Spacing(0.0039, 0.0117)
CHASE_FIELD_DEG = 30.0


@dataclass(frozen=True)
class Sample:
    folder: Path
    row: dict[str, str]

    @property
    def patient(self) -> str:
        return f"{self.folder.name}/{self.row.get('patient') or self.row['image']}"

    def read(self, column: str = "image", mode: str = "L") -> Array:
        with Image.open(self.folder / self.row[column]) as picture:
            return np.array(picture.convert(mode))

    def photograph(self) -> Array:
        return self.read(mode="RGB")

    def lesion_masks(self) -> list[Mask]:
        labels = self.read("label")
        return [labels == number for number, _ in enumerate(PHOTOGRAPH_LESIONS, 1)]


def read_index(folder: Path) -> list[Sample]:
    with open(folder / "index.csv", newline="", encoding="utf-8-sig") as file:
        return [Sample(folder, row) for row in csv.DictReader(file)]


def samples(data: Path, name: str, split: Split, **wanted: str) -> list[Sample]:
    """One split of a set. Where the set has no `val`, every sixth training patient is held out for it."""
    every = read_index(data / name)
    splits = {sample.patient: sample.row["split"] for sample in every}
    if "val" not in splits.values():
        training = sorted(patient for patient, its_split in splits.items() if its_split == "train")
        splits |= dict.fromkeys(training[3::6], "val")
    return [s for s in every if splits[s.patient] == split and wanted.items() <= s.row.items()]


def healthy_eyes(data: Path, split: Split) -> list[Sample]:
    return [
        *samples(data, "fundus/idrid_grading", split, dr_grade="0"),
        *samples(data, "fundus/hrf", split, diagnosis="healthy"),
        *samples(data, "fundus/odir", split, group="normal"),
    ]


def spare_healthy_eyes(data: Path) -> list[Sample]:
    """Training eyes of grade 0 that exist only at 768 px. No network learns from them, so they can set thresholds."""
    seen = {sample.row["image"] for sample in read_index(data / "fundus/idrid_grading")}
    wanted = {"split": "train", "grade": "0", "seg_twin": ""}
    small = read_index(data / "fundus/idrid_grading_small")
    return [s for s in small if wanted.items() <= s.row.items() and s.row["image"] not in seen]


def foci_scans(data: Path, split: Split) -> list[Sample]:
    """B-scans whose marks are foci: no doubtful empty mask, and no fibrosis or plaque over 200 px."""
    reliable = samples(data, "oct/unal_hrf", split, empty_unreliable="0")
    return [sample for sample in reliable if int(sample.row["largest_px"]) <= 200]


def optos_images(data: Path, split: Split) -> list[Sample]:
    every = [s for name in ("mshf", "uwafa", "lpuwf") for s in read_index(data / "uwf" / name)]
    return [sample for sample in every if sample.row["split"] == split]


def retina_band(sample: Sample) -> Mask:
    """From the first labelled pixel of each column to the last: the ILM to Bruch's membrane."""
    layers = sample.read("label") > 0
    return np.asarray(np.maximum.accumulate(layers) & np.maximum.accumulate(layers[::-1])[::-1])
