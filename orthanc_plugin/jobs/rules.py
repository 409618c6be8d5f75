"""The first rule that an instance meets decides what is done with it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pydicom import Dataset
from pydicom.uid import UID

from dicom_io.header import text
from dicom_io.read.recognise import require_image_class
from orthanc_plugin.config.routing import Priority, Rule
from pipelines.model.scan import Kind, Unsupported

KEYWORDS = {
    "sop_class": "SOPClassUID",
    "modality": "Modality",
    "manufacturer": "Manufacturer",
    "model": "ManufacturerModelName",
    "study_description": "StudyDescription",
    "series_description": "SeriesDescription",
}
WORD_BETWEEN_STARS = re.compile(r"\*[^*?].*\*")


@dataclass(frozen=True)
class Route:
    name: str | None  # This names the rule that was met.
    why: tuple[str, ...]  # For each rule that was tried, this says why it was met or not.
    vouched: Kind | None = None
    priority: Priority = Priority.NORMAL
    skip: bool = False

    def refusal(self, header: Dataset) -> str | None:
        """Why an instance is skipped without being read."""
        if self.skip:
            return f"It is skipped by {self.name}."
        try:
            require_image_class(header, self.vouched)
        except Unsupported as reason:
            return str(reason)
        return None


def route(rules: Sequence[Rule], header: Dataset, calling_aet: str) -> Route:
    facts = {"calling_aet": calling_aet.strip()} | {key: text(header, keyword) for key, keyword in KEYWORDS.items()}
    why = []
    for number, rule in enumerate(rules, 1):
        name = f"rule {number}" + (f" ({rule.name})" if rule.name else "")
        if unmet := [key for key in rule.conditions if not meets(rule, key, facts[key])]:
            why.append(f"not {name}: {unmet[0]} is {facts[unmet[0]]!r}")
        else:
            met = " and ".join(f"{key} is {facts[key]!r}" for key in rule.conditions) or "it has no condition"
            return Route(name, (*why, f"{name}: {met}"), rule.pipeline, rule.priority, rule.skip)
    return Route(None, tuple(why))


def meets(rule: Rule, key: str, value: str) -> bool:
    """Only * and ? are wildcards, and case is ignored. A SOP class goes by its UID or by its name."""
    for pattern in map(str.strip, rule.conditions[key]):
        spellings = [value, UID(value).name] if key == "sop_class" else [value]
        # Descriptions are free text, and nobody looks at a skipped image, so "*test*" must not skip "Latest macula".
        if rule.skip and key.endswith("_description") and WORD_BETWEEN_STARS.fullmatch(pattern):
            spellings = [value[index:] for index in range(len(value)) if not is_inside_word(value, index)]
            pattern = pattern.removeprefix("*")
        if any(fnmatchcase(spelling.casefold(), pattern.casefold().replace("[", "[[]")) for spelling in spellings):
            return True
    return False


def is_inside_word(words: str, index: int) -> bool:
    """A capital starts a word in "DailyTest" and "QATest". In a script without case, a word may start anywhere."""
    before, letter, after = words[:index][-1:], words[index], words[index + 1 : index + 2]
    if letter.isupper():
        return before.isupper() and not after.islower()
    return letter.islower() and (before.islower() or before.isupper())


def written_by(dataset: Dataset) -> str:
    """Returns the AE title that a file came from, as a receiver such as storescp notes it."""
    meta = getattr(dataset, "file_meta", Dataset())
    return text(meta, "SendingApplicationEntityTitle") or text(meta, "SourceApplicationEntityTitle")
