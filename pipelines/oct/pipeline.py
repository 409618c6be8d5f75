"""The retina band and its hyperreflective foci, B-scan by B-scan, and then over the volume."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.geometry import Curved, Spacing
from pipelines.imaging.parallel import in_parallel
from pipelines.inference.models import Models
from pipelines.model.findings import Outlines
from pipelines.model.pipeline import Method, Pipeline
from pipelines.model.scan import Kind, Scan
from pipelines.model.structures import HYPERREFLECTIVE_FOCUS, RETINA, Lesions
from pipelines.oct import grid, macula, quality, retina
from pipelines.oct.b_scan import BScan, usual_spacing
from pipelines.oct.detectors import foci, network, patches, trees
from pipelines.oct.findings import VolumeFindings
from pipelines.oct.grid import ThicknessMap
from pipelines.oct.orientation import require_upright
from pipelines.oct.raster import Raster
from pipelines.oct.thickness_picture import draw_thickness_map
from pipelines.pages import require_plain_b_scan

NOT_ASSESSED = ("fluid", "holes")
REPEATED = "repeated take"
UNCERTAIN_FOVEA = (
    "The fovea is uncertain: no clear pit shows near the centre, or it was not read whole. "
    "The grid may be misplaced. Review it."
)
LEAST_UPRIGHT_SHARE = 0.7  # Streaks in a B-scan on its side can pass for a retina over much of its width.

FociMaps = Callable[[Sequence[BScan], Models], list[Array]]


class Detector(NamedTuple):
    """A method of finding foci. The last of its models holds its thresholds."""

    models: tuple[str, ...]
    foci_maps: FociMaps
    not_assessed: tuple[str, ...] = ()

    def maps_in_band(self, b_scans: Sequence[BScan], models: Models) -> list[Array]:
        resampled = [b_scan.at(foci.SPACING) for b_scan in b_scans]
        return [found * b_scan.band for found, b_scan in zip(self.foci_maps(resampled, models), resampled, strict=True)]

    def find(self, b_scans: Sequence[BScan], models: Models) -> Iterator[Lesions]:
        thresholds = models.thresholds(self.models[-1])
        for b_scan, foci_map in zip(b_scans, self.maps_in_band(b_scans, models), strict=True):
            mask = foci.in_source(foci.draw(foci_map, thresholds), b_scan.image.shape) & b_scan.band
            yield Lesions(mask, foci.score(float(foci_map.max()), thresholds))


def one_by_one(foci_map: Callable[[BScan, Models], Array]) -> FociMaps:
    return lambda b_scans, models: [foci_map(b_scan, models) for b_scan in b_scans]


DETECTORS = {
    "network": Detector(network.MODELS, network.foci_maps),
    "trees": Detector(trees.MODELS, one_by_one(trees.foci_map)),
    "patches": Detector(patches.MODELS, one_by_one(patches.foci_map), ("foci over 0.3 mm from the inner segments",)),
}


class BScanVerdict(NamedTuple):
    """Whether one B-scan could be read, and how strongly it shows foci."""

    fault: str | None  # The B-scan is left out for this fault.
    doubts: tuple[str, ...] = ()
    score: float = 0.0
    width_share: float = 0.0  # It shows retina over this share of its width.


def spacing_of(scan: Scan, index: int) -> Spacing:
    stated = None if isinstance(scan.geometry, Curved) else scan.geometry
    return stated[index] if stated else usual_spacing(*scan.shape[1:])


def analyze(scan: Scan, models: Models, detector: Detector = DETECTORS["network"]) -> VolumeFindings:
    frames, _, columns = scan.shape
    require_plain_b_scan(scan.pixels[frames // 2])
    bands, found = np.zeros(scan.shape, bool), np.zeros(scan.shape, bool)
    # By B-scan and column:
    thickness_um, inner_um, outer_retina = np.full((3, frames, columns), np.nan)
    disc: Mask = np.zeros((frames, columns), bool)

    def read(batch: Sequence[int]) -> list[BScanVerdict]:
        images, spacings = [scan.pixels[index] for index in batch], [spacing_of(scan, index) for index in batch]
        b_scans = dict(zip(batch, retina.segment_each(images, spacings, models), strict=True))
        verdicts = {index: BScanVerdict(quality.fault_of(b_scan)) for index, b_scan in b_scans.items()}
        good = {index: b_scan for index, b_scan in b_scans.items() if not verdicts[index].fault}
        for (index, b_scan), lesions in zip(good.items(), detector.find([*good.values()], models), strict=True):
            found[index], score = lesions
            bands[index], disc[index], outer_retina[index] = b_scan.band, b_scan.disc, b_scan.layers.outer_nuclear
            thickness_um[index], inner_um[index] = macula.thicknesses_um(b_scan)
            doubts = tuple(quality.doubts_about(b_scan))
            verdicts[index] = BScanVerdict(None, doubts, score, quality.width_share(b_scan))
        return list(verdicts.values())

    batches = models[retina.MODEL].batches(range(frames))
    verdicts, doubted = list(chain(*in_parallel(read, batches, models.threads))), defaultdict(list)
    if np.median([verdict.width_share for verdict in verdicts]) < LEAST_UPRIGHT_SHARE:
        require_upright(scan.pixels[frames // 2], models)
    # Of several passes over the same places, the one with fewest faults is counted, or else the last.
    takes = scan.takes or (range(frames),)
    take = list(max(reversed(takes), key=lambda indices: sum(not verdicts[index].fault for index in indices)))
    repeated = sorted(set(range(frames)).difference(take))
    bands[repeated] = found[repeated] = False
    left_out = {index: fault for index in take if (fault := verdicts[index].fault)}
    for index in take:
        for doubt in verdicts[index].doubts:
            doubted[doubt].append(index)
    grade, warnings = quality.assess(left_out, doubted, len(take))
    if repeated:
        warnings += (
            f"The same places were scanned more than once, and only one take is counted. "
            f"B-scans left out ({REPEATED}): {quality.numbered(repeated)}.",
        )

    thickness, places = thickness_of(scan, take, thickness_um, inner_um, disc), grid.foci_in(found)
    sectors = grid.measure_macula(thickness, places, scan.eye) if thickness else None
    outlines = Outlines(
        {HYPERREFLECTIVE_FOCUS: Lesions(found, max(verdicts[index].score for index in take))},
        {RETINA: bands},
        scan.geometry,
        scan.eye,
        apparent_eye=thickness.apparent_eye() if thickness else None,
        panel=partial(draw_thickness_map, thickness, places, sectors, scan.eye) if thickness else None,
    )
    return VolumeFindings.measure(
        outlines,
        foci=grid.count_foci(places, outer_retina, {*left_out, *repeated}),
        macula=sectors,
        quality=grade,
        not_assessed=[*NOT_ASSESSED, *detector.not_assessed, *grid.gaps_in_the_grid(thickness, sectors, scan.eye)],
        warnings=[*warnings, *[UNCERTAIN_FOVEA] * bool(sectors and sectors.fovea.uncertain)],
    )


def thickness_of(scan: Scan, take: list[int], thickness_um: Array, inner_um: Array, disc: Mask) -> ThicknessMap | None:
    """The map of one take, if that is a raster of known size."""
    lines = [scan.lines[index] for index in take] if scan.lines and scan.geometry else []
    if not (raster := Raster.of(lines, scan.shape[2])):
        return None
    thickness = macula.thickness_map(raster, thickness_um[take], inner_um[take], disc[take], scan.aimed_elsewhere)
    places_mm = np.full((*thickness_um.shape, 2), np.nan)
    places_mm[take] = thickness.places_mm
    return replace(thickness, places_mm=places_mm)


OCT = Pipeline(
    Kind.OCT,
    VolumeFindings,
    {
        name: Method((retina.MODEL, *detector.models), partial(analyze, detector=detector))
        for name, detector in DETECTORS.items()
    },
    overlay_px=1024,
)
