"""Add the outbox, and the language of accounts."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

REFERENCES = (
    ("account_id", "accounts", "CASCADE"),
    ("release_id", "releases", "CASCADE"),
    ("credential_id", "credentials", "SET NULL"),
)


def upgrade() -> None:
    op.add_column("accounts", sa.Column("language", sa.String))
    op.create_table(
        "mails",
        *(sa.Column(name, sa.String, nullable=False) for name in ("id", "kind", "account_id", "path", "state")),
        *(sa.Column(name, sa.String) for name in ("release_id", "credential_id", "error")),
        *(sa.Column(name, sa.DateTime(timezone=True), nullable=False) for name in ("created_at", "due_at")),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        sa.Column("attempt_count", sa.Integer, nullable=False),
        sa.Column("smtp_code", sa.Integer),
        sa.PrimaryKeyConstraint("id", name="pk_mails"),
        *(
            sa.ForeignKeyConstraint([column], [f"{parent}.id"], f"fk_mails_{column}", ondelete=ondelete)
            for column, parent, ondelete in REFERENCES
        ),
        *(sa.Index(f"ix_mails_{column}", column) for column, _parent, _ondelete in REFERENCES),
        sa.Index("ix_mails_state", "state", "due_at"),
    )
