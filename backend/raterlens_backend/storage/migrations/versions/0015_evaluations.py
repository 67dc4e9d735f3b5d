"""Add evaluations and their settings."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    for name in ("evaluation_settings", "term_digests"):
        op.add_column("datasets", sa.Column(name, sa.JSON))
    op.add_column("analyses", sa.Column("kind", sa.String, nullable=False, server_default="analysis"))
    op.add_column("analyses", sa.Column("oldest_import_at", sa.DateTime(timezone=True)))
    for name in ("evaluation_id", "term_id"):
        op.add_column("analyses", sa.Column(name, sa.String))
    for name in ("inputs", "prediction_check"):
        op.add_column("analyses", sa.Column(name, sa.JSON))
    with op.batch_alter_table("jobs") as jobs:
        jobs.add_column(sa.Column("evaluation_id", sa.String))
        jobs.create_foreign_key("fk_jobs_evaluation_id", "analyses", ["evaluation_id"], ["id"], ondelete="CASCADE")
        jobs.create_index("ix_jobs_evaluation_id", ["evaluation_id"])
