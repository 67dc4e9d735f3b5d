"""Accounts, sign-ins, tokens and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _create(
        "accounts",
        sa.Column("email", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("target", sa.String),
        sa.Column("units", sa.JSON, nullable=False),
        sa.Column("password_hash", sa.String),
        sa.Column("subject", sa.String),
        sa.Column("last_sign_in", TIME),
        sa.Column("removed_at", TIME),
        sa.UniqueConstraint("email", name="uq_accounts_email"),
        sa.UniqueConstraint("subject", name="uq_accounts_subject"),
    )
    _create(
        "credentials",
        sa.Column("account_id", sa.String, index=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("digest", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.Column("last_used_at", TIME),
        sa.UniqueConstraint("digest", name="uq_credentials_digest"),
        sa.ForeignKeyConstraint(
            ["account_id"], ["accounts.id"], name="fk_credentials_account_id", ondelete="CASCADE"
        ),
    )
    _create("password_attempts", sa.Column("allowance", sa.String, nullable=False, index=True))
    _create(
        "audit_entries",
        sa.Column("action", sa.String, nullable=False),
        sa.Column("account_id", sa.String, index=True),
        sa.Column("by_token", sa.Boolean, nullable=False),
        sa.Column("address", sa.String),
        sa.Column("route", sa.String),
        sa.Column("objects", sa.JSON, nullable=False),
        sa.Column("role", sa.String),
        sa.Index("ix_audit_entries_created_at", "created_at"),
    )


def _create(table: str, *parts: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
        *parts,
    )
