"""Purge deleted rows from the database files, where they would otherwise remain readable."""

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import OperationalError

from raterlens_backend.errors import DiskFullError
from raterlens_backend.storage.store import Store

LOCK_TIMEOUT_MILLISECONDS = 2000  # other transactions block while this lock request waits

# VACUUM FULL keeps the rows that a transaction which began before their deletion could still see.
OLDER_TRANSACTIONS_QUERY = """
    SELECT count(*) FROM pg_stat_activity, deletions
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
    AND NOT scrubbed AND greatest(age(backend_xmin), age(backend_xid)) >= age(deletions.xmin)
"""


def scrub_database(store: Store) -> bool:
    """Vacuum the database. Return False if concurrent transactions or a full disk require a retry."""
    try:
        with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.detach()  # its lock timeout must not return to the pool
            return _scrub_sqlite(connection) if store.is_sqlite else _scrub_postgresql(connection)
    except (OperationalError, DiskFullError):
        return False


def _scrub_sqlite(connection: Connection) -> bool:
    connection.exec_driver_sql(f"PRAGMA busy_timeout={LOCK_TIMEOUT_MILLISECONDS}")
    connection.exec_driver_sql("VACUUM")
    is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar_one()
    return not is_busy


def _scrub_postgresql(connection: Connection) -> bool:
    if connection.exec_driver_sql(OLDER_TRANSACTIONS_QUERY).scalar_one():
        return False
    connection.exec_driver_sql(f"SET lock_timeout = {LOCK_TIMEOUT_MILLISECONDS}")
    for table in inspect(connection).get_table_names():
        connection.exec_driver_sql(f"VACUUM FULL {connection.dialect.identifier_preparer.quote(table)}")
    return True
