"""One page for a result: the picture, a table, the model, and what it is for."""

import io
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

from pydicom import Dataset
from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Flowable, Image, KeepInFrame, Paragraph, SimpleDocTemplate, Spacer, Table

from dicom_io import codes
from dicom_io.header import text
from dicom_io.origin import EYE_NAMES, NOTICE
from dicom_io.provenance import in_iso
from dicom_io.wording import INTENDED_USE
from orthanc_plugin.patients import spellings_of
from orthanc_plugin.results import KIND_NAMES, Result
from pipelines.types import STRUCTURES

MARGIN = 15 * mm
WIDTH, HEIGHT = (side - 2 * MARGIN - 12 for side in A4)  # within the frame's own padding
REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"
LACKING = "(in letters that this page lacks; see the study)"


class Patient(NamedTuple):
    name: str
    id: str
    birth_date: str
    accession: str

    @classmethod
    def of(cls, header: Dataset) -> "Patient":
        born = in_iso(text(header, "PatientBirthDate"))
        return cls(text(header, "PatientName"), text(header, "PatientID"), born, text(header, "AccessionNumber"))


@cache
def letters() -> set[int]:
    """Registers matplotlib's fonts, which have Latin, Greek and Cyrillic letters."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    fonts = [
        TTFont(name, Path(spec.origin).with_name("mpl-data") / f"fonts/ttf/{name}.ttf") for name in (REGULAR, BOLD)
    ]
    for font in fonts:
        registerFont(font)
    return set(fonts[0].face.charToGlyph) - set(range(0x590, 0x900))  # right-to-left scripts would be set backwards


def line(words: str, size: float = 9, font: str = REGULAR, colour: colors.Color = colors.black) -> Paragraph:
    return Paragraph(
        escape(words),
        ParagraphStyle("", fontName=font, textColor=colour, fontSize=size, leading=1.3 * size, spaceAfter=size / 3),
    )


def legible(words: str) -> str:
    return (words if set(map(ord, words)) <= letters() else LACKING) or "not stated"


def table_of(result: Result) -> Table:
    colour_of = {structure.key: structure.colour for structure in STRUCTURES}
    rows = [["", "Lesion", "Count", "Area"], *(["", *row] for row in result.table())]
    style = [
        ("FONT", (0, 0), (-1, -1), REGULAR, 9),
        ("FONT", (0, 0), (-1, 0), BOLD, 9),
        ("ALIGN", (2, 0), (-1, -1), "RIGHT"),
        ("LINEBELOW", (0, 0), (-1, -1), 0.25, colors.grey),
        ("BOX", (0, 1), (0, -1), 0.25, colors.grey),
        *(
            ("BACKGROUND", (0, row), (0, row), colors.Color(*(level / 255 for level in colour_of[key])))
            for row, key in enumerate(result.lesions, 1)
        ),
    ]
    return Table(rows, [6 * mm, 60 * mm, 35 * mm, 35 * mm], style=style, hAlign="LEFT", spaceAfter=3 * mm)  # type: ignore[arg-type]


def one_page(result: Result, patient: Patient, picture: bytes | None, review: str = "", is_void: bool = False) -> bytes:
    name = min(map(legible, spellings_of(patient.name) or [""]), key=lambda own: own == LACKING)
    patient_id, born, accession = map(legible, patient[1:])
    assert result.pipeline
    story: list[Flowable] = [
        line(f"{EYE_NAMES[result.laterality].capitalize()}: {KIND_NAMES[result.pipeline]}", 16, BOLD),
        line(f"{NOTICE}.", 10, BOLD),
        line(f"DISREGARD THIS RESULT. {review}", 13, BOLD, colors.firebrick)
        if is_void
        else line(review or "Not verified by a person."),
        line(f"Patient: {name}.  ID: {patient_id}.  Born: {born}.  Accession: {accession}."),
        line(f"Taken: {(result.acquired or 'not stated').replace('T', ' ')}.  Device: {legible(result.device or '')}."),
    ]
    if picture:
        story += [
            Spacer(0, 2 * mm),
            Image(io.BytesIO(picture), WIDTH, 115 * mm, "proportional"),
            line(result.caption(), 8),
        ]
    if result.reason:
        story.append(line(f"Ungradable. {result.reason} No lesion was looked for.", 11, BOLD))
    elif result.lesions:
        story.append(table_of(result))
    story += [line(remark) for remark in result.remarks()]
    if result.not_assessed:
        story.append(line(f"Not assessed: {', '.join(result.not_assessed)}."))
    weights = ", ".join(f"{model} {digest[:12]}" for model, digest in result.models.items())
    story += [
        Spacer(0, 3 * mm),
        line(f"Intended use: {INTENDED_USE}", 8),
        line(f"Model: orthanc-retina {result.version}, {result.model}. SHA-256 of {weights}.", 7),
        line(f"Report series: {result.series.get('sr.dcm')}", 7),
    ]
    margins: dict[str, Any] = {f"{side}Margin": MARGIN for side in ("left", "right", "top", "bottom")}
    document = SimpleDocTemplate(
        file := io.BytesIO(), pagesize=A4, title=codes.TITLE.meaning, invariant=True, **margins
    )
    document.build([KeepInFrame(WIDTH, HEIGHT, story, mode="shrink")])
    return file.getvalue()
