"""Serialize table rows as JSON lines, in one format for SQLite and PostgreSQL.

Tables are reflected instead of taken from the ORM models, so that a database with an older schema can be backed up.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import JSON, Column, Connection, Date, DateTime, LargeBinary, MetaData, Table, func, select


def reflect_metadata(connection: Connection) -> MetaData:
    metadata = MetaData()
    metadata.reflect(connection)
    for table in metadata.tables.values():
        for column in table.columns:
            if isinstance(column.type, JSON):
                column.type = JSON(none_as_null=True)
    return metadata


def list_data_tables(connection: Connection) -> list[Table]:
    """Return all tables except Alembic's, with referenced tables before those that refer to them."""
    return [table for table in reflect_metadata(connection).sorted_tables if table.name != "alembic_version"]


def dump_rows(connection: Connection, table: Table) -> Iterator[bytes]:
    for row in connection.execute(select(table).order_by(*table.primary_key)).mappings():
        yield json.dumps(dict(row), default=_serialize_value).encode() + b"\n"


def load_rows(connection: Connection, table: Table, lines: Iterable[bytes]) -> None:
    """Insert the JSON `lines` into `table`, and advance its PostgreSQL sequence past the inserted keys."""
    rows = [{name: _parse_value(table.c[name], value) for name, value in json.loads(line).items()} for line in lines]
    if not rows:
        return
    connection.execute(table.insert(), rows)
    if connection.dialect.name == "postgresql" and (serial_column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial_column.name)
        connection.execute(select(func.setval(sequence, func.max(serial_column))))


def _serialize_value(value: date | bytes) -> str:
    if isinstance(value, datetime):
        value = value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)
    return value.isoformat() if isinstance(value, date) else b64encode(value).decode()


def _parse_value(column: Column[Any], value: Any) -> Any:
    parsers = {DateTime: datetime.fromisoformat, Date: date.fromisoformat, LargeBinary: b64decode}
    for column_type, parse in parsers.items():
        if value is not None and isinstance(column.type, column_type):
            return parse(value)  # type: ignore[operator]
    return value
