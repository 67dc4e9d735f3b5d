"""The record of released figures that readers have opened."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("releases", sa.Column("closed_targets", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("releases", sa.Column("awaits_record", sa.Boolean, nullable=False, server_default=sa.true()))
    op.add_column("releases", sa.Column("file_id", sa.String))
    op.create_table(
        "shared_reports",
        sa.Column("release_id", sa.String, nullable=False),
        sa.Column("label", sa.String, nullable=False),
        sa.Column("person_id", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("release_id", "label", "person_id", name="pk_shared_reports"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_shared_reports_person_id"),
        sa.Index("ix_shared_reports_person_id", "person_id"),
    )
    op.create_table(
        "opened_reports",
        sa.Column("release_id", sa.String, nullable=False),
        sa.Column("target", sa.String, nullable=False),
        sa.Column("dataset_id", sa.String, nullable=False),
        sa.Column("person_id", sa.String, nullable=False),
        sa.Column("disclosure", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("release_id", "target", name="pk_opened_reports"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_opened_reports_person_id"),
    )
    op.create_index("ix_opened_reports_person_id", "opened_reports", ["person_id"])
