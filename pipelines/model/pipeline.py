"""The one value that a pipeline exports."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from pipelines.inference.models import Models
from pipelines.model.findings import Findings
from pipelines.model.scan import Kind, Scan

DEFAULT = "network"


class Method(NamedTuple):
    models: tuple[str, ...]
    analyze: Callable[[Scan, Models], Findings]
    review: tuple[str, str] | None = None  # This names the threshold of a whole eye's score, and its model.
    in_8_bits: tuple[str, ...] = ()  # These of its models run in 8 bits.
    fixed: tuple[str, ...] = ()  # A site may not set these thresholds.

    def adjustable(self, models: Models) -> dict[str, str]:
        """The thresholds that a site may set, each with the model that holds it."""
        held = {key: name for name in self.models for key in models.thresholds(name) if key not in self.fixed}
        return held | dict([self.review] if self.review else [])


class Pipeline(NamedTuple):
    kind: Kind  # It reads images of this kind.
    findings: type[Findings]
    methods: Mapping[str, Method]  # The configuration chooses one by its name.
    overlay_px: int = 1280
    # This tells by the pixels whether an image that came as another kind is really of this one.
    claims: Callable[[Scan, Models], bool] = lambda scan, models: False
