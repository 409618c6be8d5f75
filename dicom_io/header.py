"""Lenient reading of header values, as devices really write them."""

import datetime
import itertools
import math
import re
from collections.abc import Iterable, Iterator

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.sr.coding import Code

from pipelines.model.scan import Eye

Frame = tuple[Dataset, int]  # This is an instance, and the index of one of its frames.

EYES = {"R": Eye.RIGHT, "L": Eye.LEFT}
SPELLINGS = {
    "R": ("R", "OD", "RE", "RT", "RIGHT", "RIGHTEYE"),
    "L": ("L", "OS", "LE", "LT", "LEFT", "LEFTEYE"),
    "B": ("B", "OU", "BE", "BOTH", "BOTHEYES", "BILATERAL", "RL", "LR", "ODOS", "OSOD"),
}


def item(**attributes: object) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def value_of(dataset: Dataset, keyword: str) -> object:
    """A value is parsed only when it is read. One that cannot be parsed is as good as absent."""
    try:
        return dataset.get(keyword)
    except Exception:  # Each value representation raises its own kind of error.
        return None


def items_in(dataset: Dataset, keyword: str) -> Sequence | tuple[()]:
    return value if isinstance(value := value_of(dataset, keyword), Sequence) else ()


def text(dataset: Dataset, keyword: str) -> str:
    value = value_of(dataset, keyword)
    parts = value if isinstance(value, MultiValue | list) else [] if value is None else [value]
    return "\\".join(str(part).strip("\0 ") for part in parts)


def uid_in(dataset: Dataset, keyword: str) -> str:
    """Returns a UID, or "" if it cannot be cited. Devices break the rules for UIDs, and archives accept that."""
    value = value_of(dataset, keyword)
    return value if isinstance(value, str) and re.fullmatch(r"[\w.-]{1,255}", value, re.ASCII) else ""


def words(dataset: Dataset, *keywords: str) -> set[str]:
    """Returns each word, and each pair of neighbours joined, so that "Red-free" and "red free" give REDFREE."""
    found: set[str] = set()
    for keyword in keywords:
        single = re.findall(r"[A-Z0-9]+", text(dataset, keyword).upper())
        found.update(single, map("".join, itertools.pairwise(single)))
    return found


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Returns the numbers of a value, or none where it is absent or is not made of numbers."""
    try:
        values = [float(part) for part in text(dataset, keyword).split("\\")]
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def number(dataset: Dataset, keyword: str) -> float:
    """Returns the first number of a value, or zero where it is unknown, which is also how some devices say so."""
    return next(iter(numbers(dataset, keyword)), 0.0)


def codes_in(dataset: Dataset, keyword: str) -> Iterator[Code]:
    """`Code` compares retired SRT codes as their SNOMED successors."""
    for entry in items_in(dataset, keyword):
        value, scheme = text(entry, "CodeValue"), text(entry, "CodingSchemeDesignator")
        if value in ("SRT", "SCT"):  # swapped
            value, scheme = scheme, value
        yield Code(value, "SRT" if scheme.endswith("SRT") else scheme, text(entry, "CodeMeaning"))


def frame_count(dataset: Dataset) -> int:
    return max(int(number(dataset, "NumberOfFrames")), 1)


def frames_in(datasets: Iterable[Dataset]) -> list[Frame]:
    return [(dataset, frame) for dataset in datasets for frame in range(frame_count(dataset))]


def functional_group(dataset: Dataset, frame: int, keyword: str) -> Dataset:
    """Returns a frame's item, else the shared one, else the top level, where simpler classes keep such values."""
    per_frame = items_in(dataset, "PerFrameFunctionalGroupsSequence")[frame : frame + 1]
    for groups in (*per_frame, *items_in(dataset, "SharedFunctionalGroupsSequence")):
        if items := items_in(groups, keyword):
            found: Dataset = items[0]
            return found
    return dataset


def side_in(dataset: Dataset, keyword: str) -> str:
    """Returns "R", "L" or "B" (both), however the value spells it, or "" if it names no side."""
    letters = re.sub(r"[\W_]", "", text(dataset, keyword).upper())
    return next((side for side, spellings in SPELLINGS.items() if letters in spellings), "")


def sides_of_frames(dataset: Dataset) -> set[str]:
    described = len(items_in(dataset, "PerFrameFunctionalGroupsSequence")) or 1
    frames = (functional_group(dataset, frame, "FrameAnatomySequence") for frame in range(described))
    return {side_in(frame, "FrameLaterality") for frame in frames} - {""}


def stated_sides(dataset: Dataset) -> list[str]:
    """Returns what the header says of the eye, the most specific first."""
    frames = sides_of_frames(dataset)
    of_frames = "B" if len(frames) > 1 else "".join(frames)
    return [side for side in (side_in(dataset, "ImageLaterality"), of_frames, side_in(dataset, "Laterality")) if side]


def eye_of(dataset: Dataset) -> Eye | None:
    return EYES.get(next(iter(stated_sides(dataset)), ""))


def sides_disagree(dataset: Dataset) -> bool:
    return {EYES.get(side) for side in stated_sides(dataset)} >= set(Eye)


def valid_date(value: str) -> str:
    """Returns YYYYMMDD, or "" unless the year comes first: 01/02/2024 could be either of two days."""
    parts = re.fullmatch(r"([12]\d{3})(?:(\d\d)(\d\d)|[-./](\d\d?)[-./](\d\d?))(?:[T ].*)?", value, re.ASCII)
    try:
        return datetime.date(*map(int, filter(None, parts.groups()))).strftime("%Y%m%d") if parts else ""
    except ValueError:
        return ""


def valid_time(value: str) -> str:
    digits = re.sub(r"^(\d):", r"0\1", value).replace(":", "")[:13]
    return digits if re.fullmatch(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", digits, re.ASCII) else ""
