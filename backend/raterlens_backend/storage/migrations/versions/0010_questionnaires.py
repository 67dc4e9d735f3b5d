"""Questionnaires with their versions and questions. backfill_records fills the new tables."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "questionnaires",
        *_define_entity("questionnaires"),
        *_define_reference("questionnaires", "dataset_id", "datasets"),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("is_for_teams", sa.Boolean, nullable=False),
    )
    op.create_table(
        "questionnaire_versions",
        *_define_entity("questionnaire_versions"),
        *_define_reference("questionnaire_versions", "questionnaire_id", "questionnaires"),
        sa.Column("number", sa.Integer, nullable=False),
    )
    op.create_table(
        "import_versions",
        *_define_reference("import_versions", "import_id", "imports", has_index=False),
        *_define_reference("import_versions", "version_id", "questionnaire_versions"),
        sa.PrimaryKeyConstraint("import_id", name="pk_import_versions"),
    )
    op.create_table(
        "questions",
        *_define_entity("questions"),
        *_define_reference("questions", "dataset_id", "datasets", has_index=False),
        sa.Column("position", sa.Integer, nullable=False),
        *(sa.Column(name, sa.String, nullable=False) for name in ("name", "text", "kind", "about")),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("labels", "headers", "edits")),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("is_reversed", "is_per_teacher")),
        sa.Column("scale", sa.String),
        sa.Column("scale_range", sa.JSON),
        sa.UniqueConstraint("dataset_id", "position", name="uq_questions_dataset_id_position"),
    )
    op.create_table(
        "version_questions",
        *_define_reference("version_questions", "version_id", "questionnaire_versions", has_index=False),
        *_define_reference("version_questions", "question_id", "questions"),
        sa.Column("position", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("version_id", "question_id", name="pk_version_questions"),
    )


def _define_entity(table: str) -> list[sa.schema.SchemaItem]:
    return [
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
    ]


def _define_reference(table: str, column: str, parent: str, has_index: bool = True) -> list[sa.schema.SchemaItem]:
    """Return `column`, its cascading foreign key to the id of `parent`, and its index if `has_index`."""
    return [
        sa.Column(column, sa.String, nullable=False),
        sa.ForeignKeyConstraint([column], [f"{parent}.id"], f"fk_{table}_{column}", ondelete="CASCADE"),
        *([sa.Index(f"ix_{table}_{column}", column)] if has_index else []),
    ]
