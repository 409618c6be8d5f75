"""Every code that is read or written, apart from those that a pipeline gives its findings."""

from pydicom.sr.coding import Code

from pipelines.model.facts import Concept
from pipelines.model.scan import Eye
from pipelines.model.structures import COTTON_WOOL_SPOT, MICROANEURYSM, OPTIC_DISC, PRIVATE_SCHEME, RETINA, Structure
from pipelines.model.triage import Level


def as_code(concept: Concept) -> Code:
    return Code(concept.code, concept.scheme, concept.words)


def code_of(structure: Structure) -> Code:
    return as_code(Concept.of(structure))


# Segments that release 0.1.0 stored carry these instead.
FORMER = {COTTON_WOOL_SPOT: ("39832008", "SCT"), MICROANEURYSM: ("25412000", "SCT")}

FUNDUS_CAMERA = Code("409898007", "SCT", "Fundus Camera")
SLO = Code("392001008", "SCT", "Scanning Laser Ophthalmoscope")
OCT_SCANNER = Code("392012008", "SCT", "Optical Coherence Tomography Scanner")

DISC = code_of(OPTIC_DISC)
SITE = code_of(RETINA)
EYE = Code("81745001", "SCT", "Eye")
SIDES = {Eye.RIGHT: Code("24028007", "SCT", "Right"), Eye.LEFT: Code("7771000", "SCT", "Left")}
LESION = Code("49755003", "SCT", "Morphologically abnormal structure")
ANATOMY = Code("91723000", "SCT", "Anatomical Structure")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")

# OHIF shows a blank viewport for a report titled 126000 whose groups have no coordinates.
TITLE = Code("REPORT", PRIVATE_SCHEME, "Automated retinal analysis")
WITHDRAWN = Code("WITHDRAWN", PRIVATE_SCHEME, "Automated retinal analysis withdrawn")
REJECTED = Code("113037", "DCM", "Rejected for Patient Safety Reasons")
PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
DEVICE = Code("121007", "DCM", "Device")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
WHICH_EYE = Code("EYE", PRIVATE_SCHEME, "Eye")
SUMMARY = Code("121111", "DCM", "Summary")
NOT_ASSESSED = Code("NOTASSESSED", PRIVATE_SCHEME, "Not assessed")
WARNING = Code("WARNING", PRIVATE_SCHEME, "Warning")
NOTICE = Code("NOTICE", PRIVATE_SCHEME, "Notice")
TRIAGE = Code("TRIAGE", PRIVATE_SCHEME, "Triage")
LEVELS = {level: Code(level.name, PRIVATE_SCHEME, level.capitalize()) for level in Level}
TRIAGE_REASON = Code("TRIAGEREASON", PRIVATE_SCHEME, "Reason for the triage")

GROUP = Code("125007", "DCM", "Measurement Group")
FINDING = Code("121071", "DCM", "Finding")
TRACKING = Code("112039", "DCM", "Tracking Identifier")
SEGMENT = Code("121191", "DCM", "Referenced Segment")
ALGORITHM = Code("111001", "DCM", "Algorithm Name")
VERSION = Code("111003", "DCM", "Algorithm Version")
PARAMETERS = Code("111002", "DCM", "Algorithm Parameters")
CAMERA = Code("CAMERA", PRIVATE_SCHEME, "Imaging device")
ACQUIRED = Code("ACQUIRED", PRIVATE_SCHEME, "Image taken")
PATTERN = Code("PATTERN", PRIVATE_SCHEME, "Scan pattern")
MM_FROM = Code("MMFROM", PRIVATE_SCHEME, "Millimetres come from")
SCALE_FROM = Code("SCALEFROM", PRIVATE_SCHEME, "Scale of the zones comes from")
PIXEL_DIGEST = Code("PIXELSHA", PRIVATE_SCHEME, "SHA-256 of the image")
MASK_DIGESTS = {
    "LESIONS": Code("LESIONSHA", PRIVATE_SCHEME, "SHA-256 of the lesion masks"),
    "ANATOMY": Code("ANATOMYSHA", PRIVATE_SCHEME, "SHA-256 of the anatomy masks"),
}
CONTENT_DIGEST = Code("CONTENTSHA", PRIVATE_SCHEME, "SHA-256 of this report")

REVIEW = Code("REVIEW", PRIVATE_SCHEME, "Review")
VERDICT = Code("VERDICT", PRIVATE_SCHEME, "Verdict")
VERDICTS = {name: Code(name.upper(), PRIVATE_SCHEME, name.capitalize()) for name in ("accepted", "rejected")}
REASON = Code("REASON", PRIVATE_SCHEME, "Reason")
REASONS = {
    name: Code(name.upper().replace("_", ""), PRIVATE_SCHEME, name.replace("_", " ").capitalize())
    for name in ("missed_lesion", "false_lesion", "wrong_eye", "quality")
}
COMMENT = Code("121106", "DCM", "Comment")
REVIEWER = Code("REVIEWER", PRIVATE_SCHEME, "Reviewer")
