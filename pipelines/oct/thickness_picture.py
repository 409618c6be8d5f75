"""The thickness map of `overlay.png`, with its foci and the ETDRS grid, as an examiner sees the fundus."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pipelines.imaging.arrays import Array
from pipelines.model.scan import Eye
from pipelines.model.structures import HYPERREFLECTIVE_FOCUS
from pipelines.oct.grid import MAP_PIXEL_MM, RADII_MM, SECTORS, Macula, ThicknessMap, sector_numbers

SIDE_PX, MARGIN_PX = 640, 40
SIZE_PX = (SIDE_PX + 2 * MARGIN_PX, SIDE_PX + 4 * MARGIN_PX)
RANGE_UM = (100, 600)  # It is fixed so that two maps can be compared.


def coloured(um: Array) -> Array:
    levels = np.interp(np.nan_to_num(um), RANGE_UM, (0, 255)).astype(np.uint8)
    return np.where(np.isnan(um)[..., None], 40, cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1])


def draw_thickness_map(
    thickness: ThicknessMap, foci: Array, macula: Macula | None, eye: Eye | None, b_scan: int
) -> Image.Image:
    corners_mm = [np.zeros(2), np.nanmax(thickness.places_mm, axis=(0, 1))]
    if thickness.fovea_mm is not None:
        corners_mm += [thickness.fovea_mm - RADII_MM[-1], thickness.fovea_mm + RADII_MM[-1]]
    low, high = np.min(corners_mm, axis=0), np.max(corners_mm, axis=0)
    px_per_mm = SIDE_PX / (high - low).max()

    def at(place_mm: Array) -> list[float]:
        return [*((place_mm - (low + high) / 2) * px_per_mm + SIDE_PX / 2 + MARGIN_PX)]

    picture = Image.new("RGB", SIZE_PX)
    size = np.rint(np.array(thickness.um.shape[::-1]) * MAP_PIXEL_MM * px_per_mm).astype(int)
    left, top = map(round, at(np.full(2, -MAP_PIXEL_MM / 2)))
    picture.paste(Image.fromarray(coloured(thickness.um)).resize((size[0], size[1])), (left, top))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(18)

    def write(place_px: list[float], words: str) -> None:
        pen.text((place_px[0], place_px[1]), words, "white", font, "mm", stroke_width=2, stroke_fill="black")

    pen.line([*at(thickness.places_mm[b_scan, 0]), *at(thickness.places_mm[b_scan, -1])], "red", 2)
    for index, _, column in foci:
        pen.circle(at(thickness.places_mm[index, column]), 3, HYPERREFLECTIVE_FOCUS.colour, "black")
    if macula and (fovea := thickness.fovea_mm) is not None:
        for radius_mm in RADII_MM:
            pen.circle(at(fovea), radius_mm * px_per_mm, outline="white")
        for diagonal in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) / np.sqrt(2):
            pen.line([*at(fovea + RADII_MM[0] * diagonal), *at(fovea + RADII_MM[-1] * diagonal)], "white")
        middles_mm = np.array([(0, 0), *(middle for r in (1, 2.25) for middle in ((r, 0), (-r, 0), (0, r), (0, -r)))])
        for middle, number in zip(middles_mm, sector_numbers(middles_mm, eye or Eye.RIGHT), strict=True):
            if sector := macula.sectors.get(SECTORS[number]):
                write(at(fovea + middle), f"{sector.thickness_um:.0f}")

    middle_px, bottom = SIZE_PX[0] / 2, SIDE_PX + 2 * MARGIN_PX
    sides = {Eye.RIGHT: "TN", Eye.LEFT: "NT", None: "  "}[eye] + "SI"
    near, far = MARGIN_PX / 2, bottom - MARGIN_PX / 2
    places = [near, middle_px], [far, middle_px], [middle_px, near], [middle_px, far]
    for letter, place in zip(sides, places, strict=True):
        write(place, letter)
    picture.paste(Image.fromarray(coloured(np.tile(np.linspace(*RANGE_UM, SIDE_PX), (14, 1)))), (MARGIN_PX, bottom))
    for tick_um in range(RANGE_UM[0], RANGE_UM[1] + 1, 100):
        write([MARGIN_PX + float(np.interp(tick_um, RANGE_UM, (0, SIDE_PX))), bottom + 28], f"{tick_um}")
    write([middle_px, bottom + 58], "Thickness in um. The red line is the B-scan shown.")
    return picture
