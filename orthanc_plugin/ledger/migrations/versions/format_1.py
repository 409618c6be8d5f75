"""Format 1."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, String, Text

revision = "1"
down_revision = None

SERIAL = BigInteger().with_variant(Integer, "sqlite")
APPEND_ONLY = {
    "sqlite": [
        f"CREATE TRIGGER no_{change} BEFORE {change} ON events BEGIN SELECT RAISE(ABORT, 'append-only'); END"
        for change in ("update", "delete")
    ],
    "postgresql": [
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'append-only'; END $$",
        "CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events EXECUTE FUNCTION refuse()",
    ],
}


def upgrade() -> None:
    op.create_table(
        "actors",
        Column("id", Text, primary_key=True),
        Column("name", Text, nullable=False, unique=True),
        Column("salt", Text, nullable=False),
    )
    op.create_table(
        "cursors",
        Column("name", Text, primary_key=True),
        Column("position", BigInteger, nullable=False),
    )
    op.create_table(
        "deliveries",
        Column("number", SERIAL, primary_key=True),
        Column("report_uid", Text, nullable=False, index=True),
        Column("destination", Text, nullable=False),
        Column("purpose", String(16), nullable=False),
        Column("progress", String(16), nullable=False),
        Column("items", JSON, nullable=False),
        Column("stub", LargeBinary),
        Column("left", Boolean, nullable=False),
        Column("needs_acceptance", Boolean, nullable=False),
        Column("is_enough", Boolean, nullable=False),
        Column("tries", Integer, nullable=False),
        Column("due_at", Double, nullable=False),
        Column("reason", Text),
        Index("ix_deliveries_queue", "destination", "progress", "due_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "events",
        Column("number", SERIAL, primary_key=True, autoincrement=False),
        Column("at", Text, nullable=False),
        Column("action", Text, nullable=False, index=True),
        Column("job_id", Text, index=True),
        Column("actor", Text),
        Column("details", JSON, nullable=False),
        Column("hash", Text, nullable=False),
    )
    op.create_table(
        "instances",
        Column("id", Text, primary_key=True),
        Column("role", String(16), nullable=False, index=True),
        Column("file_uuid", Text),
        Column("digest", Text),
        Column("uid", Text, index=True),
        Column("study_id", Text, index=True),
        Column("asked", Boolean, nullable=False, index=True),
        Column("backfill", Boolean, nullable=False),
        Column("forward", Boolean, nullable=False),
    )
    op.create_table(
        "jobs",
        Column("number", SERIAL, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("state", String(16), nullable=False),
        Column("batch", Text, nullable=False, index=True),
        Column("size", Integer, nullable=False),
        Column("rule", Text),
        Column("vouched", String(16)),
        Column("priority", Integer, nullable=False),
        Column("forward", Boolean, nullable=False),
        Column("twin", Boolean, nullable=False, index=True),
        Column("received_at", Double, nullable=False),
        Column("due_at", Double, nullable=False),
        Column("started_at", Double),
        Column("finished_at", Double, index=True),
        Column("worker", Text),
        Column("tries", Integer, nullable=False),
        Column("status", Text),
        Column("reason", Text),
        Column("pipeline", Text),
        Column("report_uid", Text, index=True),
        Column("model", Text),
        Column("eye", Text),
        Column("urgency", Integer),
        Column("severity", Double),
        Column("positive", Boolean),
        Column("score", Double),
        Column("verdict", Text),
        Column("verdict_reason", Text),
        Column("study_id", Text, nullable=False, index=True),
        Column("study_uid", Text, nullable=False),
        Column("series_uid", Text, nullable=False),
        Column("study_date", Text, nullable=False, index=True),
        Column("month", Text, nullable=False),
        Column("patient", Text, index=True),
        Column("birth_date", Text, nullable=False),
        Column("patient_id", Text, nullable=False),
        Column("patient_name", Text, nullable=False),
        Column("accession", Text, nullable=False),
        Column("words", Text, nullable=False),
        Column("description", Text, nullable=False),
        Column("device", Text, nullable=False),
        Column("calling_aet", Text, nullable=False),
        Index("ix_jobs_by_date", "state", "study_date", "number"),
        Index("ix_jobs_by_urgency", "state", "urgency", "study_date", "number"),
        Index("ix_jobs_queue", "state", "priority", "due_at"),
        Index("ix_jobs_rates", "state", "device", "model", "month", "status", "positive", "verdict"),
        Index("ix_jobs_tally", "state", "status", "pipeline", "size"),
    )
    op.create_table(
        "retractions",
        Column("instance_id", Text, primary_key=True),
        Column("report_uid", Text, primary_key=True),
    )
    op.create_table(
        "reviews",
        Column("number", SERIAL, primary_key=True),
        Column("uid", Text, nullable=False),
        Column("report_uid", Text, nullable=False, index=True),
        Column("at", Double, nullable=False),
        Column("reviewer", Text, nullable=False),
        Column("verdict", Text, nullable=False),
        Column("reason", Text),
        Column("comment", Text, nullable=False),
        Column("content", LargeBinary, nullable=False),
        Column("is_stored", Boolean, nullable=False, index=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "uploads",
        Column("uid", Text, primary_key=True),
        Column("job_id", Text, primary_key=True, index=True),
        Column("wanted", Boolean, nullable=False),
    )
    op.create_table(
        "workers",
        Column("id", Text, primary_key=True),
        Column("host", Text, nullable=False),
        Column("provider", Text, nullable=False),
        Column("version", Text, nullable=False),
        Column("settings", Text, nullable=False),
        Column("trouble", Text),
        Column("joined_at", Double, nullable=False),
        Column("alive_until", Double, nullable=False),
    )
    op.create_table(
        "outcomes",
        Column("job_id", Text, ForeignKey("jobs.id"), primary_key=True),
        Column("result", JSON, nullable=False),
    )
    op.create_table(
        "pictures",
        Column("job_id", Text, ForeignKey("jobs.id"), primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "sources",
        Column("job_id", Text, ForeignKey("jobs.id"), primary_key=True),
        Column("instance_id", Text, primary_key=True, index=True),
    )
    for statement in APPEND_ONLY[op.get_bind().dialect.name]:
        op.execute(statement)
