"""The kinds of value in the settings, and what all their sections share."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

VARIABLE = re.compile(r"\$\{(\w+)\}")


def fault(key: str, message: str) -> PydanticCustomError:
    """Makes an error that names a key. A check of a whole section would otherwise name only the section."""
    return PydanticCustomError("key", "{message}", {"key": key, "message": message})


def matching(pattern: str, expected: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"expected {expected}")
        return value

    return AfterValidator(check)


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path.expanduser())


def from_environment(value: object, info: ValidationInfo) -> object:
    if not (isinstance(value, str) and (info.context or {}).get("secrets")):
        return value
    if unset := [name for name in VARIABLE.findall(value) if not os.environ.get(name)]:
        raise ValueError(f"expected the environment variable {unset[0]} to be set")
    return VARIABLE.sub(lambda found: os.environ[found[1]], value)


def listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Port = Annotated[int, Field(ge=1, le=65535, strict=True, description="a port number")]
Seconds = Annotated[float, Field(gt=0, le=86400, strict=True)]
Switch = Annotated[bool, Field(strict=True)]
File = Annotated[Path, AfterValidator(beside_the_file), Field(description="a path")]
Secret = Annotated[
    str,
    Field(min_length=1, description='a secret, best as "${VARIABLE}"'),
    BeforeValidator(from_environment),
]
Words = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=1), BeforeValidator(listed)]
AeTitle = Annotated[
    str,
    AfterValidator(str.strip),
    matching(r"[ -\[\]-~]{1,16}", "1 to 16 ASCII characters, with no backslash"),
    Field(description="an AE title"),
]
Url = Annotated[
    str,
    matching(
        r"https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/[^\s?#]*)?",
        "http://HOST:PORT/PATH, or https, with no password",
    ),
    AfterValidator(lambda url: url.rstrip("/")),
    Field(description="a URL"),
]
UserName = Annotated[
    str,
    matching(r"[^:\s\x00-\x1f][^:\x00-\x1f]{0,63}", "1 to 64 characters, with no colon"),
    Field(description="a name"),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def has_its_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict | cls):
            raise ValueError("expected a table of keys")
        if isinstance(given, dict):
            if unknown := [key for key in given if key not in cls.model_fields]:
                raise fault(unknown[0], f"no such key; expected one of {', '.join(cls.model_fields)}")
            for key, field in cls.model_fields.items():
                if field.is_required() and key not in given:
                    raise fault(key, f"missing; expected {field.description}")
        return given
