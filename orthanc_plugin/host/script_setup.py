"""Our script and its settings, as Orthanc loads them."""

import json
import secrets
from pathlib import Path

from dicom_io.read.recognise import PRODUCT
from orthanc_plugin import script
from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Attached, AutoRouting
from orthanc_plugin.host.checks.risks import RISKS

SCRIPT = Path(script.__file__).with_name("retina_plugin.py")
SCRIPT_SETTINGS = SCRIPT.with_suffix(".json").name
PACKAGE = "retina_script"
HIDING_LUA = f"{PACKAGE}/hide_results.lua"


def write_script(
    folder: Path,
    settings: Settings,
    target: Attached,
    viewer: Path,
    existing_script: str | None = None,
    own_account: str | None = None,
    has_ohif: bool = False,
) -> None:
    """With `own_account` the Orthanc is ours, and the script guards all of it."""
    roles = {user.name: user.role.value for user in settings.user}
    script_settings = {
        "guards_orthanc": bool(own_account),
        "roles": roles | ({own_account: "administrator"} if own_account and settings.passwords else {}),
        "proxy": settings.proxy and settings.proxy.model_dump(mode="json", exclude={"password"}),
        "groups": target.groups,
        # It shows the pages that a request came through Orthanc. Nothing but the script ever reads it.
        "secret": secrets.token_hex(),
        "page_host": target.page_host,
        "page_port": target.page_port,
        "viewer": str(viewer),
        "has_ohif": has_ohif,
        "existing_script": existing_script,
        "hides_results": target.auto_routing is not AutoRouting.ALLOW,
        "manufacturer": PRODUCT,
        "for_doctor": [*RISKS, "LuaScripts"],
    }
    (folder / PACKAGE).mkdir(parents=True, exist_ok=True)
    for source in filter(Path.is_file, SCRIPT.parent.iterdir()):
        (folder / ("" if source == SCRIPT else PACKAGE) / source.name).write_bytes(source.read_bytes())
    (folder / SCRIPT_SETTINGS).touch(0o600)
    (folder / SCRIPT_SETTINGS).write_text(json.dumps(script_settings, indent=2))
