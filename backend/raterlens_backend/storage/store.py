"""Open the database and the data directory."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock
from sqlalchemy import URL, Connection, NullPool, create_engine, event, func, select, update
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.orm import Session, sessionmaker

from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.errors import DiskFullError, NotFoundError, is_disk_full
from raterlens_backend.settings import Settings
from raterlens_backend.storage.data_directory import DataDirectory
from raterlens_backend.storage.records import backfill_records
from raterlens_backend.storage.tables import Analysis, Dataset, Entity, Evaluation, Upload

EntityT = TypeVar("EntityT", bound=Entity)
MIGRATIONS_DIRECTORY = Path(__file__).with_name("migrations")
# an arbitrary advisory lock id that other applications are unlikely to use
SCHEMA_LOCK_ID = int.from_bytes(b"raterlns")
# The overflow is unlimited, because a thread that holds one connection may need a second.
POOL_OPTIONS: dict[str, Any] = {"pool_size": 10, "max_overflow": -1, "pool_use_lifo": True}


class Store:
    """The database and the data directory. `is_pooled` reuses connections, so the process must not fork."""

    def __init__(self, settings: Settings, is_pooled: bool = False) -> None:
        self.settings = settings
        self.directory = DataDirectory(settings.data_dir, settings.scratch_dir)
        sqlite_url = URL.create("sqlite", database=str(self.directory.database / "raterlens.sqlite"))
        # Only a connection to a database server can go stale.
        pre_ping = {"pool_pre_ping": bool(settings.database_url)}
        pool_options = POOL_OPTIONS | pre_ping if is_pooled else {"poolclass": NullPool}
        # hide_parameters keeps values out of logged errors.
        self.engine = create_engine(settings.database_url or sqlite_url, hide_parameters=True, **pool_options)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
        event.listen(self.engine, "handle_error", _convert_disk_full_error)
        # `with store.transaction() as session` commits at the end, or rolls back on an exception.
        self.transaction = sessionmaker(self.engine, expire_on_commit=False).begin

    def migrate(self) -> None:
        """Upgrade the schema to the latest revision and backfill the derived tables."""
        with self.begin_schema_change() as connection:
            upgrade_schema(connection)
            with Session(connection) as session:
                backfill_records(session, self.directory)

    @contextmanager
    def begin_schema_change(self) -> Iterator[Connection]:
        """Yield a connection in one transaction, holding a lock that excludes schema changes by all other processes."""
        # The file lock also covers SQLite's first switch to WAL, which does not wait for other processes.
        with FileLock(self.directory.database / "migration.lock"), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver opens no transaction for CREATE or ALTER
            else:
                connection.execute(select(func.pg_advisory_xact_lock(SCHEMA_LOCK_ID)))
            yield connection

    @contextmanager
    def open_snapshot(self) -> Iterator[Connection]:
        """Yield a connection whose queries all read the snapshot taken at its first query."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection


def get_schema_revision(connection: Connection) -> str | None:
    """Return the current Alembic revision, or None for an empty database."""
    return MigrationContext.configure(connection).get_current_revision()


def list_schema_revisions() -> list[str]:
    """Return the known Alembic revisions, newest first."""
    return [script.revision for script in ScriptDirectory(str(MIGRATIONS_DIRECTORY)).walk_revisions()]


def require_known_schema(schema: str | None, source_name: str) -> None:
    """Raise InputError if the revision `schema` is unknown. `source_name` starts the message."""
    if schema and schema not in (revisions := list_schema_revisions()):
        raise InputError(
            f"{source_name} has schema {schema}, but this version of Raterlens knows schemas up to {revisions[0]}. "
            "Install a newer version."
        )


def upgrade_schema(connection: Connection, schema: str = "head") -> None:
    require_known_schema(get_schema_revision(connection), "The database")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    command.upgrade(config, schema)


def find_row(session: Session, table: type[EntityT], row_id: str) -> EntityT:
    row = session.get(table, row_id)
    if row is None:
        messages: dict[type[Entity], str] = {
            Upload: _("There is no such upload. It may have been deleted."),
            Dataset: _("There is no such data set. It may have been deleted."),
            Analysis: _("There is no such analysis. It may have been deleted."),
            Evaluation: _("There is no such evaluation. A newer one may have replaced it."),
        }
        raise NotFoundError(messages.get(table) or _("There is no such entry. It may have been deleted."))
    return row


def lock_row(session: Session, table: type[EntityT], row_id: str) -> None:
    """Lock the row until the transaction ends, by a no-op UPDATE because SQLite has no SELECT FOR UPDATE."""
    session.execute(update(table).where(table.id == row_id).values(created_at=table.created_at))


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
    # Otherwise VACUUM writes a copy of the database to the system's temporary directory.
    connection.execute("PRAGMA temp_store=MEMORY")
    connection.execute("PRAGMA cache_size=-32768")  # KiB; with the default, a large import writes pages repeatedly


def _convert_disk_full_error(context: ExceptionContext) -> None:
    error = context.original_exception
    # SQLite reports an I/O error if there is no space for the write-ahead log's index.
    if is_disk_full(error) or getattr(error, "sqlite_errorname", "") == "SQLITE_IOERR_SHMSIZE":
        raise DiskFullError from error
