"""Settings of a hospital's own Orthanc that `doctor` warns of."""

from typing import NamedTuple


class Risk(NamedTuple):
    default: bool
    when: bool
    harm: str


DROPS_OLD_STUDIES = (
    "Orthanc deletes old studies by itself, and we would take that for a correction. "
    "Set withdrawals = false on each destination."
)
RISKS = {
    "OverwriteInstances": Risk(False, False, "A corrected resend is acknowledged and dropped. Set it to true."),
    "DicomAlwaysAllowStore": Risk(True, True, "Any host can store images. Set it to false, and list the senders."),
    "DicomAlwaysAllowFind": Risk(False, True, "Any host can search patients. Set it to false."),
    "DicomAlwaysAllowGet": Risk(False, True, "Any host can fetch images. Set it to false."),
    "DicomAlwaysAllowMove": Risk(False, True, "Any host can have images sent. Set it to false."),
    "ExecuteLuaEnabled": Risk(False, True, "Any user can run programs on Orthanc's host. Set it to false."),
    "LuaScripts": Risk(False, True, "A script that routes new instances also passes our results on, unreviewed."),
    "MaximumStorageSize": Risk(False, True, DROPS_OLD_STUDIES),
    "MaximumPatientCount": Risk(False, True, DROPS_OLD_STUDIES),
}
