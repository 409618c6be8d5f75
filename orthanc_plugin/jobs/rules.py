"""The first rule that an instance meets decides what is done with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pydicom import Dataset
from pydicom.uid import UID

from dicom_io.header import text
from dicom_io.recognise import require_image_class
from orthanc_plugin.config.routing import Priority, Rule
from pipelines.types import Kind, Unsupported

KEYWORDS = {
    "sop_class": "SOPClassUID",
    "modality": "Modality",
    "manufacturer": "Manufacturer",
    "model": "ManufacturerModelName",
    "study_description": "StudyDescription",
    "series_description": "SeriesDescription",
}


@dataclass(frozen=True)
class Route:
    name: str | None  # of the rule that was met
    why: tuple[str, ...]  # of each rule that was tried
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
        if unmet := [key for key, patterns in rule.conditions.items() if not meets(key, facts[key], patterns)]:
            why.append(f"not {name}: {unmet[0]} is {facts[unmet[0]]!r}")
        else:
            met = " and ".join(f"{key} is {facts[key]!r}" for key in rule.conditions) or "it has no condition"
            return Route(name, (*why, f"{name}: {met}"), rule.pipeline, rule.priority, rule.skip)
    return Route(None, tuple(why))


def meets(key: str, value: str, patterns: Sequence[str]) -> bool:
    """Only * and ? are wildcards, and case is ignored. A SOP class goes by its UID or by its name."""
    spellings = {value, UID(value).name} if key == "sop_class" else {value}
    return any(
        fnmatchcase(spelling.casefold(), pattern.strip().casefold().replace("[", "[[]"))
        for spelling in spellings
        for pattern in patterns
    )


def written_by(dataset: Dataset) -> str:
    """Of a file, the AE title that it came from, as a receiver such as storescp notes it."""
    meta = getattr(dataset, "file_meta", Dataset())
    return text(meta, "SendingApplicationEntityTitle") or text(meta, "SourceApplicationEntityTitle")
