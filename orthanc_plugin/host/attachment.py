"""Reaching the Orthanc and the ledger that the settings name."""

import contextlib

import httpx

from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Attached
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun, Outage
from orthanc_plugin.host.orthanc_setup import require_usable
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.jobs.transports import client_context
from orthanc_plugin.ledger.ledger import Ledger


def ledger_of(folder: DataFolder, settings: Settings) -> Ledger:
    return Ledger(settings.database or folder.ledger)


def attached(settings: Settings) -> Attached:
    if not settings.orthanc:
        raise CannotRun("orthanc.url: missing; expected the URL of the Orthanc to attach to, in the --config file.")
    return settings.orthanc


def client_of(settings: Settings) -> Orthanc:
    to = attached(settings)
    require_usable(settings.tls)
    return Orthanc(to.url, (to.user, to.password) if to.user and to.password else None, client_context(settings.tls))


def existing_ledger(folder: DataFolder | None, settings: Settings) -> Ledger | None:
    if settings.database:
        return Ledger(settings.database)
    if folder and not folder.ledger.exists():
        raise CannotRun(f"{folder.root} holds no ledger. Name the data folder of a server or worker that has run.")
    return Ledger(folder.ledger) if folder else None


def running_orthanc(folder: DataFolder | None, settings: Settings) -> Orthanc:
    """That of the server in `folder`, or else the one that the settings name."""
    if folder and folder.account.exists():
        if not folder.is_claimed():
            raise CannotRun(f"The server of {folder.root} is not running. Start it first.")
        settings = settings.model_copy(update={"orthanc": Attached.model_validate_json(folder.account.read_bytes())})
    elif not settings.orthanc:
        raise CannotRun("Name a server's --data-dir, or a --config with an [orthanc] section.")
    require_orthanc(orthanc := client_of(settings))
    return orthanc


def require_orthanc(orthanc: Orthanc) -> dict[str, object]:
    try:
        return dict(orthanc.get("/system"))
    except Outage as error:
        raise CannotRun(f"{error} Check orthanc.url, orthanc.user and orthanc.password.") from None
    except (httpx.HTTPStatusError, ValueError):
        raise CannotRun(f"What answers at {orthanc.url} is not Orthanc's REST API. Check orthanc.url.") from None


def has_pages(orthanc: Orthanc) -> bool:
    with contextlib.suppress(Outage):
        return orthanc.request("GET", "/retina/api/status").is_success
    return False
