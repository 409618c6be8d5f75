"""Who may reach the server, and how."""

from enum import StrEnum
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from orthanc_plugin.config.fields import (
    AeTitle,
    File,
    Port,
    Secret,
    Section,
    Switch,
    Url,
    UserName,
    Words,
    fault,
    matching,
)

Header = Annotated[str, matching(r"[A-Za-z0-9-]+", "the name of an HTTP header")]


class Role(StrEnum):
    """Each role may do all that the one before may."""

    VIEWER = "viewer"
    REVIEWER = "reviewer"
    ADMINISTRATOR = "administrator"


class Server(Section):
    aet: AeTitle = "RETINA"
    http_port: Port = 8042
    dicom_port: Port = 4242
    remote_http: Switch = False
    check_sender_hosts: Switch = True
    plugins: File = Path("/usr/share/orthanc/plugins")


class Sender(Section):
    aet: AeTitle
    host: IPv4Address | None = None  # Orthanc compares it as text, so a name would never match.


LOCAL_SENDER = Sender(aet="STORESCU", host=IPv4Address("127.0.0.1"))


class User(Section):
    name: UserName
    role: Role = Field(description='"viewer", "reviewer" or "administrator"')
    full_name: UserName | None = None  # They verify reports in this name.
    password: Secret | None = None  # There is none where a proxy, or the hospital's Orthanc, signs them in.


class Proxy(Section):
    """A proxy signs in to Orthanc with an account of its own, and names the real user in a header."""

    name: UserName
    password: Secret
    user_header: Header = "X-Forwarded-User"
    groups_header: Header = "X-Forwarded-Groups"
    groups: dict[Role, Words] = Field(default_factory=dict)


class Tls(Section):
    certificate: File | None = None
    key: File | None = None
    trusted: File | None = None
    http: Switch = False
    dicom: Switch = False
    client_certificates: Switch = True

    @model_validator(mode="after")
    def is_whole(self) -> Self:
        for key in ("certificate", "key"):
            if not getattr(self, key) and (self.http or self.dicom or self.certificate or self.key):
                raise fault(key, "missing; expected the path of a PEM file")
        if self.dicom and self.client_certificates and not self.trusted:
            raise fault("trusted", "missing; expected the senders' authorities as PEM, or client_certificates = false")
        return self


class AutoRouting(StrEnum):
    """What `install` does about scripts of the hospital's that may pass our results on."""

    EXCLUDE = "exclude"  # It hides our results from them, and stops where that may not be enough.
    CHECKED = "checked"  # It hides them, and the operator has seen to the rest.
    ALLOW = "allow"


class Attached(Section):
    """The Orthanc that `worker` attaches to."""

    url: Url
    user: UserName | None = None
    password: Secret | None = None
    token: Secret | None = None  # This is for the authorization plugin.
    token_header: Header = "api-key"
    groups: dict[Role, Words] = Field(default_factory=dict)  # That plugin's user profiles name these.
    page_host: Annotated[str, matching(r"[\w.-]+", "a host's name or IPv4 address")] = "127.0.0.1"
    page_port: Port = 8043
    auto_routing: AutoRouting = AutoRouting.EXCLUDE

    @property
    def has_local_pages(self) -> bool:
        return self.page_host in ("127.0.0.1", "localhost")

    @model_validator(mode="after")
    def has_an_account_or_none(self) -> Self:
        if bool(self.user) != bool(self.password):
            raise fault("password" if self.user else "user", "missing; expected both user and password, or neither")
        return self
