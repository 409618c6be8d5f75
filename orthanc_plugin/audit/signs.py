"""What a report itself says of the signs that its triage rests on."""

from dicom_io import codes
from dicom_io.read_back import Report
from dicom_io.values import MACULA, THICKENED_FROM
from dicom_io.wording import OVER_THRESHOLD, POSSIBLY_PROLIFERATIVE
from pipelines.measurements import Distance
from pipelines.measurements.triage import Reason, Signs
from pipelines.measurements.volume import CENTRAL, NO_MACULA
from pipelines.types import HIDDEN_MACULA, LESIONS, Kind


def signs_of(report: Report, thickened_from_um: float) -> Signs:
    """The thickness that is given counts only where the report records none."""
    if report.is_ungradable:
        return Signs(Reason.UNGRADABLE)
    numbers = {(number.name.value, number.unit.value): number.value for number in report.numbers}
    counts = {number.group: int(number.value) for number in report.numbers if number.name == codes.COUNT}
    distances = [numbers.get((codes.TO_FOVEA.value, unit.value)) for unit in (codes.DISC_DIAMETERS, codes.MM)]
    central_um = numbers.get((codes.SECTOR_THICKNESS[CENTRAL].value, codes.UM.value))
    if report.kind is Kind.OCT:
        is_uncertain = codes.UNCERTAIN in report.codes_of(codes.CERTAINTY)
        is_elsewhere = any(gap in report.text(codes.NOT_ASSESSED) for gap in NO_MACULA)
        lacks_macula = is_elsewhere or (MACULA in report.groups and (central_um is None or is_uncertain))
    else:
        has_fovea = (codes.FOVEA_PLACE[0].value, codes.PIXELS.value) in numbers
        lacks_macula = not has_fovea or any(HIDDEN_MACULA in warning for warning in report.texts(codes.WARNING))
    retinopathy = report.text(codes.RETINOPATHY)
    return Signs(
        unread=Reason.NO_MACULA if lacks_macula else None,
        counts={lesion.key: counts[lesion.label] for lesion in LESIONS if lesion.label in counts},
        is_proliferative=POSSIBLY_PROLIFERATIVE in report.text(codes.SUMMARY),
        has_retinopathy=OVER_THRESHOLD in retinopathy if retinopathy else None,
        nearest_exudate=None if distances == [None, None] else Distance(*distances),
        is_thickened=(central_um or 0) >= float(report.parameters.get(THICKENED_FROM, thickened_from_um)),
    )
