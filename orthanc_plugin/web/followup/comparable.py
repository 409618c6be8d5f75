"""Picks the image of each earlier visit that is like the chosen one, and says why each other one is left out."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dicom_io.provenance import size_in
from orthanc_plugin.ledger.shown.clinical import Image
from orthanc_plugin.report.results import Result
from orthanc_plugin.web.followup import stored
from orthanc_plugin.web.followup.obstacles import NotCompared, difference_from
from orthanc_plugin.web.followup.same_place import Places
from orthanc_plugin.web.followup.stored import Comparison
from orthanc_plugin.web.site import Site
from pipelines.followup.likeness import LEAST_COMMON_FIELD, alike_in_quality, centre_of, gaze_shift_px
from pipelines.model.scan import Kind

MOST_REGISTRATIONS = 10  # One page does no more, since each takes a second or more.
LEAST_COMMON_B_SCANS = 0.5  # This is a share of those that were read in the chosen volume.


class Earlier(NamedTuple):
    image: Image
    obstacle: str | None  # It says why the image is not compared.
    comparison: Comparison | None = None  # Photographs that are unlike can still be shown side by side.


def quality_in_words(result: Result) -> str:
    faults = result.findings.quality.faults if result.findings.quality else ()
    return f"limited ({', '.join(faults)})" if faults else "good"


class Matcher:
    """Sets the images of earlier visits against the chosen one, with a limit on the work for one page."""

    def __init__(self, site: Site, chosen: Image, linked: Sequence[Image]) -> None:
        self.site, self.chosen, self.linked = site, chosen, linked
        self.registrations = 0
        self.places = Places(site, linked)
        self.common_b_scans = chosen.result.findings.frames_read()  # These were read at every visit compared so far.

    def visits(self) -> Iterator[list[Earlier]]:
        """Yields the earlier days, the latest first. At most one image of a day is compared, and that stands first."""
        before = [image for image in reversed(self.linked) if image.job.study_date < self.chosen.job.study_date]
        for _, images in itertools.groupby(before, lambda image: image.job.study_date):
            visit: list[Earlier] = []
            for image in sorted(images, key=self.unlikeness):
                visit.append(self.tried(image, is_spare=any(not earlier.obstacle for earlier in visit)))
            yield sorted(visit, key=lambda earlier: (bool(earlier.obstacle), not earlier.comparison))

    def latest(self) -> Image | None:
        """The last later image that could be compared with the chosen one, of the same view if its day has one."""
        job, result = self.chosen
        later = [other for other in self.linked if other.job.study_date > job.study_date]
        return max(
            (other for other in later if not difference_from(result, other)),
            key=lambda other: (other.job.study_date, self.view_of(other) == self.view_of(self.chosen)),
            default=None,
        )

    def unlikeness(self, other: Image) -> tuple[object, ...]:
        """Orders the images of a visit. It never rests on their lesions, nor on the order in which they arrived."""
        ours, theirs = self.chosen.result, other.result
        return (
            not alike_in_quality(ours.findings.quality, theirs.findings.quality),
            gaze_shift_px(ours.findings.landmarks, theirs.findings.landmarks),
            len(ours.findings.frames_read() ^ theirs.findings.frames_read()),
            other.job.description != self.chosen.job.description,
            theirs.acquired or "",
            theirs.source_uids,
        )

    def tried(self, other: Image, is_spare: bool) -> Earlier:
        if obstacle := difference_from(self.chosen.result, other):
            return Earlier(other, obstacle)
        try:
            if other.result.pipeline is Kind.OCT:
                self.places.require_same(self.chosen, other)
            if is_spare:
                return Earlier(other, "Another image of that visit is compared instead.")
            return self.volume(other) if other.result.pipeline is Kind.OCT else self.photograph(other)
        except NotCompared as reason:
            return Earlier(other, str(reason))

    def photograph(self, other: Image) -> Earlier:
        self.registrations += 1
        if self.registrations > MOST_REGISTRATIONS:
            raise NotCompared(f"Only the last {MOST_REGISTRATIONS} images are registered.")
        comparison, ours, theirs = stored.registered(self.site, other, self.chosen), self.chosen.result, other.result
        if (common := min(coverage.field for coverage in comparison.coverages)) < LEAST_COMMON_FIELD:
            return Earlier(other, f"The view differs: only {common:.0%} of the field is common to both.", comparison)
        if not alike_in_quality(ours.findings.quality, theirs.findings.quality):
            qualities = f"{quality_in_words(theirs)} then, and {quality_in_words(ours)} now"
            return Earlier(other, f"The quality differs, which can pass for a change: {qualities}.", comparison)
        return Earlier(other, None, comparison)

    def volume(self, other: Image) -> Earlier:
        common = self.common_b_scans & other.result.findings.frames_read()
        if len(common) < LEAST_COMMON_B_SCANS * len(self.chosen.result.findings.frames_read()):
            raise NotCompared("Too few of the same B-scans could be read at each of the visits.")
        self.common_b_scans = common
        return Earlier(other, None)

    def view_of(self, image: Image) -> str | None:
        """Says in words what an image shows, as far as that is known without more work."""
        result = image.result
        if result.pipeline is Kind.OCT and (place := self.places.known(image)):
            return f"of {place}"
        if result.pipeline is Kind.FUNDUS and result.scan_pattern:
            centre = centre_of(result.findings.landmarks, size_in(result.scan_pattern))
            return f"centred on the {centre}" if centre else None
        return None
