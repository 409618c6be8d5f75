"""Where a result stands on the worklist."""

from enum import IntEnum
from typing import NamedTuple

from orthanc_plugin.results import Result, Status

NEAR_FOVEA_DISC_DIAMETERS = 1
USUAL_DISC_MM = 1.8  # where no disc is in view


class Urgency(IntEnum):
    ROUTINE = 0
    UNREAD = 1
    MACULA = 2
    PROLIFERATIVE = 3


class Triage(NamedTuple):
    urgency: int
    severity: float  # the urgency, and as its fraction how much was found
    positive: bool


def exudate_is_central(result: Result) -> bool:
    if not (nearest := result.nearest_exudate):
        return False
    diameters = (nearest.mm or 0) / USUAL_DISC_MM if nearest.disc_diameters is None else nearest.disc_diameters
    return diameters <= NEAR_FOVEA_DISC_DIAMETERS


def triage(result: Result, thickened_from_um: float) -> Triage | None:
    if result.status is Status.SKIPPED:
        return None
    central_um = result.macula and result.macula.central_subfield_thickness_um
    if result.pdr and result.pdr.is_possible:
        urgency = Urgency.PROLIFERATIVE
    elif exudate_is_central(result) or (central_um or 0) >= thickened_from_um:
        urgency = Urgency.MACULA
    else:
        urgency = Urgency.ROUTINE if result.status is Status.ANALYZED else Urgency.UNREAD
    lesions = sum(found.count for found in result.lesions.values())
    return Triage(int(urgency), urgency + lesions / (lesions + 10), lesions > 0 or urgency > Urgency.UNREAD)


def urgency_in_words(urgency: int | None, result: Result) -> str | None:
    if urgency == Urgency.PROLIFERATIVE:
        return "Possible proliferative disease"
    if urgency == Urgency.MACULA:
        return "Central thickening" if result.macula else "Exudate near the fovea"
    return result.status.capitalize() if urgency == Urgency.UNREAD else None


def b_scan_that_matters(urgency: int | None, result: Result) -> int | None:
    """From 0. Thickening is judged at the fovea."""
    return result.macula.fovea.b_scan - 1 if result.macula and urgency == Urgency.MACULA else result.b_scan_to_show()
