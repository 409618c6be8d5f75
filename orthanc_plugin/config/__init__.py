"""The settings: one TOML file, in which every section is optional."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from orthanc_plugin.config.access import LOCAL_SENDER, Attached, Proxy, Sender, Server, Tls, User
from orthanc_plugin.config.fields import VARIABLE, Seconds, Secret, Section, fault, matching
from orthanc_plugin.config.methods import Methods
from orthanc_plugin.config.routing import Destination, Rule
from orthanc_plugin.errors import CannotRun

Database = Annotated[Secret, matching(rf"postgres(ql)?://\S+|{VARIABLE.pattern}", "postgresql://USER@HOST/NAME")]


class Jobs(Section):
    quiet_seconds: Seconds = 15
    reconcile_seconds: Seconds = 600
    timeout_seconds: Seconds = 900
    takeover_seconds: Annotated[Seconds, Field(ge=3)] = 60


class Retention(Section):
    days: Annotated[float, Field(gt=0, le=36500, strict=True)] | None = None


class Settings(Methods):
    format: Literal[1] = 1
    database: Database | None = None
    server: Server = Server()
    tls: Tls = Tls()
    sender: tuple[Sender, ...] = (LOCAL_SENDER,)
    user: tuple[User, ...] = ()
    proxy: Proxy | None = None
    orthanc: Attached | None = None
    rule: tuple[Rule, ...] = ()
    forward: tuple[Destination, ...] = ()
    jobs: Jobs = Jobs()
    retention: Retention = Retention()

    @property
    def passwords(self) -> dict[str, str]:
        return {account.name: account.password for account in (*self.user, self.proxy) if account and account.password}

    def senders_called(self, aet: str) -> list[Sender]:
        """Orthanc compares titles without regard to case."""
        return [sender for sender in self.sender if sender.aet.lower() == aet.strip().lower()]

    def stores_from(self, aet: str, host: str) -> bool:
        return any(
            str(sender.host) == host or not self.server.check_sender_hosts for sender in self.senders_called(aet)
        )

    @model_validator(mode="after")
    def is_safe(self) -> Self:
        if self.server.remote_http and not self.passwords:
            raise fault(
                "server.remote_http", "expected a [[user]] with a password, or a [proxy], before HTTP is opened"
            )
        for number, user in enumerate(self.user, 1):
            if not (user.password or self.proxy or self.orthanc):
                raise fault(f"user[{number}].password", 'missing; expected a secret, best as "${VARIABLE}"')
        for number, sender in enumerate(self.sender, 1):
            if self.server.check_sender_hosts and not sender.host:
                raise fault(f"sender[{number}].host", "missing; expected the IPv4 address that it sends from")
        for number, destination in enumerate(self.forward, 1):
            if "objects" in destination.model_fields_set and "PDF" in destination.objects and not self.report.pdf:
                raise fault(f"forward[{number}].objects", "expected report.pdf = true, since it lists PDF")
        require_distinct("user", [*(user.name for user in self.user), *([self.proxy.name] if self.proxy else [])])
        require_distinct("forward", [destination.label for destination in self.forward])
        return self

    def with_ports(self, http_port: int | None, dicom_port: int | None) -> Self:
        ports = {"http_port": http_port or self.server.http_port, "dicom_port": dicom_port or self.server.dicom_port}
        return self.model_copy(update={"server": self.server.model_copy(update=ports)})


def require_distinct(section: str, names: Sequence[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise fault(f"{section}.name", f"expected a name of its own for each, but two are called {twice[0]}")


def load_settings(path: Path | None, secrets: bool = True) -> Settings:
    """A command that uses no `secrets` needs no environment variable to be set."""
    if path is None:
        return Settings()
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Settings.model_validate(given, context={"folder": path.absolute().parent, "secrets": secrets})
    except ValidationError as error:
        raise CannotRun(f"{path}: {'. '.join(map(in_words, error.errors()))}") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise CannotRun(f"{path} is not TOML in UTF-8: {error}") from None


def in_words(error: ErrorDetails) -> str:
    """Repeated sections count from 1. The value is never shown, since it may be a secret."""
    parts = (*error["loc"], error.get("ctx", {}).get("key"))
    steps = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts if part not in (None, "[key]"))
    key = "".join(steps).lstrip(".")
    if error["type"] == "tuple_type":
        return f"{key}: expected " + (f"[[{key}]], in double brackets" if len(error["loc"]) == 1 else "text or a list")
    return f"{key}: {error['msg'].removeprefix('Value error, ').replace('Input should be', 'expected')}"
