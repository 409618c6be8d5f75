"""A whole pipeline in one file, as another package would add it. It finds pure white specks in a photograph."""

import numpy as np

from pipelines.model.facts import PIXELS, Charted, Concept, Quantity, Statement
from pipelines.model.findings import Findings, Outlines, subject_of
from pipelines.model.pipeline import Method, Pipeline
from pipelines.model.scan import Kind
from pipelines.model.structures import RETINA, Lesions, Structure
from pipelines.model.triage import Level, Sign

SPECK = Structure("white_speck", ("SPECK", "99TOY"), (255, 0, 255))
SPREAD = Concept("SPREAD", "Spread of the specks", "99TOY")
SCATTERED = Sign(Level.URGENT, Concept("SCATTERED", "Scattered specks", "99TOY"))


class SpeckFindings(Findings):
    classes = (SPECK,)

    spread_px: int = 0

    @classmethod
    def measure(cls, outlines, **fields):
        columns = np.nonzero(outlines.lesions[SPECK].mask)[2]
        return super().measure(outlines, spread_px=int(np.ptp(columns)) if columns.size else 0, **fields)

    def describe(self):
        yield from super().describe()
        charted = Charted("Spread, pixels", "spread")
        yield Quantity(subject_of(SPECK), SPREAD, self.spread_px, PIXELS, follows_from_masks=True, charted=charted)
        yield Statement(SPREAD, f"{self.spread_px} pixels")

    @classmethod
    def signs(cls, facts, limits):
        if facts.value(subject_of(SPECK), SPREAD, PIXELS) > 20:
            yield SCATTERED


def analyze(scan, models):
    specks = Lesions((scan.pixels == 255).all(axis=-1), 1)
    outlines = Outlines({SPECK: specks}, {RETINA: np.ones(scan.shape, bool)}, scan.geometry, scan.eye)
    return SpeckFindings.measure(outlines, not_assessed=["all else"])


TOY = Pipeline(Kind.FUNDUS, SpeckFindings, {"specks": Method((), analyze)})
