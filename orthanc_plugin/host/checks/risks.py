"""Settings of a hospital's own Orthanc that `doctor` warns of."""

from typing import NamedTuple


class Risk(NamedTuple):
    default: bool
    when: bool
    harm: str

    def arises_with(self, value: object) -> bool:
        """Since Orthanc 1.13, OverwriteInstances may be "Never", "Always" or "IfChanged"."""
        return value is not None and (bool(value) and value != "Never") is self.when


DROPS_OLD_STUDIES = "Orthanc deletes old studies by itself, and with them results that still wait for review."
RISKS = {
    "OverwriteInstances": Risk(False, False, "A corrected resend is acknowledged and dropped. Set it to true."),
    "DicomAlwaysAllowStore": Risk(True, True, "Any host can store images. Set it to false, and list the senders."),
    "DicomAlwaysAllowFind": Risk(False, True, "Any host can search patients. Set it to false."),
    "DicomAlwaysAllowGet": Risk(False, True, "Any host can fetch images. Set it to false."),
    "DicomAlwaysAllowMove": Risk(False, True, "Any host can have images sent. Set it to false."),
    "ExecuteLuaEnabled": Risk(False, True, "Any user can run programs on Orthanc's host. Set it to false."),
    "MaximumStorageSize": Risk(False, True, DROPS_OLD_STUDIES),
    "MaximumPatientCount": Risk(False, True, DROPS_OLD_STUDIES),
}
