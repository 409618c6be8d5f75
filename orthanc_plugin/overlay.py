"""`overlay.png`: the image with its findings, and a legend."""

import io
import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dicom_io.origin import EYE_NAMES, NOTICE
from dicom_io.wording import in_words
from orthanc_plugin.results import Result
from orthanc_plugin.thickness_picture import SIZE_PX, draw_thickness_map
from pipelines.regions import grow, shrink
from pipelines.resampling import resize
from pipelines.types import HYPERREFLECTIVE_FOCUS, RETINA, Findings, Kind, Mask, Scan

WIDTH_PX = {Kind.FUNDUS: 1280, Kind.OCT: 1024, Kind.UWF: 1920}
LINE_PX = 26
WHITE = (230, 230, 230)


def b_scan_to_show(result: Result) -> int:
    """The one with most foci. Of several, that nearest the fovea or the middle."""
    counts = result.foci.by_b_scan if result.foci else [0]
    middle = result.macula.fovea.b_scan - 1 if result.macula else len(counts) // 2
    return max((count, -abs(index - middle), index) for index, count in enumerate(counts) if count is not None)[-1]


def draw_overlay(scan: Scan, findings: Findings, result: Result) -> bytes:
    """Lesions are ringed, not covered, so that a reader can judge them."""
    frames, rows, columns = scan.shape
    frame = b_scan_to_show(result)
    zoom = WIDTH_PX[scan.kind] / max(rows, columns)
    shape = max(round(rows * zoom), 1), max(round(columns * zoom), 1)
    if scan.kind is Kind.OCT:  # its pixels are not square, and their number says nothing of its shape
        shape = SIZE_PX[1], WIDTH_PX[Kind.OCT]
    picture = np.array(Image.fromarray(resize(scan.pixels[frame], *shape)).convert("RGB"))

    def shown(mask: Mask) -> Mask:
        return resize(mask[frame].astype(np.float32), *shape) > (0.4 if shape[0] > rows and shape[1] > columns else 0)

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

    thickness = findings.volume.thickness if findings.volume else None
    width, height = shape[1] + (SIZE_PX[0] if thickness else 0), shape[0]
    page = Image.new("RGB", (max(width, WIDTH_PX[Kind.OCT]), height + LINE_PX * (len(lines) + 1)))
    page.paste(Image.fromarray(picture))
    if thickness:
        foci = findings.lesions[HYPERREFLECTIVE_FOCUS].mask
        page.paste(draw_thickness_map(thickness, foci, frame, result), (shape[1], 0))
    if findings.landmarks and (fovea := findings.landmarks.fovea):
        x, y = (fovea.x + 0.5) * zoom, (fovea.y + 0.5) * zoom
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):  # a cross with an open middle, which hides nothing there
            ImageDraw.Draw(page).line((x + 10 * dx, y + 10 * dy, x + 22 * dx, y + 22 * dy), WHITE)
    font = ImageFont.load_default(18)
    for index, (line, colour) in enumerate(lines):
        ImageDraw.Draw(page).text((12, height + LINE_PX * (index + 0.5)), line, colour, font)
    stream = io.BytesIO()
    page.save(stream, "PNG", compress_level=1)
    return stream.getvalue()
