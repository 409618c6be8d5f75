"""What `doctor` says of the devices that send to our own Orthanc. A hospital's Orthanc has its own list."""

from orthanc_plugin.config import Settings
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.host.checks.findings import Findings, failed, ok, warning
from orthanc_plugin.web.operating.senders import lines_to_add, turned_away

NOT_A_TITLE = "It is not a valid AE title. Change it in the device."


def senders_in_words(settings: Settings) -> str:
    checks_hosts = settings.server.check_sender_hosts
    senders = (f"{sender.aet} at {sender.host if checks_hosts else 'any host'}" for sender in settings.sender)
    return ", ".join(senders) or "nobody"


def remedy(lines: str | None) -> str:
    return f"To allow it, add these lines and restart:\n{lines}" if lines else NOT_A_TITLE


def calling_title(settings: Settings, aet: str | None) -> Findings:
    if aet is None or settings.orthanc:
        return
    if not (senders := settings.senders_called(aet)):
        yield failed(f"{aet} is not a [[sender]], and would be turned away. {remedy(lines_to_add(aet, 'ITS ADDRESS'))}")
    elif settings.server.check_sender_hosts:
        hosts = " and ".join(str(sender.host) for sender in senders)
        yield ok(f"{aet} may store from {hosts}, and is turned away from any other address.")
    else:
        yield ok(f"{aet} may store from any host.")


def refused_senders(settings: Settings, folder: DataFolder | None) -> Findings:
    for sender in turned_away(folder, settings) if folder else ():
        yield warning(
            f"{sender['aet']} at {sender['host']} was turned away at {sender['last']}. {remedy(sender['lines'])}"
        )
