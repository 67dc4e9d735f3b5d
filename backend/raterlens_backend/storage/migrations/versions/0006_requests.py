"""Disabled accounts, and submissions for idempotent requests."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("accounts", sa.Column("disabled_at", sa.DateTime(timezone=True)))
    op.create_table(
        "submissions",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_complete", sa.Boolean, nullable=False),
        sa.Column("location", sa.String),
        sa.PrimaryKeyConstraint("id", name="pk_submissions"),
    )
