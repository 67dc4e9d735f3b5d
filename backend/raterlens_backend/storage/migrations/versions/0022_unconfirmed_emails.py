"""Mark the addresses that a release must not invite. The editor of an already edited address is unknown."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.add_column("people", sa.Column("is_email_unconfirmed", sa.Boolean, nullable=False, server_default=sa.false()))
    people = sa.table("people", sa.column("is_email_unconfirmed", sa.Boolean), sa.column("edited_fields"))
    is_edited = sa.cast(people.c.edited_fields, sa.Text).contains('"email"')
    op.execute(people.update().where(is_edited).values(is_email_unconfirmed=True))
