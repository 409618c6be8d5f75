"""Pascal VOC boxes, as LabelImg writes them."""

import re
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree import ElementTree

from pipelines.model.structures import COTTON_WOOL_SPOT, HARD_EXUDATE, HEMORRHAGE, MICROANEURYSM, Structure

# Without case, spaces, hyphens or a plural.
NAMES = {
    HARD_EXUDATE: ("hardexudate", "exudate", "ex"),
    COTTON_WOOL_SPOT: ("cottonwoolspot", "cottonwool", "softexudate", "cw", "se"),
    HEMORRHAGE: ("hemorrhage", "haemorrhage", "hemorrhagicspot", "haemorrhagicspot"),
    MICROANEURYSM: ("microaneurysm", "ma"),
}
LESIONS = {name: lesion for lesion, names in NAMES.items() for name in names}


class BadData(Exception):
    """A site's table or boxes cannot be used. The message says where and why."""


class Box(NamedTuple):
    """A box counts in pixels from 0, and leaves out `right` and `bottom` themselves."""

    lesion: Structure
    left: int
    top: int
    right: int
    bottom: int
    difficult: bool = False  # It counts neither as found nor as missed.

    @property
    def part(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


class Annotation(NamedTuple):
    image_name: str
    shape: tuple[int, int]  # It is 0 where LabelImg could not tell.
    boxes: tuple[Box, ...]


def read_annotation(path: Path) -> Annotation:
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "annotation":
            raise ValueError(f"it holds <{root.tag}>, not <annotation>")
        rows, columns = (int(root.findtext(f"size/{side}") or 0) for side in ("height", "width"))
        boxes = tuple(map(box_of, root.iterfind("object")))
    except (ElementTree.ParseError, ValueError, OverflowError) as error:
        raise BadData(f"{path} cannot be read as Pascal VOC: {error}.") from None
    return Annotation(PureWindowsPath(root.findtext("filename") or "").name, (rows, columns), boxes)


def box_of(item: ElementTree.Element) -> Box:
    name = item.findtext("name") or ""
    if not (lesion := LESIONS.get(re.sub(r"[\W_]", "", name.lower()).removesuffix("s"))):
        raise ValueError(f'the class "{name}" is none of {", ".join(known.key for known in NAMES)}')
    corners = [item.findtext(f"bndbox/{corner}") for corner in ("xmin", "xmax", "ymin", "ymax")]
    if None in corners:
        raise ValueError(f'a box of "{name}" lacks a corner')
    (left, right), (top, bottom) = (sorted(round(float(c or "")) for c in pair) for pair in (corners[:2], corners[2:]))
    # VOC counts from 1, and includes both ends.
    return Box(lesion, max(left - 1, 0), max(top - 1, 0), right, bottom, item.findtext("difficult") == "1")
