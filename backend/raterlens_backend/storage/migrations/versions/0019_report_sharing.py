"""Add replies, follow-up entries, dossier links, and the digests of removed comments that must stay hidden."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

TIME = sa.DateTime(timezone=True)
CASCADE, SET_NULL = "CASCADE", "SET NULL"


def upgrade() -> None:
    _create_table(
        "report_replies",
        ["release_id", "label", "course"],
        {"release_id": ("releases", CASCADE)},
        *_build_required_columns(text=sa.String(), changed_at=TIME, is_outdated=sa.Boolean()),
    )
    _create_table(
        "follow_up_entries",
        ["release_id", "label", "course"],
        {"release_id": ("releases", CASCADE), "account_id": ("accounts", SET_NULL)},
        *_build_required_columns(text=sa.String(), changed_at=TIME, status=sa.String(), revision=sa.Integer()),
        sa.Column("account_id", sa.String),
    )
    _create_table(
        "dossier_links",
        ["id"],
        {"person_id": ("people", CASCADE), "account_id": ("accounts", SET_NULL)},
        *_build_required_columns(created_at=TIME, person_id=sa.String(), digest=sa.String(), name=sa.String()),
        *_build_required_columns(expires_at=TIME),
        sa.Column("account_id", sa.String),
        sa.Column("revoked_at", TIME),
        sa.UniqueConstraint("digest", name="uq_dossier_links_digest"),
        sa.Index("ix_dossier_links_person_id", "person_id"),
    )
    _create_table(
        "dossier_link_reports",
        ["link_id", "release_id", "label"],
        {"link_id": ("dossier_links", CASCADE), "release_id": ("releases", CASCADE)},
        sa.Index("ix_dossier_link_reports_release_id", "release_id"),
    )
    _create_table(
        "dossier_link_openings",
        ["id"],
        {"link_id": ("dossier_links", CASCADE)},
        *_build_required_columns(created_at=TIME, link_id=sa.String(), format=sa.String()),
        sa.Index("ix_dossier_link_openings_link_id", "link_id"),
    )
    _create_table(
        "held_comments",
        ["id"],
        {"dataset_id": ("datasets", CASCADE), "person_id": ("people", SET_NULL)},
        *_build_required_columns(dataset_id=sa.String(), text_digest=sa.String(), context_digest=sa.String()),
        *_build_required_columns(imported_at=TIME),
        sa.Column("person_id", sa.String),
        sa.Index("ix_held_comments_dataset_id", "dataset_id"),
        sa.Index("ix_held_comments_person_id", "person_id"),
    )


def _build_required_columns(**types: sa.types.TypeEngine[Any]) -> list[sa.schema.SchemaItem]:
    return [sa.Column(name, column_type, nullable=False) for name, column_type in types.items()]


def _create_table(
    name: str, key_columns: list[str], foreign_keys: dict[str, tuple[str, str]], *items: sa.schema.SchemaItem
) -> None:
    """Create a table with the text columns `key_columns` as its primary key.

    `foreign_keys` has the referenced table and the ON DELETE action by column.
    """
    op.create_table(
        name,
        *(sa.Column(column, sa.String, nullable=False) for column in key_columns),
        *items,
        sa.PrimaryKeyConstraint(*key_columns, name=f"pk_{name}"),
        *(
            sa.ForeignKeyConstraint([column], [f"{table}.id"], name=f"fk_{name}_{column}", ondelete=action)
            for column, (table, action) in foreign_keys.items()
        ),
    )
