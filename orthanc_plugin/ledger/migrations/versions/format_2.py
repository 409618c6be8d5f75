"""Format 2 gives each outcome its triage, and orders the worklist by it."""

import math

from alembic import op
from sqlalchemy import JSON, bindparam, column, select, table, update

from orthanc_plugin.report.ranking import rank_of
from orthanc_plugin.report.results import Result
from pipelines.model.triage import decide
from pipelines.oct.findings import THICKENED_FROM

revision = "2"
down_revision = "1"

JOBS = table("jobs", *map(column, ("number", "id", "urgency", "severity", "positive")))
OUTCOMES = table("outcomes", column("job_id"), column("result", JSON))
AT_THE_MACULA = 2  # For a volume, this urgency of format 1 records that it was thickened by the site's threshold.
AT_ONCE = 2000


def upgrade() -> None:
    op.drop_index("ix_jobs_by_urgency", "jobs")
    connection, last = op.get_bind(), 0
    listed = select(JOBS.c.number, JOBS.c.id, JOBS.c.urgency, OUTCOMES.c.result).where(
        OUTCOMES.c.job_id == JOBS.c.id, JOBS.c.urgency.is_not(None)
    )
    while rows := connection.execute(listed.where(JOBS.c.number > last).order_by(JOBS.c.number).limit(AT_ONCE)).all():
        ranks, outcomes = [], []
        for _, job_id, urgency, stored in rows:
            result = Result.model_validate(stored)
            result.triage = decide(result.signs({THICKENED_FROM: 0 if urgency == AT_THE_MACULA else math.inf}))
            rank = rank_of(result)
            assert rank
            ranks.append({"job": job_id, **rank._asdict()})
            outcomes.append({"job": job_id, "result": stored | result.model_dump(mode="json", include={"triage"})})
        connection.execute(update(JOBS).where(JOBS.c.id == bindparam("job")), ranks)
        connection.execute(update(OUTCOMES).where(OUTCOMES.c.job_id == bindparam("job")), outcomes)
        last = rows[-1].number
    op.create_index("ix_jobs_by_severity", "jobs", ["state", "severity", "study_date", "number"])
