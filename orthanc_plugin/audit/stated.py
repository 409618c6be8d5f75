"""What a stored report states, in the terms of its pipeline."""

from dicom_io import codes
from dicom_io.stored.read_back import Report
from pipelines.fundus.findings import OVER_THRESHOLD, RETINOPATHY_SCORE, UNDER_THRESHOLD
from pipelines.model.facts import Facts
from pipelines.model.findings import MACULA_UNREAD, Findings, Limits
from pipelines.model.triage import Triage, decide
from pipelines.registry import pipeline_of
from pipelines.uwf.findings import NOT_EXCLUDED, POSSIBLE

# Release 0.1.0 gave these flags only in words. Its reports never change, so neither does this table.
FORMER_WORDS = (
    (codes.SUMMARY, "Possible proliferative", POSSIBLE),
    (codes.SUMMARY, "Proliferative retinopathy not excluded", NOT_EXCLUDED),
    (codes.as_code(RETINOPATHY_SCORE), "at or above", OVER_THRESHOLD),
    (codes.as_code(RETINOPATHY_SCORE), "below", UNDER_THRESHOLD),
    (codes.WARNING, "hidden macula", MACULA_UNREAD),
    (codes.NOT_ASSESSED, "a scan of the optic disc", MACULA_UNREAD),
)


def findings_type(report: Report) -> type[Findings]:
    return Findings if report.is_ungradable else pipeline_of(report.kind, report.parameters["method"]).findings


def facts_of(report: Report) -> Facts:
    former = FORMER_WORDS if report.text(codes.VERSION) == "0.1.0" else ()
    return Facts([*report.facts, *(flag for name, words, flag in former if words in " ".join(report.texts(name)))])


def limits_of(report: Report, otherwise: Limits) -> Limits:
    """The limits that are given count only where the report records none."""
    limits = findings_type(report).default_limits
    return {name: float(report.parameters.get(name, otherwise.get(name, limit))) for name, limit in limits.items()}


def triage_due(report: Report, limits: Limits) -> Triage:
    return decide(findings_type(report).signs(facts_of(report), limits_of(report, limits)))
