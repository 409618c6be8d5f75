"""Every code that is read or written, apart from those of the structures in `pipelines.types`."""

from pydicom.sr.coding import Code

from pipelines.measurements.triage import Level, Reason
from pipelines.measurements.volume import SECTORS
from pipelines.types import COTTON_WOOL_SPOT, MICROANEURYSM, OPTIC_DISC, PRIVATE_SCHEME, RETINA, Eye, Structure


def code_of(structure: Structure) -> Code:
    return Code(*structure.code, structure.label)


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
TRIAGE_REASONS = {reason.value: Code(reason.name.replace("_", ""), PRIVATE_SCHEME, reason.value) for reason in Reason}
IMAGE_QUALITY = Code("111101", "DCM", "Image Quality")
GOOD = Code("111237", "DCM", "Usable - Meets the quality control standard")
LIMITED = Code("111236", "DCM", "Usable - Does not meet the quality control standard")
UNUSABLE = Code("111235", "DCM", "Unusable - Quality renders image unusable")

GROUP = Code("125007", "DCM", "Measurement Group")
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
FRAMES = Code("FRAMES", PRIVATE_SCHEME, "Frames")
SPACINGS = Code("111066", "DCM", "Vertical Pixel Spacing"), Code("111026", "DCM", "Horizontal Pixel Spacing")
PROJECTION = (
    Code("AXIALLENGTH", PRIVATE_SCHEME, "Axial length"),
    Code("XANGLE", PRIVATE_SCHEME, "Width of the centre pixel"),
    Code("YANGLE", PRIVATE_SCHEME, "Height of the centre pixel"),
)
FOVEA_PLACE = Code("FOVEAX", PRIVATE_SCHEME, "Fovea, column"), Code("FOVEAY", PRIVATE_SCHEME, "Fovea, row")
DISC_PLACE = Code("DISCX", PRIVATE_SCHEME, "Optic disc, column"), Code("DISCY", PRIVATE_SCHEME, "Optic disc, row")
DISC_DIAMETER = Code("DISCDIAMETER", PRIVATE_SCHEME, "Optic disc, diameter")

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

COUNT = Code("246206008", "SCT", "Number of lesions")
AREA = Code("42798000", "SCT", "Area")
SCORE = Code("SCORE", PRIVATE_SCHEME, "Score")
IN_QUADRANT = {
    "superior_temporal": Code("COUNTST", PRIVATE_SCHEME, "Superior temporal"),
    "superior_nasal": Code("COUNTSN", PRIVATE_SCHEME, "Superior nasal"),
    "inferior_temporal": Code("COUNTIT", PRIVATE_SCHEME, "Inferior temporal"),
    "inferior_nasal": Code("COUNTIN", PRIVATE_SCHEME, "Inferior nasal"),
}
IN_ZONE = {
    (zone, quadrant): Code(code.value + suffix, PRIVATE_SCHEME, f"{name}, {code.meaning.lower()}")
    for zone, name, suffix in (("posterior_pole", "Posterior pole", "POLE"), ("periphery", "Periphery", "PERI"))
    for quadrant, code in IN_QUADRANT.items()
}
GRADABLE_AREA = Code("GRADABLEAREA", PRIVATE_SCHEME, "Gradable area")
TO_FOVEA = Code("TOFOVEA", PRIVATE_SCHEME, "Nearest exudate to the fovea")
RETINOPATHY = Code("DRSCORE", PRIVATE_SCHEME, "Moderate or worse diabetic retinopathy score")
PER_B_SCAN = Code("PERBSCAN", PRIVATE_SCHEME, "Foci per B-scan")
BY_B_SCAN = Code("BYBSCAN", PRIVATE_SCHEME, "Foci in each B-scan")
IN_INNER_RETINA = Code("COUNTINNER", PRIVATE_SCHEME, "Foci in the inner retina")
IN_OUTER_RETINA = Code("COUNTOUTER", PRIVATE_SCHEME, "Foci in the outer retina")
IN_SECTOR = {
    sector: Code(f"COUNTETDRS{number}", PRIVATE_SCHEME, f"Foci in the {sector.replace('_', ' ')} subfield")
    for number, sector in enumerate(SECTORS, 1)
}
SECTOR_THICKNESS = {
    sector: Code(value, "LN", f"{sector.replace('_', ' ').capitalize()} subfield thickness")
    for sector, value in zip(
        SECTORS,
        ("57109-1", "57110-9", "57111-7", "57112-5", "57113-3", "57114-1", "57115-8", "57116-6", "57117-4"),
        strict=True,
    )
}
ILM_TO_BRUCH = Code("111929", "DCM", "Total retinal thickness (ILM to BM)")
THICKNESS = Code("THICKNESS", PRIVATE_SCHEME, "Thickness")
FOVEA = Code("67046006", "SCT", "Fovea")
CERTAINTY = Code("FOVEAPLACE", PRIVATE_SCHEME, "Place of the fovea")
CLEAR, UNCERTAIN = Code("CLEAR", PRIVATE_SCHEME, "Clear"), Code("UNCERTAIN", PRIVATE_SCHEME, "Uncertain")
FOVEA_B_SCAN = Code("FOVEABSCAN", PRIVATE_SCHEME, "B-scan of the fovea")
FOVEA_COLUMN = Code("FOVEACOLUMN", PRIVATE_SCHEME, "Column of the fovea")
# Viewers print a unit's code, and in UCUM a word in braces equals 1.
LESIONS = Code("{lesions}", "UCUM", "lesions")
PIXELS = Code("{pixels}", "UCUM", "pixels")
OUT_OF_ONE = Code("{0:1}", "UCUM", "range: 0:1")
DISC_DIAMETERS = Code("{disc_diameters}", "UCUM", "disc diameters")
B_SCAN_NUMBER = Code("{number}", "UCUM", "number")
FRAME_COUNT = Code("{frames}", "UCUM", "frames")
DEGREES = Code("deg", "UCUM", "degree")
UM = Code("um", "UCUM", "micrometer")
MM = Code("mm", "UCUM", "millimeter")
SQUARE_MM = Code("mm2", "UCUM", "square millimeter")
