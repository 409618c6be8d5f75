"""The one-page report as Encapsulated PDF, for an archive that cannot show a SEG."""

from highdicom.base import SOPClass
from highdicom.sr import CodedConcept
from pydicom import Dataset, uid

from dicom_io import codes
from dicom_io.header import item
from dicom_io.write.origin import Origin
from dicom_io.write.stand_in import reference

SERIES_NUMBER = 9007


def encapsulate(origin: Origin, pdf: bytes, report: Dataset) -> Dataset:
    document = SOPClass(
        study_instance_uid=report.StudyInstanceUID,
        sop_class_uid=uid.EncapsulatedPDFStorage,
        modality="DOC",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        **origin.series("pdf", SERIES_NUMBER, "page"),
    )
    document.update(
        item(
            ContentDate=report.ContentDate,
            ContentTime=report.ContentTime,
            AcquisitionDateTime="",
            ConversionType="WSD",
            BurnedInAnnotation="YES",
            DocumentTitle=codes.TITLE.meaning,
            ConceptNameCodeSequence=[CodedConcept.from_code(codes.TITLE)],
            VerificationFlag="UNVERIFIED",
            SourceInstanceSequence=[reference(cited) for cited in (*origin.sources, report)],
            MIMETypeOfEncapsulatedDocument="application/pdf",
            EncapsulatedDocument=pdf + b"\0" * (len(pdf) % 2),
            EncapsulatedDocumentLength=len(pdf),
        )
    )
    return origin.finish(document)
