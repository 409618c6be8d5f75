"""C-STORE and STOW-RS to a destination."""

import ssl
import uuid
from typing import Any, Protocol
from urllib.parse import quote

import httpx
from pydicom import Dataset, uid
from pynetdicom import AE
from pynetdicom.association import Association
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from dicom_io.files import parse
from dicom_io.header import text
from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Tls
from orthanc_plugin.config.routing import Destination
from orthanc_plugin.jobs.forwarding.stow_answer import instances_in, stow_answer_in

CONNECT_S, ANSWER_S = 10, 120
VERIFICATION = "1.2.840.10008.1.1"
UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
OUT_OF_RESOURCES = range(0xA700, 0xA800)
PROCESSING_FAILURE, DUPLICATE = 0x0110, 0x0111
# Azure's DICOM service has these Failure Reasons of its own. As C-STORE statuses, both would be mere warnings.
ALREADY_STORED, BEING_STORED = 45070, 45071


class Unreachable(Exception):
    """The destination takes nothing at present, and nothing was sent."""


class Delayed(Exception):
    """It did not take this object, but may do so later."""


class Refused(Exception):
    """It will not take this object."""


class Transport(Protocol):
    def echo(self) -> None: ...
    def send(self, file: bytes) -> None: ...
    def close(self) -> None: ...


def transport_to(destination: Destination, settings: Settings) -> Transport:
    return Stow(destination, settings.tls) if destination.url else Store(destination, settings)


def client_context(tls: Tls, certificate: bool = True) -> ssl.SSLContext:
    """Trusts the system's authorities and the site's own."""
    context = ssl.create_default_context()
    if tls.trusted:
        context.load_verify_locations(tls.trusted)
    if certificate and tls.certificate:
        context.load_cert_chain(tls.certificate, tls.key)
    return context


def require_success(status: int) -> None:
    if status != DUPLICATE and code_to_category(status) not in ("Success", "Warning"):
        raise failure_with(status)


def failure_with(status: int) -> Delayed | Refused:
    category, meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", ""))
    passing = status in OUT_OF_RESOURCES or status in (PROCESSING_FAILURE, BEING_STORED)
    words = f"It answered with status {status:04X} ({meaning if category == 'Failure' else 'not stored'})."
    return Delayed(words) if passing else Refused(words)


class Store:
    """Sends by C-STORE. Objects of one kind share an association."""

    def __init__(self, destination: Destination, settings: Settings) -> None:
        self.destination, self.calling_aet = destination, settings.server.aet
        self.context = client_context(settings.tls) if destination.tls else None
        self.association: Association | None = None
        self.proposed = "", ""

    def associate(self, sop_class: str, syntax: str) -> Association:
        if self.association and self.association.is_established and self.proposed == (sop_class, syntax):
            return self.association
        self.close()
        peer, sender = self.destination, AE(self.calling_aet)
        sender.connection_timeout, sender.acse_timeout = CONNECT_S, CONNECT_S
        sender.dimse_timeout = sender.network_timeout = ANSWER_S
        for proposal in dict.fromkeys((syntax, *UNCOMPRESSED)):
            sender.add_requested_context(sop_class, proposal)
        assert peer.host and peer.port and peer.aet
        tls = (self.context, peer.host) if self.context else None
        try:
            association = sender.associate(peer.host, peer.port, ae_title=peer.aet, tls_args=tls)
        except OSError as error:
            raise Unreachable(f"{peer.host} cannot be reached ({error.strerror}).") from None
        if association.is_rejected:
            raise Unreachable(f"It rejects the association. It must know us as {self.calling_aet}, and be {peer.aet}.")
        if not association.is_established:
            if association.rejected_contexts:
                raise Refused(f"It does not accept {uid.UID(sop_class).name}.")
            raise Unreachable(f"No DICOM{' TLS' * peer.tls} association could be made with {peer.host}:{peer.port}.")
        self.association, self.proposed = association, (sop_class, syntax)
        return association

    def echo(self) -> None:
        require_success(status_in(self.associate(VERIFICATION, uid.ImplicitVRLittleEndian).send_c_echo()))

    def send(self, file: bytes) -> None:
        dataset = parse(file)
        syntax = dataset.file_meta.TransferSyntaxUID
        association = self.associate(text(dataset, "SOPClassUID"), syntax)
        accepted = [context.transfer_syntax[0] for context in association.accepted_contexts]
        try:
            if syntax.is_compressed and syntax not in accepted:
                dataset.decompress(generate_instance_uid=False)
            answer = association.send_c_store(dataset)
        except ValueError:
            raise Refused(f"It does not accept {syntax.name}.") from None
        require_success(status_in(answer))

    def close(self) -> None:
        if self.association:
            self.association.release()
        self.association = None


def status_in(answer: Dataset) -> int:
    if "Status" not in answer:
        raise Delayed("It broke off the association, or did not answer.")
    return int(answer.Status)


class Stow:
    def __init__(self, destination: Destination, tls: Tls) -> None:
        self.url = f"{str(destination.url).removesuffix('/studies')}/studies"
        self.options: dict[str, Any] = {
            "auth": (destination.user, destination.password) if destination.user else None,
            "verify": client_context(tls),
            "timeout": httpx.Timeout(ANSWER_S, connect=CONNECT_S),
            "trust_env": False,
        }
        self.headers = {"Accept": "application/dicom+json"}
        if destination.token:
            self.headers["Authorization"] = f"Bearer {destination.token}"

    def request(self, method: str, headers: dict[str, str], path: str = "", **options: Any) -> httpx.Response:
        try:
            answer = httpx.request(method, self.url + path, headers=self.headers | headers, **self.options, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(f"{self.url} cannot be reached ({error}).") from None
        except httpx.TransportError as error:
            raise Delayed(f"The request broke off ({str(error) or type(error).__name__}).") from None
        if answer.status_code in (401, 403):
            raise Unreachable(f"It refuses our account (HTTP {answer.status_code}).")
        if answer.is_redirect or answer.status_code in (404, 429, 502, 503):
            raise Unreachable(f"{self.url} answers with HTTP {answer.status_code}.")
        return answer

    def echo(self) -> None:
        """DICOMweb has no echo, so this searches for a study that cannot exist."""
        self.request("GET", {}, params={"StudyInstanceUID": uid.generate_uid(None)})

    def send(self, file: bytes) -> None:
        boundary = uuid.uuid4().hex
        head = f"--{boundary}\r\nContent-Type: application/dicom\r\nContent-Length: {len(file)}\r\n\r\n"
        kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
        body = head.encode() + file + f"\r\n--{boundary}--\r\n".encode()
        answer = self.request("POST", {"Content-Type": kind}, content=body)
        self.require_stored(parse(file, header_only=True), answer)

    def require_stored(self, header: Dataset, answer: httpx.Response) -> None:
        """Only an answer that names the instance confirms it. A request holds one, so any failure is that one's."""
        instance_uid, (stored, failures) = text(header, "SOPInstanceUID"), stow_answer_in(answer.content)
        for failed_uid, reason in failures:
            if reason is None:
                raise Refused(f"It answered with HTTP {answer.status_code}, and a failure without a reason.")
            if reason not in (DUPLICATE, ALREADY_STORED) or failed_uid not in (instance_uid, None):
                raise failure_with(reason)
        if failures or (answer.is_success and (instance_uid in stored or self.holds(header))):
            return
        if answer.status_code in (400, 409, 413, 415):
            raise Refused(f"It answered with HTTP {answer.status_code}.")
        raise Delayed(f"It answered with HTTP {answer.status_code}, and did not confirm that it stored the object.")

    def holds(self, header: Dataset) -> bool:
        """Searches for the instance, since some servers answer with a bare status, as a sign-on page may too."""
        study, series, instance = (text(header, f"{level}InstanceUID") for level in ("Study", "Series", "SOP"))
        path = f"/{quote(study, safe='')}/series/{quote(series, safe='')}/instances"
        try:
            found = self.request("GET", {}, path, params={"SOPInstanceUID": instance})
        except Unreachable:  # Passing this on would claim that nothing was sent.
            return False
        return found.is_success and instance in instances_in(found.content)

    def close(self) -> None:
        pass
