"""Whether two OCT volumes of one pattern cover the same part of the retina."""

from collections.abc import Sequence

from dicom_io.provenance import size_in
from orthanc_plugin.ledger.shown.clinical import Image
from orthanc_plugin.report.results import Result
from orthanc_plugin.web.followup import stored
from orthanc_plugin.web.followup.obstacles import NotCompared, difference_from
from orthanc_plugin.web.site import Site
from pipelines.followup.place import Place
from pipelines.oct.findings import THICKENED_FROM_UM, VolumeFindings

MOST_VOLUMES_READ = 30  # One page reads no more, since each takes a second or more.
MOST_FOVEA_SHIFT = 0.25  # This is a share of a raster's width or height.
MOST_SWEEP_RATIO = 1.2  # A raster's size in millimetres varies a little with the eye and the focus.
GRID_ON_ANY_RASTER = "0.1.0"  # This release put an uncertain fovea in the middle of a peripheral raster too.


class Places:
    """The places of one eye's volumes."""

    def __init__(self, site: Site, linked: Sequence[Image]) -> None:
        self.site, self.linked = site, linked
        self.read: dict[str, Place] = {}  # It holds those that had to be found from the pixels, by job.

    def known(self, image: Image) -> Place | None:
        """Returns a volume's place, if no more work is needed to tell it."""
        return Place.MACULA if shows_the_macula(image.result) else self.read.get(image.job.id)

    def of(self, image: Image) -> Place:
        if place := self.known(image):
            return place
        if len(self.read) >= MOST_VOLUMES_READ:
            raise NotCompared(f"Only the last {MOST_VOLUMES_READ} scans are read to find what they show.")
        self.read[image.job.id] = stored.place_of(self.site, image)
        return self.read[image.job.id]

    def require_same(self, chosen: Image, other: Image) -> None:
        ours, theirs = self.of(chosen), self.of(other)
        if ours is not theirs:
            raise NotCompared(f"It is a scan of {theirs}, and the chosen one is of {ours}.")
        if ours is Place.ELSEWHERE:
            raise NotCompared(f"Both are scans of {ours}, so nothing shows that they cover the same part.")
        if ours is Place.MACULA and fovea_shift(chosen.result, other.result) > MOST_FOVEA_SHIFT:
            raise NotCompared("It covers another part of the macula.")
        if ours is Place.UNKNOWN and other.job.description != chosen.job.description:
            raise NotCompared("It is described otherwise, and nothing shows that it is of the same part of the retina.")
        if ours is Place.UNKNOWN and (self.has_look_alike(chosen) or self.has_look_alike(other)):
            raise NotCompared("One visit has several such scans, and nothing shows which cover the same part.")
        now_mm, then_mm = (stored.sweep_of(self.site, image) for image in (chosen, other))
        if now_mm and then_mm and max(now_mm / then_mm, then_mm / now_mm) > MOST_SWEEP_RATIO:
            raise NotCompared(f"The raster differs: its B-scans span {then_mm:.1f} mm, and {now_mm:.1f} mm now.")

    def has_look_alike(self, image: Image) -> bool:
        """Whether its visit has another volume of unknown place, with the same pattern and description."""
        return any(
            other.job.id != image.job.id
            and (other.job.study_date, other.job.description) == (image.job.study_date, image.job.description)
            and not difference_from(image.result, other)
            and self.of(other) is Place.UNKNOWN
            for other in self.linked
        )


def shows_the_macula(result: Result) -> bool:
    """Oedema can hide the fovea, so a thickened retina needs no clear one."""
    if not (isinstance(result.findings, VolumeFindings) and (macula := result.findings.macula)):
        return False
    is_doubtful = macula.fovea.uncertain and result.version == GRID_ON_ANY_RASTER
    return not is_doubtful or (macula.central_subfield_thickness_um or 0) >= THICKENED_FROM_UM


def fovea_shift(first: Result, second: Result) -> float:
    """How far the fovea has moved between two rasters of one pattern, as a share of their width or height."""
    ours, theirs = first.findings, second.findings
    assert isinstance(ours, VolumeFindings) and isinstance(theirs, VolumeFindings)
    if not (ours.macula and theirs.macula and ours.foci and first.scan_pattern):
        return 0
    fovea, other, (columns, _) = ours.macula.fovea, theirs.macula.fovea, size_in(first.scan_pattern)
    return max(abs(fovea.column - other.column) / columns, abs(fovea.b_scan - other.b_scan) / len(ours.foci.by_b_scan))
