"""Releases and the institution."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "releases",
        *(sa.Column(name, sa.String, nullable=False) for name in ("id", "dataset_id", "title", "model")),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("analysis_id", sa.String),
        sa.Column("minimum_raters", sa.Integer, nullable=False),
        sa.Column("withdrawn_at", TIME),
        sa.PrimaryKeyConstraint("id", name="pk_releases"),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], "fk_releases_dataset_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["analysis_id"], ["analyses.id"], "fk_releases_analysis_id", ondelete="SET NULL"
        ),
        sa.Index("ix_releases_dataset_id", "dataset_id"),
    )
    op.create_table(
        "institution",
        *(sa.Column(name, sa.String, nullable=False) for name in ("id", "name")),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("logo", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_institution"),
    )
