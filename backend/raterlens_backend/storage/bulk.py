"""Write many rows at once, without SQLAlchemy's cost per row."""

import json
from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    ColumnElement,
    Select,
    delete,
    func,
    insert,
    literal,
    literal_column,
    select,
    text,
    tuple_,
    update,
)
from sqlalchemy.orm import InstrumentedAttribute, Session

from raterlens_backend.storage.tables import Base

Row = tuple[Any, ...]
Columns = Sequence[InstrumentedAttribute[Any]]


def insert_rows(session: Session, table: type[Base], rows: Sequence[dict[str, Any]]) -> None:
    """Call `insert_values` for `rows`, which all have the same column names as keys."""
    if rows:
        insert_values(session, [getattr(table, name) for name in rows[0]], [tuple(row.values()) for row in rows])


def insert_values(session: Session, columns: Columns, rows: Collection[Row]) -> None:
    """Insert `rows`, the values of `columns`, which include the primary key. Other defaults are evaluated once."""
    if not rows:
        return
    table, names = _get_table(columns), [column.key for column in columns]
    # In the order of the primary key, the rows fill few pages of its index at a time.
    rows = sorted(rows, key=itemgetter(names.index(next(iter(table.__table__.primary_key)).name)))
    if session.get_bind().dialect.name == "sqlite":
        _insert_into_sqlite(session, table, dict(zip(names, zip(*rows, strict=True), strict=True)), len(rows))
    else:
        source = _select_rows(session, table, [dict(zip(names, row, strict=True)) for row in rows])
        session.connection().execute(insert(table).from_select(names, source))


def update_rows(session: Session, table: type[Base], rows: Sequence[dict[str, Any]]) -> None:
    """Update the row with the primary key in each of `rows`, which all have the same keys, to its other values."""
    if rows:
        source, keys = _select_rows(session, table, rows).subquery(), table.__table__.primary_key
        values = {column.name: column for column in source.c if column.name not in {key.name for key in keys}}
        session.connection().execute(update(table).where(*(key == source.c[key.name] for key in keys)).values(values))


def delete_rows(session: Session, key_columns: Columns, keys: Collection[Row]) -> None:
    """Delete the rows whose values of `key_columns` are among `keys`."""
    if keys:
        table, names = _get_table(key_columns), [column.key for column in key_columns]
        source = _select_rows(session, table, [dict(zip(names, key, strict=True)) for key in keys])
        session.connection().execute(delete(table).where(tuple_(*key_columns).in_(source)))


def replace_rows(session: Session, columns: Columns, scope: ColumnElement[bool], rows: Collection[Row]) -> None:
    """Make `rows`, the values of `columns`, the only rows that satisfy `scope`. Unchanged rows are not written."""
    stored = set(map(tuple, session.connection().execute(select(*columns).where(scope)).all()))
    apply_difference(session, columns, stored, set(rows))


def apply_difference(session: Session, columns: Columns, stored: set[Row], expected: set[Row]) -> None:
    """Delete the rows that only `stored` has and insert those that only `expected` has, as values of `columns`."""
    delete_rows(session, columns, stored - expected)
    insert_values(session, columns, expected - stored)


def _get_table(columns: Columns) -> type[Base]:
    return columns[0].parent.mapper.class_


def _select_rows(session: Session, table: type[Base], rows: Sequence[dict[str, Any]]) -> Select[*tuple[Any, ...]]:
    """Return a query whose result is `rows`, with the column types of `table`. They are sent as one JSON parameter."""
    content = literal(json.dumps(rows, default=str))  # `default` converts timestamps
    if session.get_bind().dialect.name == "postgresql":
        row_type: ColumnElement[Any] = literal_column(f"NULL::{table.__tablename__}")
        return select(func.json_populate_recordset(row_type, content.cast(JSON)).table_valued(*rows[0]))
    elements = func.json_each(content).table_valued("value")
    return select(*(func.json_extract(elements.c.value, f"$.{name}").label(name) for name in rows[0]))


def _insert_into_sqlite(session: Session, table: type[Base], values: dict[str, Sequence[Any]], row_count: int) -> None:
    """Insert `values`, given by column name, with the driver's executemany, which is faster than parsing JSON."""
    dialect = session.get_bind().dialect
    for column in table.__table__.columns:
        convert = column.type.dialect_impl(dialect).bind_processor(dialect)
        if column.name not in values and column.default:
            default = column.default.arg(None) if column.default.is_callable else column.default.arg
            values[column.name] = [convert(default) if convert else default] * row_count
        elif column.name in values and convert and not isinstance(column.type, Boolean):
            # Most JSON values are equal, e.g. {}, so each distinct one is converted once.
            keys = list(map(repr, values[column.name]))
            converted = {
                key: convert(value) for key, value in dict(zip(keys, values[column.name], strict=True)).items()
            }
            values[column.name] = [converted[key] for key in keys]
    statement = f"INSERT INTO {table.__tablename__} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
    session.connection().exec_driver_sql(statement, list(zip(*values.values(), strict=True)))


def update_statistics(session: Session) -> None:
    """Analyse the large tables of records on PostgreSQL.

    Until autovacuum does so, the planner takes newly filled tables for empty ones, and a join can take many seconds.
    """
    if session.get_bind().dialect.name == "postgresql":
        session.execute(text("ANALYZE (SKIP_LOCKED) people, targets, offerings, offering_teachers, import_parts"))
