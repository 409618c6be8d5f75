"""The pipelines: ours, and any that another installed package names as an entry point."""

from importlib.metadata import entry_points

from pipelines.fundus.pipeline import FUNDUS
from pipelines.model.pipeline import DEFAULT, Pipeline
from pipelines.model.scan import Kind
from pipelines.oct.pipeline import OCT
from pipelines.uwf.pipeline import UWF

PIPELINES: list[Pipeline] = [
    FUNDUS,
    OCT,
    UWF,
    *(added.load() for added in entry_points(group="orthanc_retina.pipelines")),
]
BY_METHOD = {(pipeline.kind, name): pipeline for pipeline in PIPELINES for name in pipeline.methods}
METHODS = {
    kind: {name: pipeline.methods[name] for (reads, name), pipeline in BY_METHOD.items() if reads is kind}
    for kind in Kind
}


def pipeline_of(kind: Kind, method: str | None) -> Pipeline:
    """A stored result whose method is no longer installed is read by the default pipeline of its kind."""
    return BY_METHOD.get((kind, method or DEFAULT)) or BY_METHOD[kind, DEFAULT]
