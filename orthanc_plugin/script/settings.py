"""Our settings, and Orthanc's."""

import json
from pathlib import Path

import orthanc

SETTINGS = json.loads((Path(__file__).parents[1] / "retina_plugin.json").read_bytes())
ORTHANC = json.loads(orthanc.GetConfiguration())
SIGNS_IN = ORTHANC.get("AuthenticationEnabled", ORTHANC.get("RemoteAccessAllowed", False))
# This section is what turns the authorization plugin on.
AUTHORIZATION = ORTHANC.get("Authorization")
