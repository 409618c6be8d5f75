"""Where a result stands on the worklist: by its level, and within that by how sick the eye looks."""

from typing import NamedTuple

from orthanc_plugin.results import Result
from pipelines.measurements.triage import THICKENED_FROM_UM, Level

HALF_BURDEN = 10  # So many lesions weigh as much as a score of 0.5.
STEPS = 100  # Scores that differ by less than a step read the same on a page, so the count decides between them.


class Rank(NamedTuple):
    """These are columns of the ledger's `Job`."""

    urgency: int
    severity: float  # This is the urgency, with a fraction that orders the eyes of one level.
    positive: bool


def rank_of(result: Result) -> Rank | None:
    if not result.triage:
        return None
    level, lesions = result.triage.level, sum(found.count for found in result.lesions.values())
    burden = lesions / (lesions + HALF_BURDEN)
    fraction = (int(STEPS * evidence_of(result, burden)) + burden) / (STEPS + 1)
    return Rank(level.rank, level.rank + fraction, lesions > 0 or level.rank >= Level.REFER.rank)


def evidence_of(result: Result, burden: float) -> float:
    """From 0 to 1, by the best measure that each kind of image has. The usual threshold of each is 0.5."""
    if result.pdr and result.pdr.is_possible:
        return result.pdr.score
    if result.retinopathy:
        return result.retinopathy.score
    if result.macula and (central_um := result.macula.central_subfield_thickness_um):
        return min(max(central_um / THICKENED_FROM_UM - 0.5, 0), 1)
    return 0 if result.foci else burden  # A healthy volume has many foci.
