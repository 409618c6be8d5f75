"""One page for a result: its level, the picture, a table, the model, and what it is for.

MuPDF lays it out, since it brings fonts for most scripts and sets each in its own direction.
"""

import io
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import pymupdf
from PIL import Image
from pydicom import Dataset

from dicom_io import codes
from dicom_io.header import text
from dicom_io.provenance import in_iso
from dicom_io.write.origin import EYE_NAMES, INTENDED_USE, NOTICE
from orthanc_plugin.patients import spellings_of
from orthanc_plugin.report.results import Result

MARGIN_PT = 42
PICTURE_PT = 500, 310
STYLE = Path(__file__).with_name("pdf.css").read_text()
ONE_AT_A_TIME = threading.Lock()  # MuPDF's bindings are not safe for threads.


class Patient(NamedTuple):
    name: str
    id: str
    birth_date: str
    accession: str

    @classmethod
    def of(cls, header: Dataset) -> "Patient":
        born = in_iso(text(header, "PatientBirthDate"))
        return cls(text(header, "PatientName"), text(header, "PatientID"), born, text(header, "AccessionNumber"))


class Standing(NamedTuple):
    """What has become of a result since it was made."""

    alarms: Sequence[str] = ()
    reviews: Sequence[tuple[str, str]] = ()  # Each is in words, with its comment. The newest comes first.


def legible(words: str) -> str:
    """A letter that no font has would be left blank, so it is given by its number in Unicode."""
    font = pymupdf.Font("helv")
    return "".join(
        letter if letter.isspace() or font.has_glyph(ord(letter), fallback=True) else f"<U+{ord(letter):04X}>"
        for letter in words
    )


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("orthanc_plugin.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
)
TEMPLATES.filters.update(legible=legible)
TEMPLATES.globals.update(notice=NOTICE, intended_use=INTENDED_USE)


def without_ligatures(html: str) -> str:
    """MuPDF would join "fl" into one character, and a search for "reflective" would then miss it."""
    return re.sub(r"f(?=[fil])(?![^<>]*>)", "<span>f</span>", html)


def size_on_page(picture: bytes) -> tuple[float, float]:
    width, height = Image.open(io.BytesIO(picture)).size
    zoom = min(PICTURE_PT[0] / width, PICTURE_PT[1] / height)
    return round(width * zoom, 1), round(height * zoom, 1)


def one_page(result: Result, patient: Patient, picture: bytes | None, standing: Standing) -> bytes:
    """What would not fit is made smaller, so that nothing is cut off."""
    assert result.pipeline
    with ONE_AT_A_TIME, pymupdf.open() as document:
        html = TEMPLATES.get_template("pdf.html").render(
            heading=f"{EYE_NAMES[result.laterality].capitalize()}: {result.pipeline.words}",
            result=result,
            patient=patient,
            spellings=spellings_of(patient.name),
            standing=standing,
            picture_size=picture and size_on_page(picture),
        )
        page = document.new_page()
        frame = pymupdf.Rect(MARGIN_PT, MARGIN_PT, page.rect.width - MARGIN_PT, page.rect.height - MARGIN_PT)
        archive = pymupdf.Archive(picture, "picture.jpg") if picture else None
        page.insert_htmlbox(frame, without_ligatures(html), css=STYLE, archive=archive)
        document.set_metadata({"title": codes.TITLE.meaning})
        document.subset_fonts()
        return bytes(document.tobytes(garbage=3, deflate=True, no_new_id=True))
