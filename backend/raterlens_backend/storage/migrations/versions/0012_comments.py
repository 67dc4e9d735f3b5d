"""Comments, their groups, and the people whom they are about."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "comment_groups",
        *(sa.Column(name, sa.String, nullable=False) for name in ("id", "dataset_id", "import_id", "question")),
        *(sa.Column(name, sa.String) for name in ("offering_id", "term_id", "course")),
        sa.PrimaryKeyConstraint("id", name="pk_comment_groups"),
        *_define_reference("comment_groups", "dataset_id", "datasets", "CASCADE"),
        *_define_reference("comment_groups", "import_id", "imports", "CASCADE"),
        *_define_reference("comment_groups", "offering_id", "offerings", "SET NULL"),
    )
    op.create_table(
        "comment_subjects",
        *(sa.Column(name, sa.String, nullable=False) for name in ("group_id", "person_id")),
        sa.Column("rating_count", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("group_id", "person_id", name="pk_comment_subjects"),
        sa.ForeignKeyConstraint(
            ["group_id"], ["comment_groups.id"], "fk_comment_subjects_group_id", ondelete="CASCADE"
        ),
        *_define_reference("comment_subjects", "person_id", "people", None),
    )
    op.create_table(
        "comments",
        *(sa.Column(name, sa.String, nullable=False) for name in ("id", "group_id", "text", "search_text")),
        sa.PrimaryKeyConstraint("id", name="pk_comments"),
        *_define_reference("comments", "group_id", "comment_groups", "CASCADE"),
    )


def _define_reference(table: str, column: str, parent: str, ondelete: str | None) -> list[sa.schema.SchemaItem]:
    """Return the foreign key from `column` to the id of `parent`, and its index."""
    return [
        sa.ForeignKeyConstraint([column], [f"{parent}.id"], f"fk_{table}_{column}", ondelete=ondelete),
        sa.Index(f"ix_{table}_{column}", column),
    ]
