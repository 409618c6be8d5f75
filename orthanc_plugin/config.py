"""The settings: one TOML file, in which every key is optional."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from orthanc_plugin.errors import CannotRun
from pipelines.manifest import SHIPPED
from pipelines.types import Kind

Port = Annotated[int, Field(ge=1, le=65535, strict=True)]
Seconds = Annotated[float, Field(gt=0, le=86400, strict=True)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Server(Section):
    http_port: Port = 8042
    dicom_port: Port = 4242
    plugins: Path = Path("/usr/share/orthanc/plugins")


class Jobs(Section):
    quiet_seconds: Seconds = 15
    reconcile_seconds: Seconds = 600


class Fundus(Section):
    method: Literal["network", "knn"] = "network"


class Oct(Section):
    method: Literal["network", "trees", "patches"] = "network"


class Uwf(Section):
    method: Literal["network", "rcnn"] = "network"


class Settings(Section):
    format: Literal[1] = 1
    device: Literal["auto", "cpu", "cuda"] = "auto"
    models: Path = SHIPPED
    server: Server = Server()
    jobs: Jobs = Jobs()
    fundus: Fundus = Fundus()
    oct: Oct = Oct()
    uwf: Uwf = Uwf()

    @property
    def methods(self) -> dict[Kind, str]:
        return {Kind.FUNDUS: self.fundus.method, Kind.OCT: self.oct.method, Kind.UWF: self.uwf.method}

    def with_method(self, method: str | None) -> "Settings":
        """For each kind of image that has a method of this name."""
        sections: dict[str, type[Section]] = {"fundus": Fundus, "oct": Oct, "uwf": Uwf}
        names = {kind: get_args(section.model_fields["method"].annotation) for kind, section in sections.items()}
        chosen = {kind: sections[kind].model_validate({"method": method}) for kind in names if method in names[kind]}
        if method and not chosen:
            choices = "; ".join(f"for {kind}, {' or '.join(own)}" for kind, own in names.items())
            raise CannotRun(f"--method: nothing is called {method}. Choose, {choices}.")
        return self.model_copy(update=chosen)

    def with_ports(self, http_port: int | None, dicom_port: int | None) -> "Settings":
        ports = {"http_port": http_port or self.server.http_port, "dicom_port": dicom_port or self.server.dicom_port}
        return self.model_copy(update={"server": self.server.model_copy(update=ports)})


def load_settings(path: Path | None) -> Settings:
    """Paths in the file are relative to the file."""
    if path is None:
        return Settings()
    try:
        settings = Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise CannotRun(
            f"{path}: {'; '.join(faults).replace('Extra inputs are not permitted', 'no such key')}"
        ) from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise CannotRun(f"{path} is not TOML in UTF-8: {error}") from None
    folder = path.absolute().parent
    server = settings.server.model_copy(update={"plugins": folder / settings.server.plugins.expanduser()})
    return settings.model_copy(update={"models": folder / settings.models.expanduser(), "server": server})
