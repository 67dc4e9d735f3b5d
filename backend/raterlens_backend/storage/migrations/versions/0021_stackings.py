"""Add hierarchical stackings, and restart unfinished runs because their steps and step files have changed."""

import sqlalchemy as sa
from alembic import op

from raterlens_backend.storage.planner_statistics import disable_text_statistics

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.create_table(
        "stackings",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("analysis_id", sa.String, nullable=False),
        sa.Column("covariates", sa.String, nullable=False),
        sa.Column("result", sa.JSON),
        sa.PrimaryKeyConstraint("id", name="pk_stackings"),
        sa.ForeignKeyConstraint(["analysis_id"], ["analyses.id"], name="fk_stackings_analysis_id", ondelete="CASCADE"),
        sa.UniqueConstraint("analysis_id", "covariates", name="uq_stackings_analysis_id_covariates"),
    )
    with op.batch_alter_table("jobs") as jobs:
        jobs.add_column(sa.Column("stacking_id", sa.String))
        jobs.create_foreign_key("fk_jobs_stacking_id", "stackings", ["stacking_id"], ["id"], ondelete="CASCADE")
        jobs.create_index("ix_jobs_stacking_id", ["stacking_id"])
    disable_text_statistics()
    _restart_unfinished_runs()


def _restart_unfinished_runs() -> None:
    # A run's oldest job needs no other step's files, and its end schedules the steps that have no job.
    is_unfinished = "state IN ('queued', 'running')"
    job_filter = f"analysis_id IN (SELECT id FROM analyses WHERE {is_unfinished})"
    first_created_at = "SELECT min(sibling.created_at) FROM jobs sibling WHERE sibling.analysis_id = jobs.analysis_id"
    op.execute(f"DELETE FROM jobs WHERE {job_filter} AND created_at > ({first_created_at})")
    op.execute(f"UPDATE jobs SET state = 'queued', outcome = NULL, fraction = 0, losses = 0 WHERE {job_filter}")
    op.execute(f"UPDATE analyses SET state = 'queued', started_at = NULL WHERE {is_unfinished}")
