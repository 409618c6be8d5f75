"""What a recipe is given to learn from."""

from pathlib import Path
from typing import NamedTuple

from pipelines.inference.manifest import SHIPPED, ModelError
from pipelines.lab.data.eyes import Site


class Setup(NamedTuple):
    data: Path | None
    models: Path = SHIPPED  # A recipe builds on these.
    published_backbones: bool = False
    site: Site = Site()
    held_out: tuple[int, ...] = ()  # These are folds of the graded wide-field set.

    @property
    def public(self) -> Path:
        if self.data is None:
            raise ModelError("This model learns from the public data sets. Name their folder with --data.")
        return self.data
