"""Links from accounts and released reports to people, and from deans to departments.

Each distinct `target` and unit becomes a record. backfill_records then links the data sets and releases to them.
"""

import secrets
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    # Batch mode would recreate the table on SQLite, and dropping it deletes all credentials by cascade.
    op.execute(
        "ALTER TABLE accounts ADD COLUMN person_id VARCHAR CONSTRAINT fk_accounts_person_id REFERENCES people (id)"
    )
    op.create_index("ix_accounts_person_id", "accounts", ["person_id"])
    op.add_column("accounts", sa.Column("reserved_label", sa.String))
    op.add_column("releases", sa.Column("awaits_links", sa.Boolean, nullable=False, server_default=sa.true()))
    _create_link_table("account_departments", "account_id", "accounts", "department_id", "departments")
    _create_link_table("release_targets", "release_id", "releases", "person_id", "people", key="label")
    _convert_accounts()
    for column in ("target", "units"):
        op.execute(f"ALTER TABLE accounts DROP COLUMN {column}")


def _create_link_table(
    table: str, owner_column: str, owner_table: str, record_column: str, record_table: str, key: str | None = None
) -> None:
    """Create `table` with the primary key (`owner_column`, `key`), where `key` defaults to `record_column`."""
    columns = dict.fromkeys([owner_column, key or record_column, record_column])
    op.create_table(
        table,
        *(sa.Column(name, sa.String, nullable=False) for name in columns),
        sa.PrimaryKeyConstraint(owner_column, key or record_column, name=f"pk_{table}"),
        sa.ForeignKeyConstraint(
            [owner_column], [f"{owner_table}.id"], f"fk_{table}_{owner_column}", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint([record_column], [f"{record_table}.id"], f"fk_{table}_{record_column}"),
        sa.Index(f"ix_{table}_{record_column}", record_column),
    )


def _convert_accounts() -> None:
    connection = op.get_bind()
    accounts = sa.Table("accounts", sa.MetaData(), autoload_with=connection)
    teachers, deans = defaultdict(list), defaultdict(list)
    for account in connection.execute(sa.select(accounts).where(accounts.c.removed_at.is_(None))).all():
        if account.role == "teacher" and account.target:
            teachers[account.target].append(account)
        for unit in set(account.units) if account.role == "dean" else ():
            deans[unit].append(account.id)
    for label, owners in teachers.items():
        email = owners[0].email if len(owners) == 1 else None
        person_id = _insert_record(accounts.metadata, "people", label=label, name=label, email=email, edited_fields=[])
        is_owner = accounts.c.id.in_([owner.id for owner in owners])
        connection.execute(accounts.update().where(is_owner).values(person_id=person_id, reserved_label=label))
    links = sa.Table("account_departments", accounts.metadata, autoload_with=connection)
    for name, account_ids in deans.items():
        department_id = _insert_record(accounts.metadata, "departments", name=name)
        connection.execute(links.insert().values(department_id=department_id), [{"account_id": i} for i in account_ids])


def _insert_record(metadata: sa.MetaData, table_name: str, **values: Any) -> str:
    """Insert an unlisted record with `values`, and return its id."""
    record_id, table = secrets.token_hex(8), sa.Table(table_name, metadata, autoload_with=op.get_bind())
    defaults = {"id": record_id, "created_at": datetime.now(UTC), "spellings": [], "is_listed": False}
    op.get_bind().execute(table.insert(), defaults | values)
    return record_id
