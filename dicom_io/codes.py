"""Every code that is read or written, apart from those of the structures in `pipelines.types`."""

from pydicom.sr.coding import Code

from pipelines.types import PRIVATE_SCHEME, RETINA, Eye, Structure


def code_of(structure: Structure) -> Code:
    return Code(*structure.code, structure.label)


FUNDUS_CAMERA = Code("409898007", "SCT", "Fundus Camera")
SLO = Code("392001008", "SCT", "Scanning Laser Ophthalmoscope")
OCT_SCANNER = Code("392012008", "SCT", "Optical Coherence Tomography Scanner")

SITE = code_of(RETINA)
EYE = Code("81745001", "SCT", "Eye")
SIDES = {Eye.RIGHT: Code("24028007", "SCT", "Right"), Eye.LEFT: Code("7771000", "SCT", "Left")}
LESION = Code("49755003", "SCT", "Morphologically abnormal structure")
ANATOMY = Code("123037004", "SCT", "Anatomical Structure")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")

# OHIF shows a blank viewport for a report titled 126000 whose groups have no coordinates.
TITLE = Code("REPORT", PRIVATE_SCHEME, "Automated retinal analysis")
PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
DEVICE = Code("121007", "DCM", "Device")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
WHICH_EYE = Code("EYE", PRIVATE_SCHEME, "Eye")
SUMMARY = Code("121111", "DCM", "Summary")
NOT_ASSESSED = Code("NOTASSESSED", PRIVATE_SCHEME, "Not assessed")
WARNING = Code("WARNING", PRIVATE_SCHEME, "Warning")
NOTICE = Code("NOTICE", PRIVATE_SCHEME, "Notice")
IMAGE_QUALITY = Code("111101", "DCM", "Image Quality")
GOOD = Code("GOOD", PRIVATE_SCHEME, "Good")
LIMITED = Code("111236", "DCM", "Usable - Does not meet the quality control standard")
UNUSABLE = Code("111235", "DCM", "Unusable - Quality renders image unusable")

COUNT = Code("246206008", "SCT", "Number of lesions")
AREA = Code("42798000", "SCT", "Area")
SCORE = Code("SCORE", PRIVATE_SCHEME, "Score")
IN_QUADRANT = {
    "superior_temporal": Code("COUNTST", PRIVATE_SCHEME, "Superior temporal"),
    "superior_nasal": Code("COUNTSN", PRIVATE_SCHEME, "Superior nasal"),
    "inferior_temporal": Code("COUNTIT", PRIVATE_SCHEME, "Inferior temporal"),
    "inferior_nasal": Code("COUNTIN", PRIVATE_SCHEME, "Inferior nasal"),
}
TO_FOVEA = Code("TOFOVEA", PRIVATE_SCHEME, "Nearest exudate to the fovea")
RETINOPATHY = Code("DRSCORE", PRIVATE_SCHEME, "Moderate or worse diabetic retinopathy score")
# Viewers print a unit's code, and in UCUM a word in braces equals 1.
LESIONS = Code("{lesions}", "UCUM", "lesions")
PIXELS = Code("{pixels}", "UCUM", "pixels")
OUT_OF_ONE = Code("{0:1}", "UCUM", "range: 0:1")
DISC_DIAMETERS = Code("{disc_diameters}", "UCUM", "disc diameters")
MM = Code("mm", "UCUM", "millimeter")
SQUARE_MM = Code("mm2", "UCUM", "square millimeter")
