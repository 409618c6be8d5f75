"""Our own SR and SEG, read as an auditor finds them."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from highdicom.seg import Segmentation
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from dicom_io import codes
from dicom_io.header import codes_in, text
from dicom_io.provenance import digest_of_content
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import is_own_result
from dicom_io.write.origin import EYE_NAMES, patient_and_study
from pipelines.imaging.arrays import Mask
from pipelines.model.facts import Concept, Facts, Flag, Quantity, Subject
from pipelines.model.findings import GRADES
from pipelines.model.scan import Eye, Kind
from pipelines.model.structures import Structure
from pipelines.model.triage import Level, Triage

IDENTITY = ("PatientID", "PatientName", "PatientBirthDate", "StudyInstanceUID", "StudyDate", "AccessionNumber")
EVIDENCE = ("CurrentRequestedProcedureEvidenceSequence", "PertinentOtherEvidenceSequence")
OBSERVER = ("VerifyingObserverName", "VerifyingOrganization", "VerificationDateTime")


def name_of(item: Dataset) -> Code:
    return next(codes_in(item, "ConceptNameCodeSequence"))


def concept_in(item: Dataset, keyword: str) -> Concept:
    code = next(codes_in(item, keyword))
    return Concept(code.value, code.meaning, code.scheme_designator)


def items_under(parent: Dataset, name: Code) -> Iterator[Dataset]:
    for child in parent.get("ContentSequence", ()):
        if text(child.ConceptNameCodeSequence[0], "CodeValue") == name.value:
            yield child
        yield from items_under(child, name)


def identity_of(dataset: Dataset) -> list[str]:
    """Returns an object's patient and study, as we copy them."""
    header = patient_and_study(dataset)
    return [text(header, keyword) for keyword in IDENTITY]


def is_report(header: Dataset) -> bool:
    return is_own_result(header) and text(header, "SOPClassUID") == uid.ComprehensiveSRStorage


@dataclass(frozen=True)
class Report:
    """A machine's report, a review of one, or a withdrawal."""

    dataset: Dataset

    @property
    def uid(self) -> str:
        return text(self.dataset, "SOPInstanceUID")

    @property
    def digest(self) -> str:
        """This covers its content, its patient, its description and who verified it. The audit trail records it."""
        observers = [
            [text(observer, key) for key in OBSERVER] for observer in self.dataset.get("VerifyingObserverSequence", ())
        ]
        labels = (text(self.dataset, keyword) for keyword in ("SeriesDescription", "VerificationFlag"))
        header = identity_of(self.dataset), *labels
        described = header, observers, self.predecessors, digest_of_content(self.dataset.ContentSequence)
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()

    def texts(self, name: Code) -> list[str]:
        return [text(item, "TextValue") for item in items_under(self.dataset, name)]

    def text(self, name: Code) -> str:
        return next(iter(self.texts(name)), "")

    def codes_of(self, name: Code) -> list[Code]:
        return [code for item in items_under(self.dataset, name) for code in codes_in(item, "ConceptCodeSequence")]

    def code(self, name: Code) -> Code | None:
        return next(iter(self.codes_of(name)), None)

    @property
    def triage(self) -> Triage | None:
        """This is the triage that the report codes. A report of release 0.1.0 has none."""
        level = self.code(codes.TRIAGE)
        reasons = tuple(reason.meaning for reason in self.codes_of(codes.TRIAGE_REASON))
        return Triage(Level[level.value], reasons) if level else None

    @property
    def is_withdrawal(self) -> bool:
        return bool(name_of(self.dataset) == codes.WITHDRAWN)

    @property
    def verdict(self) -> str | None:
        code = self.code(codes.VERDICT)
        return next((name for name, known in codes.VERDICTS.items() if code and known == code), None)

    @property
    def is_ungradable(self) -> bool:
        return GRADES["ungradable"] in self.facts

    @property
    def eye(self) -> Eye | None:
        return next((eye for eye, name in EYE_NAMES.items() if name == self.text(codes.WHICH_EYE).lower()), None)

    @property
    def kind(self) -> Kind:
        return Kind(self.text(codes.ALGORITHM).rpartition(" ")[2])

    @property
    def parameters(self) -> dict[str, str]:
        return {line.partition(": ")[0]: line.partition(": ")[2] for line in self.texts(codes.PARAMETERS)}

    @property
    def predecessors(self) -> list[str]:
        return [instance for _, instance in cited_in(self.dataset, "PredecessorDocumentsSequence")]

    def evidence(self, segmentations: bool) -> list[str]:
        """Returns the SOP Instance UIDs of its SEGs, or of its sources."""
        cited = (reference for keyword in EVIDENCE for reference in cited_in(self.dataset, keyword))
        return [instance for sop_class, instance in cited if (sop_class == uid.SegmentationStorage) is segmentations]

    @cached_property
    def groups(self) -> dict[str, Dataset]:
        found = items_under(self.dataset, codes.GROUP)
        return {text(next(items_under(group, codes.TRACKING)), "TextValue"): group for group in found}

    @cached_property
    def facts(self) -> Facts:
        """These are its quantities and flags. Its words are not read back."""
        facts = Facts()
        for subject, group in self.groups.items():
            for item in group.ContentSequence:
                about = Subject(subject), concept_in(item, "ConceptNameCodeSequence")
                for value in item.get("MeasuredValueSequence", ()):
                    unit = concept_in(value, "MeasurementUnitsCodeSequence")
                    facts.append(Quantity(*about, float(value.NumericValue), unit))
                if (item.ValueType, item.RelationshipType) == ("CODE", "CONTAINS") and name_of(item) != codes.FINDING:
                    facts.append(Flag(*about, concept_in(item, "ConceptCodeSequence")))
        return facts

    def segment_of(self, group: str) -> tuple[str, int] | None:
        """Returns the UID of the SEG behind a group's numbers, and the number of the segment."""
        for item in items_under(self.groups[group], codes.SEGMENT):
            cited = item.ReferencedSOPSequence[0]
            return text(cited, "ReferencedSOPInstanceUID"), int(cited.ReferencedSegmentNumber)
        return None


def cited_in(dataset: Dataset, keyword: str) -> Iterator[tuple[str, str]]:
    for study in dataset.get(keyword, ()):
        for series in study.ReferencedSeriesSequence:
            for reference in series.ReferencedSOPSequence:
                yield text(reference, "ReferencedSOPClassUID"), text(reference, "ReferencedSOPInstanceUID")


def sources_of(segmentation: Dataset) -> list[str]:
    """Returns the SOP Instance UIDs of a SEG's images, in the order of their frames."""
    return [text(source, "ReferencedSOPInstanceUID") for source in segmentation.SourceImageSequence]


def masks_of(segmentation: Dataset, frames: int, known: Iterable[Structure]) -> dict[Structure, Mask]:
    """Returns each segment's mask, in order, over the source's frames. Frames go by reference, never by geometry."""
    labelled, sources = {structure.label: structure for structure in known}, sources_of(segmentation)
    try:
        seg = Segmentation.from_dataset(segmentation)
        marked_px = np.count_nonzero(seg.pixel_array)
        if len(sources) == frames:
            read = partial(seg.get_pixels_by_source_instance, sources)
        else:
            read = partial(seg.get_pixels_by_source_frame, sources[0], range(1, frames + 1))
        read = partial(read, assert_missing_frames_are_empty=True, ignore_spatial_locations=True)
        numbers = {labelled[segment.SegmentLabel]: segment.SegmentNumber for segment in seg.SegmentSequence}
        masks = {
            structure: read(segment_numbers=[number], rescale_fractional=False)[..., 0] > 0
            for structure, number in numbers.items()
        }
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise Unreadable(f"The SEG cannot be read ({type(error).__name__}: {error}).") from error
    # highdicom passes over a frame that cites another image, though a viewer may still show it.
    if marked_px != sum(map(np.count_nonzero, masks.values())):
        raise Unreadable("The SEG cannot be read: it marks pixels that belong to no frame of its image.")
    return masks
