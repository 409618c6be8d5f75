"""Format 1: jobs, their instances, outcomes and uploads, and the cursor."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, String

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "jobs",
        Column("id", String(32), primary_key=True),
        Column("state", String(16), nullable=False, index=True),
        Column("created_at", Double, nullable=False),
        Column("finished_at", Double),
    )
    op.create_table(
        "instances",
        Column("id", String(44), primary_key=True),
        Column("file_uuid", String(36), nullable=False),
        Column("series_id", String(44), nullable=False, index=True),
        Column("role", String(16), nullable=False),
        Column("noticed_at", Double, nullable=False),
        Column("job_id", String(32), ForeignKey("jobs.id"), index=True),
    )
    op.create_table(
        "outcomes",
        Column("job_id", String(32), ForeignKey("jobs.id"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("status", String(16), nullable=False),
        Column("result", JSON, nullable=False),
    )
    op.create_table(
        "uploads",
        Column("job_id", String(32), ForeignKey("jobs.id"), primary_key=True),
        Column("sop_instance_uid", String(64), primary_key=True, index=True),
    )
    op.create_table(
        "cursors",
        Column("name", String(32), primary_key=True),
        Column("position", Integer, nullable=False),
    )
