"""Our script and its settings, as Orthanc loads them."""

import hashlib
import hmac
import json
from pathlib import Path

from orthanc_plugin import script
from orthanc_plugin.config import Settings
from orthanc_plugin.host.risks import RISKS

SCRIPT = Path(script.__file__).with_name("retina_plugin.py")
SCRIPT_SETTINGS = SCRIPT.with_suffix(".json").name


def page_secret(url: str, password: str | None) -> str:
    """Shows the pages that a request came through Orthanc. Only who knows the worker's password can make it."""
    return hmac.new((password or "").encode(), url.encode(), hashlib.sha256).hexdigest()


def script_files(
    settings: Settings,
    secret: str,
    page_port: int,
    viewer: Path,
    existing_script: str | None = None,
    own_account: str | None = None,
    has_ohif: bool = False,
) -> dict[str, bytes]:
    """By name. With `own_account` the Orthanc is ours, and the script guards all of it."""
    roles = {user.name: user.role.value for user in settings.user}
    told = {
        "guards_orthanc": bool(own_account),
        "roles": roles | ({own_account: "administrator"} if own_account and settings.passwords else {}),
        "proxy": settings.proxy and settings.proxy.model_dump(mode="json", exclude={"password"}),
        "secret": secret,
        "page_port": page_port,
        "viewer": str(viewer),
        "has_ohif": has_ohif,
        "existing_script": existing_script,
        "for_doctor": list(RISKS),
    }
    return {SCRIPT.name: SCRIPT.read_bytes(), SCRIPT_SETTINGS: json.dumps(told, indent=2).encode()}
