"""When two visits may be taken for one patient's."""

import hashlib
import re

from pydicom import Dataset

from dicom_io.header import text, valid_date

# What is typed where the patient is not known, without its punctuation.
PLACEHOLDER = re.compile(
    r"|0+|X+|(.)\1{3,}|0*1234?5?6?7?8?9?0?"
    r"|(UNKNOWN|UNK|ANON|ANONYMOUS|ANONYMI[SZ]ED|NONE|NULL|NIL|NA|NO|NOID|ID|NEW|TEST|TEMP|TMP|DEMO|DUMMY|DEFAULT|GUEST"
    r"|EMERGENCY|PATIENT|PAT|REMOVED|UNIDENTIFIED|UNSPECIFIED|MISSING)+"
)


def patient_key(header: Dataset) -> str | None:
    patient_id = text(header, "PatientID")
    if PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", patient_id).upper()):
        return None
    parts = patient_id, text(header, "IssuerOfPatientID"), valid_date(text(header, "PatientBirthDate"))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
