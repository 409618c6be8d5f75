"""What a fundus photograph gives beside its lesions: a score for retinopathy."""

import math
from collections.abc import Iterator

from pydantic import BaseModel

from pipelines.model.facts import OUT_OF_ONE, Concept, Fact, Facts, Flag, Quantity, Statement, Subject
from pipelines.model.findings import Limits, Score
from pipelines.model.structures import REVIEW_FROM
from pipelines.model.triage import Level, Sign
from pipelines.photograph.findings import PhotographFindings

DIABETES = Subject("Diabetic retinopathy")
RETINOPATHY_SCORE = Concept("DRSCORE", "Moderate or worse diabetic retinopathy score")
RETINOPATHY_VERDICT = Concept("DRVERDICT", "Retinopathy score against its threshold")
OVER_THRESHOLD = Flag(DIABETES, RETINOPATHY_VERDICT, Concept("ATORABOVE", "At or above"))
UNDER_THRESHOLD = Flag(DIABETES, RETINOPATHY_VERDICT, Concept("BELOW", "Below"))
RETINOPATHY = Sign(Level.REFER, Concept("RETINOPATHY", "Moderate or worse retinopathy"))


class Retinopathy(BaseModel):
    """The score for moderate or worse diabetic retinopathy."""

    score: Score
    threshold: Score = REVIEW_FROM
    assumes: str = "diabetes"

    def describe(self) -> Iterator[Fact]:
        is_over = self.score >= self.threshold
        yield Quantity(DIABETES, RETINOPATHY_SCORE, self.score, OUT_OF_ONE)
        yield OVER_THRESHOLD if is_over else UNDER_THRESHOLD
        verdict = f"at or above {self.threshold:g}: review" if is_over else f"below {self.threshold:g}"
        shown = math.floor(self.score * 100) / 100  # Rounded up, 0.498 would read as the threshold.
        yield Statement(RETINOPATHY_SCORE, f"{shown:.2f}, {verdict}. It assumes {self.assumes}.")


class FundusFindings(PhotographFindings):
    retinopathy: Retinopathy | None = None

    def describe(self) -> Iterator[Fact]:
        yield from super().describe()
        yield from self.retinopathy.describe() if self.retinopathy else ()

    @classmethod
    def signs(cls, facts: Facts, limits: Limits) -> Iterator[Sign]:
        if OVER_THRESHOLD in facts:
            yield RETINOPATHY
        yield from super().signs(facts, limits)

    def evidence(self) -> float:
        return self.patient_score() or 0

    def patient_score(self) -> float | None:
        return self.retinopathy.score if self.retinopathy else None
