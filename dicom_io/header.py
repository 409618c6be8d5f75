"""Lenient reading of header values, as devices really write them."""

import itertools
import re
from collections.abc import Iterator

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.sr.coding import Code

from pipelines.types import Eye

EYES = {"R": Eye.RIGHT, "OD": Eye.RIGHT, "RIGHT": Eye.RIGHT, "L": Eye.LEFT, "OS": Eye.LEFT, "LEFT": Eye.LEFT}


def item(**attributes: object) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword)
    parts = value if isinstance(value, MultiValue | list) else [] if value is None else [value]
    return "\\".join(str(part).strip("\0 ") for part in parts)


def words(dataset: Dataset, *keywords: str) -> set[str]:
    """Each word, and each pair of neighbours joined, so that "Red-free" and "red free" give REDFREE."""
    found: set[str] = set()
    for keyword in keywords:
        single = re.findall(r"[A-Z0-9]+", text(dataset, keyword).upper())
        found.update(single, map("".join, itertools.pairwise(single)))
    return found


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Empty where the value is absent or is not made of numbers."""
    try:
        return [float(part) for part in text(dataset, keyword).split("\\")]
    except ValueError:
        return []


def number(dataset: Dataset, keyword: str) -> float:
    """Zero where it is unknown, which is also how some devices say so."""
    return next(iter(numbers(dataset, keyword)), 0.0)


def codes_in(dataset: Dataset, keyword: str) -> Iterator[Code]:
    """`Code` compares retired SRT codes as their SNOMED successors."""
    for entry in dataset.get(keyword) or []:
        value, scheme = text(entry, "CodeValue"), text(entry, "CodingSchemeDesignator")
        if value in ("SRT", "SCT"):  # swapped
            value, scheme = scheme, value
        yield Code(value, "SRT" if scheme.endswith("SRT") else scheme, text(entry, "CodeMeaning"))


def frame_count(dataset: Dataset) -> int:
    return int(number(dataset, "NumberOfFrames")) or 1


def functional_group(dataset: Dataset, frame: int, keyword: str) -> Dataset:
    """A frame's own item, else the shared one, else the top level, where simpler classes keep the same values."""
    own = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for groups in (*own, *(dataset.get("SharedFunctionalGroupsSequence") or [])):
        if items := groups.get(keyword):
            found: Dataset = items[0]
            return found
    return dataset


def stated_sides(dataset: Dataset) -> list[str]:
    """What the header says of the eye, the most specific first."""
    described = len(dataset.get("PerFrameFunctionalGroupsSequence") or []) or 1
    frames = (functional_group(dataset, frame, "FrameAnatomySequence") for frame in range(described))
    per_frame = {text(frame, "FrameLaterality").upper() for frame in frames} - {""}
    sides = (
        text(dataset, "ImageLaterality"),
        "B" if len(per_frame) > 1 else "".join(per_frame),
        text(dataset, "Laterality"),
    )
    return [side.upper() for side in sides if side.upper() in (*EYES, "B", "BOTH", "OU")]


def eye_of(dataset: Dataset) -> Eye | None:
    return EYES.get(next(iter(stated_sides(dataset)), ""))


def sides_disagree(dataset: Dataset) -> bool:
    return {EYES.get(side) for side in stated_sides(dataset)} >= set(Eye)
