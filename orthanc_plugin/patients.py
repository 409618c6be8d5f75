"""A patient's name, and when two visits may be taken for one patient's."""

import hashlib
import re

from pydicom import Dataset

from dicom_io.header import text, valid_date

# These are typed where the patient is not known. Punctuation is removed first.
PLACEHOLDER = re.compile(
    r"|0+|X+|(.)\1{3,}|0*1234?5?6?7?8?9?0?"
    r"|(UNKNOWN|UNK|ANON|ANONYMOUS|ANONYMI[SZ]ED|NONE|NULL|NIL|NA|NO|NOID|ID|NEW|TEST|TEMP|TMP|DEMO|DUMMY|DEFAULT|GUEST"
    r"|EMERGENCY|PATIENT|PAT|REMOVED|UNIDENTIFIED|UNSPECIFIED|MISSING)+"
)


def spellings_of(name: str) -> list[str]:
    """A DICOM name may be given in letters, in ideographs, and by its sound."""
    return [words for spelling in name.split("=") if (words := " ".join(spelling.replace("^", " ").split()))]


def name_in_words(name: str) -> str:
    return " / ".join(spellings_of(name))


def patient_key(header: Dataset) -> str | None:
    patient_id = text(header, "PatientID")
    if PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", patient_id).upper()):
        return None
    # Two devices may each number their patients from 1, so with no birth date the name must agree.
    born = valid_date(text(header, "PatientBirthDate"))
    born_or_named = born or name_in_words(text(header, "PatientName")).casefold()
    parts = patient_id, text(header, "IssuerOfPatientID"), born_or_named
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
