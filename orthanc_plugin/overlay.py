"""`overlay.png`: the image with its findings, and a legend."""

import io
import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dicom_io.origin import EYE_NAMES, NOTICE
from dicom_io.sr import in_words
from orthanc_plugin.results import Result
from pipelines.regions import grow, shrink
from pipelines.resampling import resize
from pipelines.types import RETINA, Findings, Kind, Mask, Scan

WIDTH_PX = {Kind.FUNDUS: 1280, Kind.OCT: 1024, Kind.UWF: 1920}
LINE_PX = 26
WHITE = (230, 230, 230)


def draw_overlay(scan: Scan, findings: Findings, result: Result) -> bytes:
    """Lesions are ringed, not covered, so that a reader can judge them. A volume shows its B-scan with most."""
    frames, rows, columns = scan.shape
    marked = sum(found.mask.sum(axis=(1, 2)) for found in findings.lesions.values())
    frame = int(np.argmax(marked)) if np.any(marked) else frames // 2
    zoom = WIDTH_PX[scan.kind] / max(rows, columns)
    shape = max(round(rows * zoom), 1), max(round(columns * zoom), 1)
    picture = np.array(Image.fromarray(resize(scan.pixels[frame], *shape)).convert("RGB"))

    def shown(mask: Mask) -> Mask:
        return resize(mask[frame].astype(np.float32), *shape) > (0.4 if zoom > 1 else 0)

    heading = EYE_NAMES[result.laterality].capitalize()
    lines = [(f"{heading}, B-scan {frame + 1} of {frames}; counts are of all" if frames > 1 else heading, WHITE)]
    if RETINA in findings.anatomy:
        band = shown(findings.anatomy[RETINA])
        picture[band & ~shrink(band, 1)] = RETINA.colour
    for lesion, found in findings.lesions.items():
        mask = shown(found.mask)
        picture[grow(mask, 3) & ~grow(mask, 1)] = lesion.colour
        lines.append((in_words(lesion.label, result.lesions[lesion.key].count), lesion.colour))
    notes = (*result.remarks(), f"Not assessed: {', '.join(result.not_assessed)}", NOTICE)
    lines += [(line, WHITE) for note in notes for line in textwrap.wrap(note, 105)]

    page = Image.new("RGB", (max(shape[1], WIDTH_PX[Kind.OCT]), shape[0] + LINE_PX * (len(lines) + 1)))
    page.paste(Image.fromarray(picture))
    if findings.landmarks and (fovea := findings.landmarks.fovea):
        x, y = (fovea.x + 0.5) * zoom, (fovea.y + 0.5) * zoom
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):  # a cross with an open middle, which hides nothing there
            ImageDraw.Draw(page).line((x + 10 * dx, y + 10 * dy, x + 22 * dx, y + 22 * dy), WHITE)
    font = ImageFont.load_default(18)
    for index, (line, colour) in enumerate(lines):
        ImageDraw.Draw(page).text((12, shape[0] + LINE_PX * (index + 0.5)), line, colour, font)
    stream = io.BytesIO()
    page.save(stream, "PNG", compress_level=1)
    return stream.getvalue()
