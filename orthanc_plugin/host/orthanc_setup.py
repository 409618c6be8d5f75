"""Finding Debian's Orthanc, and writing its configuration from ours."""

import json
import os
import shutil
import ssl
from collections import Counter
from ipaddress import IPv4Address

from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Server, Tls
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.host.script_setup import SCRIPT

PLUGINS = {"orthanc-python": "libOrthancPython.so", "orthanc-dicomweb": "libOrthancDicomWeb.so"}
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
# Orthanc embeds the system's Python, which would take our environment for its own if it saw it.
ENVIRONMENT = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
# We read the times in its log, so it must keep ours.
ENVIRONMENT |= {name: value for name, value in os.environ.items() if name == "TZ"}
SERVICES = ("Echo", "Store", "Find", "FindWorklist", "Get", "Move")


def find_orthanc(server: Server) -> str:
    program = shutil.which("Orthanc", path=f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}")
    missing = [package for package, file in PLUGINS.items() if not (server.plugins / file).exists()]
    if program is None:
        raise CannotRun(f"Orthanc is not installed: apt install {' '.join(['orthanc', *missing])}")
    if missing:
        raise CannotRun(f"An Orthanc plugin is missing from {server.plugins}: apt install {' '.join(missing)}")
    return program


def require_usable(tls: Tls) -> None:
    context, expected = ssl.create_default_context(), "tls.trusted: expected certificates as PEM"
    try:
        if tls.trusted:
            context.load_verify_locations(tls.trusted)
        expected = "tls.certificate, tls.key: expected a certificate and its unencrypted key, as PEM"
        if tls.certificate:
            context.load_cert_chain(tls.certificate, tls.key, password="")
    except OSError as error:
        raise CannotRun(f"{expected} ({getattr(error, 'reason', None) or error.strerror}).") from None


def as_json(configuration: dict[str, object]) -> str:
    return json.dumps(configuration, indent=2, ensure_ascii=False).replace("$", r"\u0024")  # Orthanc expands ${NAME}


def configuration(
    settings: Settings, folder: DataFolder, account: tuple[str, str], http_port: int
) -> dict[str, object]:
    """Orthanc listens on every address and has no option not to, so these settings are what turn others away."""
    server, tls = settings.server, settings.tls
    return {
        "Name": "orthanc-retina",
        "StorageDirectory": str(folder.archive),
        "IndexDirectory": str(folder.archive),
        "OverwriteInstances": True,  # or a corrected resend is acknowledged, and dropped
        "SaveJobs": False,  # their history would keep the names of deleted patients
        "HttpPort": http_port,
        "RemoteAccessAllowed": server.remote_http and not tls.http,
        "AuthenticationEnabled": bool(settings.passwords),
        "RegisteredUsers": settings.passwords | dict([account]),
        "WebDavEnabled": False,  # its uploads pass the filter as reads
        "DicomAet": server.aet,
        "DicomPort": server.dicom_port,
        **dicom_access(settings),
        **(dicom_tls(tls) if tls.dicom else {}),
        "Plugins": [str(server.plugins / file) for file in PLUGINS.values()],
        "PythonScript": str(folder.script / SCRIPT.name),
        "DicomWeb": {"Enable": True, "Root": "/dicom-web/", "Ssl": tls.http},
    }


def dicom_access(settings: Settings) -> dict[str, object]:
    """Orthanc admits an association only from the first host of an AE title, so a shared title takes two more steps.

    Always allowing worklist queries, which no plugin of ours answers, defers the check to each request, where every
    host of a title counts. That check allows any host what all entries of a title allow, so one more allows nothing.
    """
    checks_hosts = settings.server.check_sender_hosts
    titles = Counter(sender.aet.upper() for sender in settings.sender)
    shared = [title for title, count in titles.items() if count > 1 and checks_hosts]
    modalities = [modality(sender.aet, sender.host, ("Echo", "Store")) for sender in settings.sender]
    modalities += [modality(title, None, ()) for title in shared]
    return {
        "DicomCheckModalityHost": checks_hosts,
        **{f"DicomAlwaysAllow{service}": service == "FindWorklist" and bool(shared) for service in SERVICES},
        "DicomModalities": {f"sender-{number}": entry for number, entry in enumerate(modalities, 1)},
    }


def modality(aet: str, host: IPv4Address | None, allowed: tuple[str, ...]) -> dict[str, object]:
    rights = {f"Allow{service}": service in allowed for service in (*SERVICES, "StorageCommitment")}
    return {"AET": aet, "Host": str(host or "0.0.0.0"), "Port": 104, **rights}


def dicom_tls(tls: Tls) -> dict[str, object]:
    return {
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": str(tls.certificate),
        "DicomTlsPrivateKey": str(tls.key),
        "DicomTlsTrustedCertificates": str(tls.trusted or tls.certificate),  # Orthanc 1.10 needs at least one.
        "DicomTlsRemoteCertificateRequired": tls.client_certificates,
    }
