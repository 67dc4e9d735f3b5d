"""Uploads of several files, and jobs that belong to no analysis."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("datasets", sa.Column("last_batch_at", TIME))
    op.add_column("imports", sa.Column("expired_at", TIME))
    op.add_column("presences", sa.Column("queue_names", sa.JSON))
    op.create_table(
        "batches",
        *(sa.Column(name, sa.String, nullable=False) for name in ("id", "state", "revision")),
        *(sa.Column(name, TIME, nullable=False) for name in ("created_at", "expires_at")),
        sa.Column("dataset_id", sa.String),
        sa.Column("term_label", sa.String),
        sa.PrimaryKeyConstraint("id", name="pk_batches"),
        _define_foreign_key("batches", "dataset_id", "datasets"),
    )
    op.create_table(
        "batch_files",
        *(sa.Column(name, sa.String, nullable=False) for name in ("upload_id", "batch_id")),
        sa.Column("position", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("upload_id", name="pk_batch_files"),
        _define_foreign_key("batch_files", "upload_id", "uploads"),
        _define_foreign_key("batch_files", "batch_id", "batches"),
        sa.Index("ix_batch_files_batch_id", "batch_id"),
    )
    with op.batch_alter_table("jobs") as jobs:
        jobs.alter_column("analysis_id", existing_type=sa.String, nullable=True)
        jobs.add_column(sa.Column("batch_id", sa.String))
        jobs.create_foreign_key("fk_jobs_batch_id", "batches", ["batch_id"], ["id"], ondelete="CASCADE")
        jobs.create_unique_constraint("uq_jobs_batch_id", ["batch_id"])


def _define_foreign_key(table: str, column: str, parent: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{parent}.id"], name=f"fk_{table}_{column}", ondelete="CASCADE")
