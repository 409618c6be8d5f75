"""Wide-field eyes with a grade or with boxes: the public graded set, and a site's own."""

import csv
import hashlib
import io
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, get_args

import numpy as np
from PIL import Image, ImageOps

from pipelines.imaging.arrays import Array
from pipelines.imaging.geometry import CLARUS_DEG, FIELDS_DEG
from pipelines.lab.data.datasets import Split, read_index
from pipelines.lab.data.voc import BadData, Box, read_annotation
from pipelines.model.scan import Kind, Scan

NONE, NPDR, PDR = "none", "npdr", "pdr"
GRADES = {
    NONE: ("none", "no dr", "0"),
    NPDR: ("npdr", "mild", "moderate", "severe", "mild npdr", "moderate npdr", "severe npdr", "1", "2", "3"),
    PDR: ("pdr", "proliferative", "4"),
}
PICTURES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
SPLITS: tuple[Split, ...] = ("train", "train", "train", "val", "test")  # Wang et al.


@dataclass(frozen=True)
class WideFieldEye:
    path: Path
    patient: str
    split: Split = "train"
    grade: str | None = None
    boxes: tuple[Box, ...] | None = None
    field_of_view_deg: float | None = None

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.path.read_bytes()).hexdigest()[:12]

    def scan(self) -> Scan:
        return Scan(Kind.UWF, pixels_of(self.path)[None], None, self.field_of_view_deg)


def pixels_of(path: Path) -> Array:
    try:
        with Image.open(path) as picture:  # LabelImg turns a picture as its EXIF says
            return np.array(ImageOps.exif_transpose(picture).convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise BadData(f"{path} cannot be read: {error}") from None


def graded_wide_field(data: Path, held_out: tuple[int, ...] = ()) -> list[WideFieldEye]:
    return [
        WideFieldEye(s.path, s.patient, grade=s.row["grade"], field_of_view_deg=CLARUS_DEG)
        for s in read_index(data / "uwf/mexico_wide")
        if int(s.row["fold"]) not in held_out
    ]


class Site(NamedTuple):
    grades: Path | None = None  # a table
    boxes: Path | None = None  # a folder

    def eyes(self, *splits: Split) -> list[WideFieldEye]:
        """An image is known by its content, since the one beside its boxes is often a copy."""
        graded = read_grades(self.grades) if self.grades else []
        eyes = {eye.digest: eye for eye in graded}
        files = sorted(f for f in self.boxes.rglob("*.[xX][mM][lL]") if f.name[0] != ".") if self.boxes else []
        if self.boxes and not files:
            raise BadData(f"{self.boxes} holds no .xml file. In LabelImg, save as PascalVOC.")
        for file in files:
            path, boxes = boxed_image(file, [eye.path for eye in graded])
            unlisted = WideFieldEye(path, path.stem, split_of(path.stem))
            eye = eyes.get(unlisted.digest, unlisted)
            if eye.boxes is not None:
                raise BadData(f"{file} is the second file of boxes for {path}.")
            eyes[eye.digest] = replace(eye, boxes=boxes)
        return [eye for eye in eyes.values() if not splits or eye.split in splits]


def split_of(patient: str) -> Split:
    """The split follows from the name alone, so that no patient moves when the table grows."""
    return SPLITS[int(hashlib.sha256(patient.encode()).hexdigest(), 16) % len(SPLITS)]


def read_grades(table: Path) -> list[WideFieldEye]:
    try:
        text = table.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadData(f'{table} is not text in UTF-8. In a spreadsheet, save it as "CSV UTF-8".') from None
    delimiter = max(",;\t", key=text.partition("\n")[0].count)  # Spreadsheets differ by country.
    reader = csv.DictReader(io.StringIO(text), delimiter=delimiter, restval="")
    reader.fieldnames = ["_".join(name.lower().split()) for name in reader.fieldnames or ()]
    if missing := {"image", "grade", "patient"} - set(reader.fieldnames):
        raise BadData(f"{table} has no column called {' or '.join(sorted(missing))}.")
    eyes: dict[str, WideFieldEye] = {}
    splits: dict[str, Split] = {}
    for row in reader:
        cells = {name: row[name].strip() for name in reader.fieldnames}
        if any(cells.values()):
            try:
                eye = graded_eye(cells, table.parent)
                if eye.digest in eyes:
                    raise ValueError(f"{cells['image']} is the same image as {eyes[eye.digest].path.name}, above")
                if splits.setdefault(eye.patient, eye.split) != eye.split:
                    raise ValueError("this patient is in two splits")
            except ValueError as error:
                raise BadData(f"{table}, line {reader.line_num}: {error}.") from None
            eyes[eye.digest] = eye
    if not eyes:
        raise BadData(f"{table} lists no image.")
    return list(eyes.values())


def graded_eye(cells: dict[str, str], folder: Path) -> WideFieldEye:
    path = (folder / PureWindowsPath(cells["image"]).as_posix()).resolve()
    if not path.is_file() or path.suffix.lower() not in PICTURES:
        raise ValueError(f"{path} is missing, or is none of {', '.join(PICTURES)}")
    grade = next((grade for grade, names in GRADES.items() if cells["grade"].lower().removesuffix(".0") in names), None)
    if cells["grade"] and not grade:
        raise ValueError(f'the grade "{cells["grade"]}" is not none, npdr, pdr or 0 to 4')
    if not (patient := cells["patient"]):
        raise ValueError("the patient is empty, so their eyes cannot be kept in one split")
    stated = cells.get("split", "").lower() or split_of(patient)
    if not (split := next((split for split in get_args(Split) if split == stated), None)):
        raise ValueError(f'the split "{stated}" is not train, val or test')
    degrees = float(cells["field_of_view_deg"].replace(",", ".")) if cells.get("field_of_view_deg") else None
    if degrees is not None and not FIELDS_DEG[0] <= degrees <= FIELDS_DEG[1]:
        raise ValueError(f"the field of view is not between {FIELDS_DEG[0]} and {FIELDS_DEG[1]} degrees")
    return WideFieldEye(path, patient, split, grade, None, degrees)


def boxed_image(file: Path, graded: list[Path]) -> tuple[Path, tuple[Box, ...]]:
    """The image is beside the file, in VOC's JPEGImages, or in the table. LabelImg's own path is another computer's."""
    annotation = read_annotation(file)
    # LabelImg names the file after the image, and the name inside goes stale when both are renamed.
    by_stem = [file.stem + cased for suffix in PICTURES for cased in (suffix, suffix.upper())]
    for names in (by_stem, [annotation.image_name]):
        nearby = (folder / name for folder in (file.parent, file.parent.parent / "JPEGImages") for name in names)
        found = {path.resolve() for path in nearby if path.is_file()} or {p for p in graded if p.name in names}
        if found := {path for path in found if path.name == annotation.image_name} or found:
            break
    if len(found) != 1:
        raise BadData(f"{file} has {len(found) or 'no'} images of its name, beside it or in the table of grades.")
    rows, columns, _ = pixels_of(path := found.pop()).shape
    if all(annotation.shape) and annotation.shape != (rows, columns):
        raise BadData(f"{file} was drawn on an image of another size than {path}, which is {columns} x {rows}.")
    if any(not (box.left < min(box.right, columns) and box.top < min(box.bottom, rows)) for box in annotation.boxes):
        raise BadData(f"{file} has a box outside its image.")
    return path, annotation.boxes
