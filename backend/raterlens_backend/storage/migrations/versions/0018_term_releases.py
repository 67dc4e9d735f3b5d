"""Add releases of terms: their stages, corrections and comments, and the jobs that render their PDFs."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _create_release_table(
        "term_releases",
        [],
        sa.Column("term_id", sa.String),
        sa.Column("sends_notices", sa.Boolean, nullable=False),
        sa.Column("is_superseded", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["term_id"], ["terms.id"], name="fk_term_releases_term_id"),
        sa.Index("ix_term_releases_term_id", "term_id"),
    )
    _create_release_table(
        "release_stages", ["audience"], sa.Column("opens_at", TIME, nullable=False), sa.Column("notified_at", TIME)
    )
    _create_release_table("corrected_reports", ["label", "course"], sa.Column("corrected_at", TIME, nullable=False))
    _create_release_table(
        "released_comment_groups",
        ["group_id"],
        sa.ForeignKeyConstraint(
            ["group_id"], ["comment_groups.id"], name="fk_released_comment_groups_group_id", ondelete="CASCADE"
        ),
        sa.Index("ix_released_comment_groups_group_id", "group_id"),
    )
    with op.batch_alter_table("jobs") as jobs:
        jobs.add_column(sa.Column("release_id", sa.String))
        jobs.create_foreign_key("fk_jobs_release_id", "releases", ["release_id"], ["id"], ondelete="CASCADE")
        jobs.create_index("ix_jobs_release_id", ["release_id"])


def _create_release_table(name: str, key_columns: list[str], *items: sa.schema.SchemaItem) -> None:
    """Create a table whose primary key is `release_id` and the text columns `key_columns`."""
    op.create_table(
        name,
        *(sa.Column(column, sa.String, nullable=False) for column in ("release_id", *key_columns)),
        *items,
        sa.PrimaryKeyConstraint("release_id", *key_columns, name=f"pk_{name}"),
        sa.ForeignKeyConstraint(["release_id"], ["releases.id"], name=f"fk_{name}_release_id", ondelete="CASCADE"),
    )
