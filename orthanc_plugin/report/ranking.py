"""Where a result stands on the worklist: by its level, and within that by how sick the eye looks."""

from typing import NamedTuple

from orthanc_plugin.report.results import Result
from pipelines.model.triage import Level

STEPS = 100  # Scores that differ by less than a step read the same on a page, so the count decides between them.


class Rank(NamedTuple):
    """These are columns of the ledger's `Job`."""

    urgency: int
    severity: float  # This is the urgency, with a fraction that orders the eyes of one level.
    positive: bool


def rank_of(result: Result) -> Rank | None:
    if not result.triage:
        return None
    level, findings = result.triage.level, result.findings
    fraction = (int(STEPS * findings.evidence()) + findings.burden()) / (STEPS + 1)
    return Rank(level.rank, level.rank + fraction, findings.burden() > 0 or level.rank >= Level.REFER.rank)
