"""Tells the viewer which studies are one patient's, by the same rule that links visits on the follow-up page."""

from fastapi import APIRouter
from pydantic import BaseModel

from dicom_io.header import item
from orthanc_plugin.patients import patient_key

router = APIRouter()


class Patient(BaseModel):
    """The patient's attributes in one study, as DICOM writes them."""

    PatientID: str
    IssuerOfPatientID: str
    PatientName: str
    PatientBirthDate: str


@router.post("/api/same-patient")
def same_patient(patient: Patient, others: list[Patient]) -> list[bool]:
    """For each of the others, whether it may be taken for the patient. One with a placeholder for an ID never is."""
    key, *other_keys = (patient_key(item(**stated.model_dump())) for stated in (patient, *others))
    return [key is not None and other_key == key for other_key in other_keys]
