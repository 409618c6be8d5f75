"""The settings that shape a result."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from orthanc_plugin.config.fields import File, Section, Switch, fault, matching
from orthanc_plugin.errors import CannotRun
from pipelines.inference.manifest import SHIPPED
from pipelines.model.findings import Limits
from pipelines.model.pipeline import DEFAULT
from pipelines.model.scan import Kind
from pipelines.oct.findings import THICKENED_FROM, THICKENED_FROM_UM
from pipelines.registry import METHODS


class Pipeline(Section):
    method: str = DEFAULT
    thresholds: dict[str, Annotated[float, Field(gt=0, lt=1, strict=True)]] = Field(default_factory=dict)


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
    device: Literal["auto", "cpu", "cuda", "webgpu"] = "auto"
    models: File = SHIPPED
    fundus: Pipeline = Pipeline()
    oct: Pipeline = Pipeline()
    uwf: Pipeline = Pipeline()
    report: Reports = Reports()

    @model_validator(mode="after")
    def with_known_methods(self) -> Self:
        for kind, method in self.methods.items():
            if method not in METHODS[kind]:
                raise fault(f"{kind}.method", f"expected {' or '.join(map(repr, METHODS[kind]))}")
        return self

    @property
    def pipelines(self) -> dict[Kind, Pipeline]:
        return {kind: getattr(self, kind) for kind in Kind}

    @property
    def limits(self) -> Limits:
        return {THICKENED_FROM: self.report.thickened_from_um}

    @property
    def methods(self) -> dict[Kind, str]:
        return {kind: pipeline.method for kind, pipeline in self.pipelines.items()}

    def with_method(self, method: str | None) -> Self:
        """Chooses the method for each kind of image that has it. The thresholds of another method do not apply."""
        if method and not any(method in names for names in METHODS.values()):
            choices = "; ".join(f"for {kind}, {' or '.join(names)}" for kind, names in METHODS.items())
            raise CannotRun(f"--method: nothing is called {method}. Choose, {choices}.")
        changed = (kind for kind, chosen in self.methods.items() if method in METHODS[kind] and method != chosen)
        return self.model_copy(update={kind.value: Pipeline(method=str(method)) for kind in changed})
