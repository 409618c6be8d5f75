"""Reaching the Orthanc and the ledger that the settings name."""

import contextlib

import httpx

from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Attached
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun, Outage
from orthanc_plugin.host.orthanc_setup import require_usable
from orthanc_plugin.jobs.forwarding.transports import client_context
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger.ledger import Ledger


def ledger_of(folder: DataFolder, settings: Settings) -> Ledger:
    return Ledger(settings.database or folder.ledger)


def attached(settings: Settings) -> Attached:
    if not settings.orthanc:
        raise CannotRun("orthanc.url: missing; expected the URL of the Orthanc to attach to, in the --config file.")
    return settings.orthanc


def client_of(settings: Settings) -> Orthanc:
    target = attached(settings)
    require_usable(settings.tls)
    account = (target.user, target.password) if target.user and target.password else None
    orthanc = Orthanc(target.url, account, client_context(settings.tls))
    if target.token:
        orthanc.http.headers[target.token_header] = target.token
    return orthanc


def probe(orthanc: Orthanc, method: str, path: str, without: str = "") -> httpx.Response:
    """Makes a call to which a refusal is an answer like any other, `without` a header that we usually send."""
    request = orthanc.http.build_request(method, path)
    request.headers.pop(without, None)
    try:
        return orthanc.http.send(request)
    except httpx.TransportError as error:
        raise Outage(f"Orthanc does not answer at {orthanc.url} ({error}).") from None


def how_to_enable(package: str, variable: str) -> str:
    """We may run in another container than Orthanc does, and so cannot tell how it was installed."""
    return (
        f"In the orthancteam/orthanc image, set {variable}_PLUGIN_ENABLED=true; with Debian's Orthanc, add the package "
        f"{package}. Then restart it."
    )


def existing_ledger(folder: DataFolder | None, settings: Settings) -> Ledger | None:
    if settings.database:
        return Ledger(settings.database)
    if folder and not folder.ledger.exists():
        raise CannotRun(f"{folder.root} holds no ledger. Name the data folder of a server or worker that has run.")
    return Ledger(folder.ledger) if folder else None


def running_orthanc(folder: DataFolder | None, settings: Settings) -> Orthanc:
    """Connects to the Orthanc of the server in `folder`, or else to the one that the settings name."""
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
        raise CannotRun(f"{error} Check orthanc.url, orthanc.user and orthanc.password, or orthanc.token.") from None
    except (httpx.HTTPStatusError, ValueError):
        raise CannotRun(f"What answers at {orthanc.url} is not Orthanc's REST API. Check orthanc.url.") from None


def has_pages(orthanc: Orthanc) -> bool:
    with contextlib.suppress(Outage):
        return orthanc.request("GET", "/retina/api/status").is_success
    return False
