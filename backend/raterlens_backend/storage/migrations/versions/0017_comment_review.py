"""Add the review of comments."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("comments", sa.Column("state", sa.String, nullable=False, server_default="unreviewed"))
    op.add_column("comments", sa.Column("edited_text", sa.String))
    op.add_column("comments", sa.Column("is_flagged", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("comments", sa.Column("change_id", sa.String))
    op.create_index("ix_comments_review", "comments", ["group_id", "state", "is_flagged", "id"])
    op.create_table(
        "comment_changes",
        *(sa.Column(name, sa.String, nullable=False) for name in ("id", "comment_id", "state")),
        *(sa.Column(name, sa.String) for name in ("edited_text", "change_id")),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", "comment_id", name="pk_comment_changes"),
        sa.ForeignKeyConstraint(["comment_id"], ["comments.id"], "fk_comment_changes_comment_id", ondelete="CASCADE"),
        sa.Index("ix_comment_changes_comment_id", "comment_id"),
    )
    op.create_table(
        "comment_settings",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("requires_review", "deans_may_read")),
        sa.Column("flag_words", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_comment_settings"),
    )
