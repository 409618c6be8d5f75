"""The image with its findings: as `overlay.png` with a legend, and as a small picture without one."""

import io
import textwrap

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from dicom_io.write.origin import EYE_NAMES, NOTICE
from orthanc_plugin.report.results import Result
from pipelines.imaging.arrays import Mask
from pipelines.imaging.regions import as_bytes, grow, places_in, shrink
from pipelines.imaging.resampling import halved, resize
from pipelines.model.findings import Findings
from pipelines.model.scan import Kind, Scan
from pipelines.model.structures import RETINA
from pipelines.registry import pipeline_of

B_SCAN_PX = 800, 1024
PICTURE_PX = 800
LINE_PX = 26
WHITE = (230, 230, 230)


def ringed(scan: Scan, findings: Findings, width_px: int) -> Image.Image:
    """Lesions are ringed, not covered, so that a reader can judge them."""
    (frames, rows, columns), frame = scan.shape, findings.frame_to_show()
    frame = frames // 2 if frame is None else frame
    zoom = width_px / max(rows, columns)
    shape = max(round(rows * zoom), 1), max(round(columns * zoom), 1)
    if scan.kind is Kind.OCT:  # Its pixels are not square, and their number says nothing of its shape.
        shape = B_SCAN_PX
    picture = np.array(Image.fromarray(resize(halved(scan.pixels[frame], max(shape)), *shape)).convert("RGB"))

    def shown(mask: Mask) -> Mask:
        return cv2.resize(as_bytes(mask[frame]), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0

    outlines = findings.outlines
    if RETINA in outlines.anatomy:
        band = shown(outlines.anatomy[RETINA])
        picture[band & ~shrink(band, 1)] = RETINA.colour
    for lesion, found in outlines.lesions.items():
        if found.mask[frame].any():
            mask, (x, y) = shown(found.mask), places_in(found.mask[frame]).T
            # Reducing the mask must lose no dot.
            mask[(2 * y + 1) * shape[0] // (2 * rows), (2 * x + 1) * shape[1] // (2 * columns)] = True
            picture[grow(mask, 3) & ~grow(mask, 1)] = lesion.colour
    page = Image.fromarray(picture)
    if outlines.panel:
        panel = outlines.panel(frame)
        page = ImageOps.expand(page, (0, 0, panel.width, 0))
        page.paste(panel, (shape[1], 0))
    if findings.landmarks and (fovea := findings.landmarks.fovea):
        x, y = (fovea.x + 0.5) * zoom, (fovea.y + 0.5) * zoom
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):  # The cross has an open middle, so it hides nothing.
            ImageDraw.Draw(page).line((x + 10 * dx, y + 10 * dy, x + 22 * dx, y + 22 * dy), WHITE)
    return page


def draw_picture(scan: Scan, result: Result) -> bytes:
    """Draws the small JPEG for the pages and the PDF, which bring their own legend."""
    ringed(scan, result.findings, PICTURE_PX).save(stream := io.BytesIO(), "JPEG", quality=80, subsampling=0)
    return stream.getvalue()


def draw_overlay(scan: Scan, result: Result) -> bytes:
    findings, width_px = result.findings, pipeline_of(scan.kind, result.method).overlay_px
    picture, heading = ringed(scan, findings, width_px), EYE_NAMES[result.laterality].capitalize()
    if scan.shape[0] > 1:
        heading += f", B-scan {(findings.frame_to_show() or 0) + 1} of {scan.shape[0]}; counts are of all"
    assert result.triage
    lines = [(line, WHITE) for line in (heading, *textwrap.wrap(result.triage.words, 105))]
    lines += zip(findings.counts_in_words(), (lesion.colour for lesion in findings.by_class()), strict=True)
    notes = (*findings.remarks(), f"Not assessed: {', '.join(findings.not_assessed)}", NOTICE)
    lines += [(line, WHITE) for note in notes for line in textwrap.wrap(note, 105)]
    page = Image.new("RGB", (max(picture.width, B_SCAN_PX[1]), picture.height + LINE_PX * (len(lines) + 1)))
    page.paste(picture)
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(18)
    for index, (line, colour) in enumerate(lines):
        top = picture.height + LINE_PX * (index + 0.5)
        if is_legend := colour is not WHITE:
            draw.rectangle((12, top + 3, 28, top + 19), colour)
        draw.text((36 if is_legend else 12, top), line, WHITE, font)
    page.save(stream := io.BytesIO(), "PNG", compress_level=1)
    return stream.getvalue()
