"""Restart unfinished analyses from their pilots, because the formats of steps and step files have changed."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    # Pilots are an analysis's first jobs, so they exist for every model. A repeated step replaces its old files.
    is_unfinished = "state IN ('queued', 'running')"
    job_filter = f"analysis_id IN (SELECT id FROM analyses WHERE {is_unfinished})"
    op.execute(f"DELETE FROM jobs WHERE {job_filter} AND key NOT LIKE '%.pilot.%'")
    op.execute(f"UPDATE jobs SET state = 'queued', outcome = NULL, fraction = 0, losses = 0 WHERE {job_filter}")
    op.execute(f"UPDATE analyses SET state = 'queued', started_at = NULL WHERE {is_unfinished}")
