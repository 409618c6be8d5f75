"""Format 3 tells a correction from a resend or a deletion, and keeps each image's last verdict."""

import time

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Table, Text, column, false, insert, table, text

from orthanc_plugin.ledger.reviewing.last_verdicts import findings_of, key_of

revision = "3"
down_revision = "2"

REVIEWED = text(
    "select reviews.uid as review_uid, reviews.report_uid, at, reviewer, reviews.verdict, reviews.reason, eye, "
    "study_id, result from reviews join jobs on jobs.report_uid = reviews.report_uid "
    "join outcomes on job_id = jobs.id order by reviews.number"
).columns(result=JSON)


def upgrade() -> None:
    op.add_column("instances", Column("noticed_at", Double))
    op.add_column("instances", Column("modified_from", Text, index=True))
    op.add_column("jobs", Column("is_resent", Boolean, nullable=False, server_default=false(), index=True))
    op.add_column("jobs", Column("is_deleted", Boolean, nullable=False, server_default=false()))
    op.add_column("jobs", Column("queued_at", Double, nullable=False, server_default="0"))
    op.execute("update jobs set queued_at = received_at")
    create_deletions()
    op.create_table(
        "rejected_images",
        Column("note_id", Text, primary_key=True),
        Column("uid", Text, primary_key=True, index=True),
        Column("study_id", Text, nullable=False),
        Column("title", Text, nullable=False),
    )
    op.create_table(
        "looks",
        Column("job_id", Text, ForeignKey("jobs.id"), primary_key=True),
        Column("pixel_digest", Text, index=True),
        Column("look", Text),
    )
    op.execute("insert into looks (job_id) select id from jobs where report_uid is not null")
    note_last_verdicts(create_last_verdicts())
    start_the_steady_clock()


def create_deletions() -> None:
    required = "job_id", "study_id", "study_date", "patient_id", "patient_name", "accession", "words"
    op.create_table(
        "deletions",
        Column("report_uid", Text, primary_key=True),
        Column("at", Double, nullable=False, index=True),
        Column("noticed_at", Double, nullable=False),
        *(Column(name, JSON, nullable=False) for name in ("instance_ids", "source_uids")),
        *(Column(name, Text) for name in ("look", "pipeline", "eye")),
        *(Column(name, Text, nullable=False) for name in required),
    )
    op.create_table(
        "clues",
        Column("clue", Text, primary_key=True),
        Column("report_uid", Text, ForeignKey("deletions.report_uid"), primary_key=True, index=True),
    )


def create_last_verdicts() -> Table:
    return op.create_table(
        "last_verdicts",
        Column("image", Text, primary_key=True),
        Column("at", Double, nullable=False),
        *(Column(name, Text, nullable=False) for name in ("review_uid", "report_uid", "reviewer", "verdict")),
        *(Column(name, Text) for name in ("reason", "eye", "findings")),
    )


def note_last_verdicts(last_verdicts: Table) -> None:
    by_image = {}
    for row in op.get_bind().execute(REVIEWED).mappings():
        given = {key: value for key, value in row.items() if key in last_verdicts.c}
        for source_uid in row["result"]["source_uids"]:
            image = key_of(row["study_id"], source_uid)
            by_image[image] = given | {"image": image, "findings": findings_of(row["result"])}
    op.bulk_insert(last_verdicts, list(by_image.values()))


def start_the_steady_clock() -> None:
    """It starts at the last arrival, since the host's clock may be wrong at this very start."""
    start = op.get_bind().scalar(text("select max(due_at) from jobs")) or time.time()
    cursors = table("cursors", column("name"), column("position"))
    op.execute(insert(cursors).values(name="steady clock", position=round(1000 * start)))
    op.execute(
        "update instances set noticed_at = coalesce("
        "(select max(due_at) from jobs join sources on job_id = jobs.id where instance_id = instances.id), 0) "
        "where role != 'EARLIER'"
    )
