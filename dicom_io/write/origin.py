"""What all the objects of one result share: their patient, study, eye, maker and UIDs."""

import contextlib
import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydicom import Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.uid import UID

from dicom_io.files import text_as_sent
from dicom_io.header import eye_of, frame_count, item, items_in, stated_sides, text, valid_date, valid_time
from dicom_io.names import Subject
from dicom_io.provenance import acquired, device_of, digest_of_pixels
from dicom_io.read.geometry import stated_orientation, stated_position, stated_spacing
from dicom_io.read.recognise import PRODUCT
from pipelines.model.scan import Eye, Scan
from pipelines.model.structures import PRIVATE_SCHEME

INTENDED_USE = (
    "Research on retinal images, by people who are trained to read them. It is not a cleared medical device, and must "
    'not decide on diagnosis, referral or treatment. "None detected" does not mean normal.'
)
NOTICE = "Automated research result, not a diagnosis"
EYE_NAMES = {Eye.RIGHT: "right eye", Eye.LEFT: "left eye", None: "eye not stated"}

# Nothing else is copied: "anonymised" exports can hold names in other attributes.
COPIED = ("PatientID", "PatientName", "StudyInstanceUID", "StudyID", "AccessionNumber", "ReferringPhysicianName")
COPIED_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription", "PatientIdentityRemoved", "DeidentificationMethod")
CODE = ("CodeValue", "CodingSchemeDesignator", "CodeMeaning")
CITED = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID")
SHAPING = ("FrameOfReferenceUID", "InstanceNumber", "ImagesInAcquisition", "LossyImageCompression")


def derived_uid(*parts: object) -> UID:
    return UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr((PRODUCT, *parts))).int}")


def patient_and_study(source: Dataset) -> Dataset:
    """Copies the source's patient and study, with values that the standard forbids repaired or emptied."""
    header = Dataset()
    header.SpecificCharacterSet = "ISO_IR 192"  # highdicom refuses several that are valid.
    for keyword in (*COPIED, *(keyword for keyword in COPIED_IF_PRESENT if text(source, keyword))):
        setattr(header, keyword, text(source, keyword).replace("\\", "/"))  # highdicom needs one value.
    if methods := items_in(source, "DeidentificationMethodCodeSequence"):
        header.DeidentificationMethodCodeSequence = [
            item(**{key: text(method, key) for key in CODE}) for method in methods
        ]
    sex = text(source, "PatientSex").upper()
    header.PatientSex = {"MALE": "M", "FEMALE": "F"}.get(sex, sex if sex in ("M", "F", "O") else "")
    header.PatientBirthDate = valid_date(text(source, "PatientBirthDate"))
    header.StudyDate = valid_date(text(source, "StudyDate"))
    header.StudyTime = valid_time(text(source, "StudyTime"))
    return header


def placement(source: Dataset) -> list[object]:
    stated = stated_position, stated_orientation, stated_spacing
    return [value(source, frame) for frame in range(frame_count(source)) for value in stated]


@dataclass(frozen=True)
class Algorithm:
    name: str
    version: str
    parameters: dict[str, str]  # These are all else that shapes a result: models, thresholds and provider.


@dataclass(frozen=True)
class History:
    """Earlier reports of the same images, by SOP Instance UID."""

    standing: Sequence[str] = ()  # Other models or settings made these. The oldest comes first.
    retracted: Sequence[str] = ()  # A destination was told to disregard these, so they cannot be used again.


@dataclass(frozen=True)
class Origin:
    sources: Sequence[Dataset]
    scan: Scan
    algorithm: Algorithm
    history: History = field(default_factory=History)

    @cached_property
    def eye(self) -> Eye | None:
        return eye_of(self.sources[0])

    @cached_property
    def pixel_digest(self) -> str:
        return digest_of_pixels(self.scan.pixels)

    @cached_property
    def _fingerprint(self) -> str:
        scan = self.scan
        references = [
            ([text(source, keyword) for keyword in (*CITED, *SHAPING)], stated_sides(source), placement(source))
            for source in self.sources
        ]
        described = references, patient_and_study(self.sources[0]).to_json(), self.algorithm
        shaped = scan.pixels.shape, scan.geometry, scan.field_of_view_deg, scan.lines
        taken = device_of(self.sources[0]), acquired(self.sources[0]), self.pixel_digest
        digest = hashlib.sha256(repr((described, shaped, taken)).encode())
        while derived_uid(digest.hexdigest(), "report") in self.history.retracted:
            digest.update(b"again")
        return digest.hexdigest()

    def uid(self, *role: str) -> UID:
        """A repeat of the same analysis gets the same UID, and any other a new one."""
        return derived_uid(self._fingerprint, *role)

    def series(self, role: str, number: int, kind: str, standing: str = "") -> dict[str, Any]:
        """Returns highdicom's arguments for a series of one object: OHIF reads only a series' last instance."""
        edition = [*self.history.standing, self.uid("report")].index(self.uid("report")) + 1
        clock = (acquired(self.sources[0]) or "").partition("T")[2]
        details = filter(None, (clock, f"analysis {edition}" * (edition > 1)))
        description = Subject(self.eye, tuple(details)).name(kind, standing)
        return new_series(self.uid(role), self.uid(role, "series"), number, description, self.algorithm.version)

    def finish(self, result: Dataset) -> Dataset:
        return join_study(result, self.sources[0])


def new_series(instance_uid: str, series_uid: str, number: int, description: str, version: str) -> dict[str, Any]:
    return {
        "series_instance_uid": series_uid,
        "sop_instance_uid": instance_uid,
        "series_number": number,
        "instance_number": 1,
        "series_description": description[:64],
        "manufacturer": PRODUCT,
        "manufacturer_model_name": PRODUCT,
        "software_versions": version,
        "device_serial_number": "none",
    }


def character_set_of(source: Dataset) -> str:
    """Returns the source's character set, even if it is misspelt, unless our own text would not stay ASCII in it."""
    stated = text(source, "SpecificCharacterSet")
    with contextlib.suppress(LookupError, ValueError):
        if stated and NOTICE.encode(convert_encodings(stated.split("\\"))[0]) == NOTICE.encode():
            return stated
    return "ISO_IR 100"


def writable(words: str, source: Dataset) -> str:
    """Replaces each letter that the source's character set lacks by its number in Unicode."""
    # pydicom's default is Latin-1, where the standard's is ASCII.
    encodings = set(convert_encodings(character_set_of(source).split("\\"))) - {default_encoding} | {"ascii"}
    return "".join(
        letter if any(letter.encode(encoding, "ignore") for encoding in encodings) else f"<U+{ord(letter):04X}>"
        for letter in words
    )


def join_study(result: Dataset, source: Dataset) -> Dataset:
    """Give the object its patient and study byte for byte: archives decode and trim text each in its own way."""
    result.update(patient_and_study(source))
    result.SpecificCharacterSet = character_set_of(source)
    for keyword, sent in text_as_sent(source).items():
        if keyword in (*COPIED, *COPIED_IF_PRESENT) and keyword in result:
            result.add_new(keyword, result[keyword].VR, sent)
    result.CodingSchemeIdentificationSequence = [item(CodingSchemeDesignator=PRIVATE_SCHEME, CodingSchemeName=PRODUCT)]
    return result
