"""The descriptions of our series.

Viewers and archives cut a long description short, so it begins with the eye, the standing and the kind:
"Right eye REJECTED AI report, 10:15:00, analysis 2".
"""

import re
from typing import NamedTuple

from pydicom import Dataset

from dicom_io.header import text
from pipelines.model.scan import Eye

EYE_TITLES = {Eye.RIGHT: "Right eye", Eye.LEFT: "Left eye", None: "Unstated eye"}
# Stored results may have the eye after the kind, as in "AI report (limited), right eye, 10:15:00".
NAMED_EYE = re.compile(r"(?:^|, )(right eye|left eye|unstated eye|eye not stated)", re.IGNORECASE)
EYES_BY_WORDS = {"right eye": Eye.RIGHT, "left eye": Eye.LEFT}
DETAIL = re.compile(r"\d\d:\d\d:\d\d|analysis \d+")


class Subject(NamedTuple):
    """What all the names of one result share."""

    eye: Eye | None
    details: tuple[str, ...]  # These tell two images of one eye apart, and two analyses of one image.

    @classmethod
    def named_in(cls, dataset: Dataset) -> "Subject":
        """Reads the subject of one of our own objects, as its description gives it."""
        description = text(dataset, "SeriesDescription")
        named = NAMED_EYE.search(description)
        return cls(EYES_BY_WORDS.get(named[1].lower()) if named else None, tuple(DETAIL.findall(description)))

    def name(self, kind: str, standing: str = "") -> str:
        title = " ".join(filter(None, (EYE_TITLES[self.eye], standing, "AI", kind)))
        return ", ".join((title, *self.details))
