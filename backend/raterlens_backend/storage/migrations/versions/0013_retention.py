"""Retention periods."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "retention",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(f"{kind}_months", sa.Integer) for kind in ("comment", "sheet", "release")),
        sa.PrimaryKeyConstraint("id", name="pk_retention"),
    )
