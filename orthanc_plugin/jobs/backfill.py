"""Asks for the images that an Orthanc held before we attached to it."""

import datetime
from collections.abc import Iterator

from orthanc_plugin.jobs.orthanc import PAGE, Orthanc
from orthanc_plugin.ledger import instances
from orthanc_plugin.ledger.ledger import Ledger

# Without a rule that vouches for a device, only these can be retinal images.
EYE_MODALITIES = {"OP", "OPT", "OCT"}


def studies_between(orthanc: Orthanc, first: datetime.date, last: datetime.date) -> Iterator[str]:
    """By halves, since an Orthanc may cap an answer without saying so, and the cap is not told."""
    found = orthanc.studies_with("StudyDate", f"{first:%Y%m%d}-{last:%Y%m%d}")
    if first == last or not found:
        yield from found
    else:
        middle = first + (last - first) // 2
        yield from studies_between(orthanc, first, middle)
        yield from studies_between(orthanc, middle + datetime.timedelta(days=1), last)


def ask_for_study(orthanc: Orthanc, ledger: Ledger, study_id: str, every_modality: bool, forward: bool) -> int:
    """Gives how many instances were asked for. One that already has an outcome is left as it is."""
    ids = [
        instance_id
        for series in orthanc.resource(f"/studies/{study_id}/series") or ()
        if every_modality or series["MainDicomTags"].get("Modality") in EYE_MODALITIES
        for instance_id in series["Instances"]
    ]
    return sum(
        ledger.write(instances.ask_for_earlier, ids[start : start + PAGE], study_id, True, forward)
        for start in range(0, len(ids), PAGE)
    )
