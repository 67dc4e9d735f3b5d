"""The directory's tables, and the versions of ratings. backfill_records fills the new tables."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# Before this revision, a ratings file was named after the last import.
LAST_IMPORT = "SELECT imports.id FROM imports WHERE {} ORDER BY imports.created_at DESC LIMIT 1"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("ratings_version", sa.String))
    op.add_column("analyses", sa.Column("ratings_version", sa.String))
    op.add_column("analyses", sa.Column("scale_facts", sa.JSON))
    for table, condition in {
        "datasets": "imports.dataset_id = datasets.id",
        "analyses": "imports.dataset_id = analyses.dataset_id AND imports.created_at <= analyses.created_at",
    }.items():
        op.execute(f"UPDATE {table} SET ratings_version = ({LAST_IMPORT.format(condition)})")
    _create_named_records()
    _create_people()
    _create_offerings()


def _create_named_records() -> None:
    op.create_table(
        "departments",
        *_define_named_record("departments"),
        *(sa.Column(name, sa.String) for name in ("parent_id", "proposed_faculty")),
        sa.Column("parent_edited_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(
            ["parent_id"], ["departments.id"], "fk_departments_parent_id", deferrable=True, initially="DEFERRED"
        ),
        sa.Index("ix_departments_parent_id", "parent_id"),
    )
    op.create_table("terms", *_define_named_record("terms"), sa.Column("position", sa.Integer, nullable=False))
    op.create_table("programmes", *_define_named_record("programmes"))
    op.create_table("dataset_departments", *_define_label_link("dataset_departments", "department_id", "departments"))
    op.create_table(
        "dataset_terms",
        *_define_label_link("dataset_terms", "term_id", "terms"),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("spellings", sa.JSON, nullable=False),
    )


def _create_people() -> None:
    op.create_table(
        "people",
        *_define_entity("people"),
        *_define_string_columns("label", "name"),
        *(sa.Column(name, sa.String) for name in ("staff_id", "email")),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("spellings", "edited_fields")),
        sa.Column("is_listed", sa.Boolean, nullable=False),
        sa.Column("listed_at", sa.DateTime(timezone=True)),
        sa.UniqueConstraint("staff_id", name="uq_people_staff_id"),
        sa.Index("ix_people_label", "label"),
    )
    op.create_table(
        "targets",
        *_define_label_link("targets", "person_id", "people"),
        *_define_string_columns("name"),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("spellings", "departments")),
    )
    op.create_table(
        "person_departments",
        *_define_association("person_departments", "person_id", "people", "department_id", "departments"),
        sa.Column("is_listed", sa.Boolean, nullable=False),
    )


def _create_offerings() -> None:
    op.create_table(
        "offerings",
        *_define_entity("offerings"),
        *(sa.Column(name, sa.String) for name in ("dataset_id", "term_id", "department_id")),
        *(sa.Column(name, sa.String) for name in ("course", "title", "course_type")),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("attributes", "field_sources")),
        sa.Column("enrolment", sa.Integer),
        sa.Column("sheet_count", sa.Integer, nullable=False),
        sa.Column("is_listed", sa.Boolean, nullable=False),
        _define_foreign_key("offerings", "dataset_id", "datasets", ondelete="SET NULL"),
        _define_foreign_key("offerings", "term_id", "terms", ondelete=None),
        _define_foreign_key("offerings", "department_id", "departments", ondelete=None),
        *(sa.Index(f"ix_offerings_{name}", name) for name in ("dataset_id", "department_id")),
        sa.Index("ix_offerings_term_id", "term_id", "course"),
    )
    op.create_table(
        "offering_teachers",
        *_define_association("offering_teachers", "offering_id", "offerings", "person_id", "people"),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("is_listed", "has_ratings")),
    )
    op.create_table(
        "offering_programmes",
        *_define_association("offering_programmes", "offering_id", "offerings", "programme_id", "programmes"),
    )
    op.create_table(
        "import_parts",
        *_define_string_columns("import_id", "offering_id", "person_id"),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("rating_count", "sheet_count")),
        sa.PrimaryKeyConstraint("import_id", "offering_id", "person_id", name="pk_import_parts"),
        _define_foreign_key("import_parts", "import_id", "imports"),
        _define_foreign_key("import_parts", "offering_id", "offerings"),
        _define_foreign_key("import_parts", "person_id", "people", ondelete=None),
        *(sa.Index(f"ix_import_parts_{name}", name) for name in ("offering_id", "person_id")),
    )


def _define_string_columns(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.String, nullable=False) for name in names]


def _define_entity(table: str) -> list[sa.schema.SchemaItem]:
    return [
        *_define_string_columns("id"),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
    ]


def _define_named_record(table: str) -> list[sa.schema.SchemaItem]:
    return [
        *_define_entity(table),
        *_define_string_columns("name"),
        sa.Column("spellings", sa.JSON, nullable=False),
        sa.Column("is_listed", sa.Boolean, nullable=False),
        sa.UniqueConstraint("name", name=f"uq_{table}_name"),
    ]


def _define_label_link(table: str, column: str, parent: str) -> list[sa.schema.SchemaItem]:
    return [
        *_define_string_columns("dataset_id", "label", column),
        sa.PrimaryKeyConstraint("dataset_id", "label", name=f"pk_{table}"),
        _define_foreign_key(table, "dataset_id", "datasets"),
        _define_foreign_key(table, column, parent, ondelete=None),
        sa.Index(f"ix_{table}_{column}", column),
    ]


def _define_association(
    table: str, owner_column: str, owner: str, member_column: str, member: str
) -> list[sa.schema.SchemaItem]:
    return [
        *_define_string_columns(owner_column, member_column),
        sa.PrimaryKeyConstraint(owner_column, member_column, name=f"pk_{table}"),
        _define_foreign_key(table, owner_column, owner),
        _define_foreign_key(table, member_column, member, ondelete=None),
        sa.Index(f"ix_{table}_{member_column}", member_column),
    ]


def _define_foreign_key(
    table: str, column: str, parent: str, ondelete: str | None = "CASCADE"
) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{parent}.id"], f"fk_{table}_{column}", ondelete=ondelete)
