"""Asks for the images that an Orthanc held before we attached to it."""

import datetime
import re
from collections.abc import Iterator

from orthanc_plugin.jobs.orthanc import PAGE, Orthanc
from orthanc_plugin.ledger import instances
from orthanc_plugin.ledger.ledger import Ledger

# Without a rule that vouches for a device, only these can be retinal images.
EYE_MODALITIES = {"OP", "OPT", "OCT"}


def studies_between(orthanc: Orthanc, first: datetime.date, last: datetime.date) -> Iterator[str]:
    """Goes through the list of all studies, since LimitFindResults caps a search without saying so."""
    earliest, latest = (day.isoformat().replace("-", "") for day in (first, last))
    for page in orthanc.pages_of("studies"):
        for study in page:
            date = re.sub(r"\D", "", study["MainDicomTags"].get("StudyDate", ""))  # old devices write 2020.01.31
            if earliest <= date <= latest:
                yield study["ID"]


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
