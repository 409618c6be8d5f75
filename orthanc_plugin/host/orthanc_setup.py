"""Finding Debian's Orthanc, and its configuration for this host only."""

import os
import shutil
from pathlib import Path

from orthanc_plugin import script
from orthanc_plugin.config import Server
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun

AE_TITLE = "RETINA"
SENDER_AE_TITLE = "STORESCU"
SCRIPT = Path(script.__file__).with_name("retina_plugin.py")
PLUGINS = {"orthanc-python": "libOrthancPython.so", "orthanc-dicomweb": "libOrthancDicomWeb.so"}
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
# Orthanc embeds the system's Python, which would take our environment for its own if it saw it.
ENVIRONMENT = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}


def find_orthanc(server: Server) -> str:
    program = shutil.which("Orthanc", path=f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}")
    missing = [package for package, file in PLUGINS.items() if not (server.plugins / file).exists()]
    if program is None:
        raise CannotRun(f"Orthanc is not installed: apt install {' '.join(['orthanc', *missing])}")
    if missing:
        raise CannotRun(f"An Orthanc plugin is missing from {server.plugins}: apt install {' '.join(missing)}")
    return program


def configuration(server: Server, folder: DataFolder, viewer: Path) -> dict[str, object]:
    """Orthanc listens on every address and has no option not to, so these settings are what turn others away."""
    sender = {"AET": SENDER_AE_TITLE, "Host": "127.0.0.1", "Port": 104}
    return {
        "Name": "orthanc-retina",
        "StorageDirectory": str(folder.archive),
        "IndexDirectory": str(folder.archive),
        "OverwriteInstances": True,  # or a corrected resend is acknowledged, and dropped
        "HttpPort": server.http_port,
        "RemoteAccessAllowed": False,
        "AuthenticationEnabled": False,
        "DicomAet": AE_TITLE,
        "DicomPort": server.dicom_port,
        "DicomCheckModalityHost": True,
        **{f"DicomAlwaysAllow{service}": False for service in ("Echo", "Store", "Find", "Get", "Move")},
        "DicomModalities": {"local": sender | {f"Allow{service}": False for service in ("Find", "Get", "Move")}},
        "Plugins": [str(server.plugins / file) for file in PLUGINS.values()],
        "PythonScript": str(SCRIPT),
        "DicomWeb": {"Enable": True, "Root": "/dicom-web/"},
        "Retina": {"Viewer": str(viewer), "WakePipe": str(folder.wake_pipe)},
    }
