"""Open the installation that the settings specify."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raterlens.errors import InputError

if TYPE_CHECKING:
    from raterlens_backend.storage.store import Store

DataDirectoryOption = Annotated[Path | None, typer.Option(help="Where the database, uploads and results are kept.")]


def open_store(data_dir: Path | None, *, migrate: bool = True, must_exist: bool = False) -> "Store":
    """Open the store in `data_dir`, set a private umask, and configure redacted logging for this process.

    None uses the configured directory. `migrate` upgrades the schema. With `must_exist`, raise InputError unless the
    directory contains an installation.
    """
    from raterlens_backend.operations.logs import configure_logs
    from raterlens_backend.settings import Settings
    from raterlens_backend.storage.store import Store

    os.umask(0o077)
    with convert_setup_errors():
        settings = Settings.from_environment(data_dir=data_dir) if data_dir else Settings.from_environment()
        configure_logs(settings)
        if must_exist and not (settings.data_dir / "keys").exists():
            raise InputError(f"{settings.data_dir} is no data folder of Raterlens. Check --data-dir.")
        store = Store(settings)
        if migrate:
            store.migrate()
    return store


@contextmanager
def convert_setup_errors() -> Iterator[None]:
    """Convert file system and database errors to an InputError with a one-line message."""
    from sqlalchemy.exc import ArgumentError, DatabaseError

    from raterlens_backend.errors import DiskFullError

    try:
        yield
    except (OSError, DiskFullError) as error:
        raise InputError(f"The data folder cannot be used: {error}") from error
    except ArgumentError as error:  # its message may contain the password
        raise InputError("RATERLENS_DATABASE_URL is not the address of a database.") from error
    except DatabaseError as error:
        raise InputError(f"The database cannot be used: {error.args[0].splitlines()[0]}") from error
