"""Tells whether two headers can be of one patient."""

import re
import unicodedata
from typing import NamedTuple, Self

from pydicom import Dataset

from dicom_io.header import text, valid_date


def folded(words: str) -> str:
    """Returns the words without case or accents."""
    return "".join(
        letter for letter in unicodedata.normalize("NFKD", words.casefold()) if not unicodedata.combining(letter)
    )


class Person(NamedTuple):
    id: str
    issuer: str
    name: str
    birth_date: str
    is_anonymised: bool = False

    @classmethod
    def of(cls, header: Dataset) -> Self:
        return cls(
            id=text(header, "PatientID"),
            issuer=text(header, "IssuerOfPatientID"),
            name=text(header, "PatientName"),
            birth_date=valid_date(text(header, "PatientBirthDate")),
            is_anonymised=text(header, "PatientIdentityRemoved") == "YES",
        )

    @property
    def words(self) -> set[str]:
        """An archive that lacks umlauts writes them with or without an e."""
        return set(re.findall(r"\w+", re.sub("['`\u2019]|(?<=[aou])e", "", folded(self.name))))

    def contradicts(self, other: "Person") -> bool:
        """An archive adds and drops attributes, and respells a name in capitals or with a middle name."""
        words, other_words = self.words, other.words
        stated = (self.issuer, other.issuer), (self.birth_date, other.birth_date)
        return (
            self.id.replace("\\", "/") != other.id.replace("\\", "/")  # Our reports have it with a slash.
            or any(all(pair) and pair[0] != pair[1] for pair in stated)
            or not (words <= other_words or other_words <= words)
        )
