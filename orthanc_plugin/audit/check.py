"""Holds one machine report against its SEGs, its image, its `result.json` and a rerun."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydicom import Dataset

from dicom_io import codes
from dicom_io.header import codes_in, eye_of, text
from dicom_io.names import Subject
from dicom_io.provenance import (
    PROVENANCE,
    digest_of_content,
    digest_of_masks,
    digest_of_pixels,
    frame_count_in,
    geometry_in,
    geometry_quantities,
)
from dicom_io.read.geometry import geometry_of
from dicom_io.read.recognise import order_of
from dicom_io.read.scan import read_scan
from dicom_io.stored.look import Look, is_lossy
from dicom_io.stored.person import Person
from dicom_io.stored.read_back import Report, identity_of, masks_of, sources_of
from orthanc_plugin.analysis import analyze
from orthanc_plugin.audit.holdings import Held, Holdings, where_it_was
from orthanc_plugin.audit.stated import findings_type, limits_of, triage_due
from orthanc_plugin.report.results import VERSION, Result
from pipelines.imaging.arrays import Mask
from pipelines.imaging.geometry import Geometry, Scale
from pipelines.inference.models import Models
from pipelines.model.facts import Quantity
from pipelines.model.findings import Findings, Outlines
from pipelines.model.structures import ANATOMY, Lesions, Structure


@dataclass
class Verdict:
    """What was found of one object. `agreed` counts the numbers that were recomputed."""

    name: str
    agreed: int = 0
    differences: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    rerun_failed: bool = False


@dataclass(frozen=True)
class Check:
    report: Report
    held: Held
    holdings: Holdings
    verdict: Verdict

    @property
    def result_json(self) -> Result | None:
        return self.holdings.results.get(self.held.place / "result.json") if isinstance(self.held.place, Path) else None

    def differs(self, *differences: str) -> None:
        self.verdict.differences += differences

    def run(self, models: Models | None) -> None:
        report, sources = self.report, self.sources()
        if digest_of_content(report.dataset.ContentSequence) != report.text(codes.CONTENT_DIGEST):
            self.differs("Its content was changed after it was written.")
        if text(report.dataset, "VerificationFlag") != "UNVERIFIED":
            self.differs("It claims to be verified, but is no review.")
        if Subject.named_in(report.dataset).eye != report.eye:
            self.differs("Its description names another eye.")
        if report.triage:
            self.differs(*self.triage_differences())
        checked: list[Quantity] = []
        if masks := self.masks():
            measured = self.measured_again(masks, sources)
            checked = [quantity for quantity in measured.facts.quantities if quantity.follows_from_masks]
            self.differs(*compare(report, checked, "the SEG"), *differences_in_words(report, measured))
        if self.result_json:
            self.differs(*compare(report, self.result_json.findings.facts.quantities, "result.json"))
        if models and (again := self.rerun(sources, models)):
            checked = again.facts.quantities
        stated = [quantity for quantity in report.facts.quantities if quantity.subject != PROVENANCE]
        checked_keys = {quantity.key for quantity in checked}
        rest = [quantity.title for quantity in stated if quantity.key not in checked_keys]
        self.verdict.agreed = len(stated) - len(rest)
        if masks and rest:
            self.verdict.unchecked.append(f"Not recomputed: {'; '.join(rest)}.")

    def measured_again(self, masks: dict[Structure, Mask], sources: Sequence[Dataset]) -> Findings:
        """Quadrants, zones and distances rest on the landmarks and the scale that the report states."""
        report, geometry, scale = self.report, self.geometry(sources), None
        if (source := report.text(codes.SCALE_FROM)) and geometry:
            scale, geometry = Scale(geometry, source), geometry if source == "geometry" else None  # type: ignore[arg-type]
        lesions = {structure: Lesions(mask, 0) for structure, mask in masks.items() if structure not in ANATOMY}
        return findings_type(report).measure_again(Outlines(lesions, masks, geometry, report.eye, scale), report.facts)

    def triage_differences(self) -> Iterator[str]:
        if self.report.triage != (due := triage_due(self.report, {})):
            yield f'Its triage does not follow from its findings, which give "{due.words}".'
        if self.result_json and self.result_json.triage != self.report.triage:
            yield "result.json gives another triage."

    def sources(self) -> list[Dataset]:
        """Returns the report's images in order, or none unless all are at hand."""
        report, near = self.report, self.result_json.files if self.result_json else ()
        found = {uid: self.holdings.find(uid, self.held.place, *near) for uid in report.evidence(segmentations=False)}
        if lacking := [uid for uid, held in found.items() if not held]:
            words = f"Its image {lacking[0]}{f' (and {len(lacking) - 1} more)' * (len(lacking) > 1)}"
            was_here = self.holdings.is_whole or any(where_it_was(file, Path(self.held.name)) for file in near)
            if was_here:
                self.differs(f"{words} is missing, or another has taken its place.")
            else:
                self.verdict.unchecked.append(f"{words} is not at hand, and was not checked. Name its folder too.")
            return []
        sources = sorted((held.read() for held in found.values() if held), key=order_of)
        return sources if self.are_as_analysed(sources) else []

    def are_as_analysed(self, sources: Sequence[Dataset]) -> bool:
        """Notes how the images differ. Returns False if lossy compression since may be the cause of other pixels."""
        report, image, recorded = self.report, sources[0], Look.recorded_in(self.report)
        if Person.of(image).contradicts(recorded.person) or image.StudyInstanceUID != report.dataset.StudyInstanceUID:
            self.differs("Its image is of another patient or study.")
        elif identity_of(image) != identity_of(report.dataset):
            self.verdict.unchecked.append("Its image now spells the name otherwise, or has another date or accession.")
        if eye_of(image) not in (None, report.eye):
            self.differs("Its image is of another eye.")
        elif eye_of(image) != report.eye:
            self.verdict.unchecked.append("Its image no longer states an eye.")
        if digest_of_pixels(read_scan(report.kind, sources, recorded.is_as_labelled).pixels) == recorded.pixel_digest:
            return True
        if any(map(is_lossy, sources)) and not self.result_json:  # No archive stands between `analyze` and its files.
            self.verdict.unchecked.append("Its image is compressed with loss, and no longer has the pixels analysed.")
            return False
        self.differs("Its image has other pixels than those that were analysed.")
        return True

    def masks(self) -> dict[Structure, Mask]:
        """Checks the report's SEGs, and returns their masks, or none unless every SEG is there."""
        report, whole, known = self.report, True, (*findings_type(self.report).classes, *ANATOMY)
        masks: dict[Structure, Mask] = {}
        for uid in report.evidence(segmentations=True):
            if not (held := self.holdings.find(uid, self.held.place)):
                self.differs(f"Its SEG {uid} is missing.")
                whole = False
                continue
            found = masks_of(segmentation := held.read(), frame_count_in(report.facts), known)
            role = text(segmentation, "ContentLabel")
            if digest_of_masks(found.values()) != report.text(codes.MASK_DIGESTS[role]):
                self.differs(f"The masks of its {role.lower()} were changed.")
            if set(sources_of(segmentation)) != set(report.evidence(segmentations=False)):
                self.differs(f"The SEG of its {role.lower()} cites another image.")
            if identity_of(segmentation) != identity_of(report.dataset):
                self.differs(f"The SEG of its {role.lower()} is of another patient or study.")
            for number, structure in enumerate(found, 1):
                segment = segmentation.SegmentSequence[number - 1]
                code = next(codes_in(segment, "SegmentedPropertyTypeCodeSequence"))
                if code[:2] not in (structure.code, codes.FORMER.get(structure)) or code.meaning != structure.label:
                    self.differs(f"{structure.label}: its segment has another code.")
                if structure not in ANATOMY and report.segment_of(structure.label) != (uid, number):
                    self.differs(f"{structure.label}: the report cites another segment.")
            masks |= found
        return masks if whole else {}

    def geometry(self, sources: Sequence[Dataset]) -> Geometry:
        """Returns the image's geometry where the image is at hand, unless the report found it unsound."""
        stated = geometry_in(self.report.facts)
        if not sources or self.report.text(codes.SCALE_FROM) not in ("", "geometry"):
            return stated
        of_image = geometry_of(self.report.kind, sources, as_labelled=stated is not None)
        values = (
            [round(quantity.value, 9) for quantity in geometry_quantities(source)] for source in (of_image, stated)
        )
        if next(values) != next(values):
            self.differs("Its image states another geometry than the report does.")
        return of_image

    def rerun(self, sources: Sequence[Dataset], models: Models) -> Report | None:
        report, was = self.report, self.report.parameters
        methods, limits = {report.kind: was["method"]}, limits_of(report, {})
        analysis = analyze(sources, models, methods, report.kind, limits=limits) if sources else None
        if not analysis or analysis.result.model != was["model"]:
            cause = "its image is needed"
            if analysis:
                cause = f"it is of the model {was['model']}, and this is {analysis.result.model}"
            self.verdict.unchecked.append(f"It was not analysed again: {cause}.")
            self.verdict.rerun_failed = True
            return None
        again = Report(analysis.objects["sr.dcm"]) if "sr.dcm" in analysis.objects else None
        if again:
            differences = list(rerun_differences(report, again))
        else:
            differences = [f"Analysed again, the image is {analysis.result.status}. {analysis.result.reason}"]
        if differences and (version := report.text(codes.VERSION)) != VERSION:
            # Another release may rightly read an image otherwise, so this proves nothing against the report.
            self.verdict.unchecked += [f"It is of release {version}; rerun it with that, not {VERSION}.", *differences]
            self.verdict.rerun_failed = True
            return None
        self.differs(*differences)
        return again


def compare(report: Report, others: Sequence[Quantity], source: str) -> Iterator[str]:
    for other in others:
        if (stated := report.facts.value(*other.key)) is None:
            yield f"{other.title}: the report has none, and {source} gives {other.value:.10g}."
        elif not math.isclose(stated, other.value, rel_tol=1e-9, abs_tol=1e-9):
            yield f"{other.title}: the report says {stated:.10g}, and {source} gives {other.value:.10g}."


def differences_in_words(report: Report, measured: Findings) -> Iterator[str]:
    """The words are written anew from the masks, and looked for in the report."""
    for words in measured.counts_in_words():
        if f"{words}." not in report.text(codes.SUMMARY):
            yield f'The summary lacks "{words}", which the SEG gives.'
    for statement in measured.facts.statements:
        if statement.follows_from_masks and statement.words not in report.texts(codes.as_code(statement.name)):
            yield f"{statement.name.words}: the SEG gives other numbers."


def rerun_differences(report: Report, again: Report) -> Iterator[str]:
    provider, was = again.parameters["provider"], report.parameters["provider"]
    name = "a rerun" + f" on {provider}, and not {was}," * (provider != was)
    yield from compare(report, again.facts.quantities, name)
    for code in (codes.SUMMARY, *codes.MASK_DIGESTS.values()):
        if again.text(code) != report.text(code):
            yield f"{code.meaning}: {name} gives another."
