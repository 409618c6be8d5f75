"""Which images are analysed, and where their results go."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from orthanc_plugin.config.fields import AeTitle, Port, Secret, Section, Switch, Url, Words, fault, listed, matching
from pipelines.model.scan import Kind

Name = Annotated[str, matching(r"[^\x00-\x1f]{1,64}", "1 to 64 characters on one line")]
ObjectKind = Literal["SEG", "SR", "PDF"]


class Priority(StrEnum):
    HIGH = "high"
    NORMAL = "normal"
    LOW = "low"

    @property
    def rank(self) -> int:
        return list(Priority).index(self) + 1


class Conditions(Section):
    calling_aet: Words | None = None
    sop_class: Words | None = None
    modality: Words | None = None
    manufacturer: Words | None = None
    model: Words | None = None
    study_description: Words | None = None
    series_description: Words | None = None


class Rule(Conditions):
    name: Name | None = None
    pipeline: Kind | None = None
    skip: Switch = False
    priority: Priority = Priority.NORMAL

    @property
    def conditions(self) -> dict[str, tuple[str, ...]]:
        return {key: patterns for key in Conditions.model_fields if (patterns := getattr(self, key))}

    @model_validator(mode="after")
    def does_one_thing(self) -> Self:
        actions = self.model_fields_set & {"pipeline", "skip", "priority"}
        if not actions:
            raise ValueError("expected one of pipeline, skip and priority")
        if self.skip and len(actions) > 1:
            raise fault("skip", "expected no pipeline and no priority beside it")
        return self


class Destination(Section):
    send: Literal["all", "accepted"] = Field(description='"all", or "accepted" for what a reviewer accepted')
    name: Name | None = None
    objects: Annotated[tuple[ObjectKind, ...], Field(min_length=1), BeforeValidator(listed)] = ("SEG", "SR", "PDF")
    sources: Switch = False
    withdrawals: Switch = True
    # C-STORE
    aet: AeTitle | None = None
    host: Annotated[str, matching(r"[\w.-]+", "a host's name or IPv4 address, with no port")] | None = None
    port: Port | None = None
    tls: Switch = False
    # STOW-RS
    url: Url | None = None
    user: str | None = None
    password: Secret | None = None
    token: Secret | None = None

    @property
    def label(self) -> str:
        """Its deliveries are stored under this."""
        return self.name or self.aet or str(self.url)

    @model_validator(mode="after")
    def has_one_address(self) -> Self:
        foreign = {"aet", "host", "port", "tls"} if self.url else {"user", "password", "token"}
        if mixed := sorted(self.model_fields_set & foreign):
            raise fault(mixed[0], "expected aet, host, port and tls for C-STORE, or url and an account for STOW-RS")
        if not self.url and (missing := [key for key in ("aet", "host", "port") if not getattr(self, key)]):
            raise fault(missing[0], "missing; expected aet, host and port for C-STORE, or url for STOW-RS")
        if bool(self.user) != bool(self.password) or (self.user and self.token):
            raise fault("user", "expected user and password together, or token alone")
        return self
