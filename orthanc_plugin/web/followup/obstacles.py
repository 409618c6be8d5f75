"""What keeps an image out of follow-up, as far as the ledger tells. Each answer is in words for a clinician."""

import operator

from dicom_io.provenance import are_one_pattern
from orthanc_plugin.ledger.shown.clinical import Image
from orthanc_plugin.ledger.tables import State
from orthanc_plugin.report.results import Result, Status
from orthanc_plugin.web.site import SUPERSEDED

NOT_ANALYSED = {
    Status.UNGRADABLE: "The image is ungradable.",
    Status.SKIPPED: "The image was skipped.",
    Status.FAILED: "The analysis of the image failed.",
}


class NotCompared(Exception):
    """Two images cannot be compared, and the message says why."""


def doubt_about(image: Image) -> str | None:
    """Says why an image is compared with no other, if that is so."""
    job, result = image
    if job.twin:
        return "This image also stands under another patient or study, so it may not be this patient's."
    if job.verdict == "rejected":
        return "This result was rejected."
    if result.status is not Status.ANALYZED:
        return NOT_ANALYSED[result.status]
    if not job.eye:
        return "The eye is not stated."
    return None if job.state is State.DONE else SUPERSEDED


def obstacle_to(chosen: Image) -> str | None:
    """Says why the chosen image's page shows no change at all, if that is so."""
    if doubt := doubt_about(chosen):
        return f"{doubt} No change is shown."
    if not chosen.job.patient:
        return "The patient ID is empty or a placeholder, or no date is stated, so this image is linked to no other."
    return None


def difference_from(chosen: Result, other: Image) -> str | None:
    """Why the other image is not compared with the chosen one."""
    if doubt := doubt_about(other):
        return doubt
    theirs = other.result
    if chosen.pipeline and theirs.pipeline is not chosen.pipeline:
        return f"Its field is unlike that of the chosen {chosen.pipeline.words}."
    for name, then, now, are_alike in (
        ("device", theirs.device, chosen.device, operator.eq),
        ("scan pattern", theirs.scan_pattern, chosen.scan_pattern, are_one_pattern),
        ("method", theirs.method, chosen.method, operator.eq),
    ):
        if not are_alike(then or "", now or ""):
            return f"The {name} differs: {then or 'not stated'} then, and {now or 'not stated'} now."
    if theirs.model != chosen.model:
        return "The model or its thresholds differ. Analyse both images again to compare them."
    return None
