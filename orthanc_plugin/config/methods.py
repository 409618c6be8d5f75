"""The settings that shape a result."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field

from orthanc_plugin.config.fields import File, Section, Switch, matching
from orthanc_plugin.errors import CannotRun
from pipelines.inference.manifest import SHIPPED
from pipelines.measurements.triage import THICKENED_FROM_UM
from pipelines.types import Kind


class Pipeline(Section):
    method: str
    thresholds: dict[str, Annotated[float, Field(gt=0, lt=1, strict=True)]] = Field(default_factory=dict)


class Fundus(Pipeline):
    method: Literal["network", "knn"] = "network"


class Oct(Pipeline):
    method: Literal["network", "trees", "patches"] = "network"


class Uwf(Pipeline):
    method: Literal["network", "rcnn"] = "network"


class Reports(Section):
    pdf: Switch = False
    organization: Annotated[str, matching(r"[^\\\x00-\x1f]{1,64}", "1 to 64 characters, with no backslash")] = (
        "Not stated"
    )
    thickened_from_um: Annotated[float, Field(ge=100, le=1000, strict=True)] = THICKENED_FROM_UM

    @property
    def extras(self) -> list[str]:
        return ["pdf.dcm"] if self.pdf else []


class Methods(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    models: File = SHIPPED
    fundus: Fundus = Fundus()
    oct: Oct = Oct()
    uwf: Uwf = Uwf()
    report: Reports = Reports()

    @property
    def pipelines(self) -> dict[Kind, Pipeline]:
        return {Kind.FUNDUS: self.fundus, Kind.OCT: self.oct, Kind.UWF: self.uwf}

    @property
    def methods(self) -> dict[Kind, str]:
        return {kind: pipeline.method for kind, pipeline in self.pipelines.items()}

    def with_method(self, method: str | None) -> Self:
        """For each kind of image that has a method of this name. The thresholds of another method do not apply."""
        names = {kind: get_args(type(own).model_fields["method"].annotation) for kind, own in self.pipelines.items()}
        if method and not any(method in own for own in names.values()):
            choices = "; ".join(f"for {kind}, {' or '.join(own)}" for kind, own in names.items())
            raise CannotRun(f"--method: nothing is called {method}. Choose, {choices}.")
        return self.model_copy(
            update={
                kind.value: type(own)(method=str(method))
                for kind, own in self.pipelines.items()
                if method in names[kind] and method != own.method
            }
        )
