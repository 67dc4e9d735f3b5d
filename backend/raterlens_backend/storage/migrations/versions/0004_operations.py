"""Retention dates, deletions, and what workers and jobs need."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("delete_on", sa.Date))
    op.add_column(
        "analyses", sa.Column("has_step_files", sa.Boolean, nullable=False, server_default=sa.true())
    )
    op.add_column("jobs", sa.Column("worker", sa.String))
    op.add_column("presences", sa.Column("memory_bytes", sa.BigInteger))
    op.create_table(
        "deletions",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("scrubbed", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_deletions"),
    )
