"""Keep the server's temporary files, such as spooled uploads, inside the data directory."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from raterlens_backend.storage.data_directory import list_tree_files
from raterlens_backend.storage.store import Store

MAX_AGE_SECONDS = 3600  # another server on the same data directory may still use a newer file


def get_temporary_directory(store: Store) -> Path:
    return store.directory.root / "tmp"


@contextmanager
def redirect_temporary_files(store: Store) -> Iterator[None]:
    """Set the process-wide temporary directory, because Starlette's form parser and other libraries take none."""
    directory = get_temporary_directory(store)
    directory.mkdir(mode=0o700, exist_ok=True)
    previous, tempfile.tempdir = tempfile.tempdir, str(directory)
    try:
        yield
    finally:
        tempfile.tempdir = previous


def remove_stale_temporary_files(store: Store) -> None:
    """Remove temporary files older than `MAX_AGE_SECONDS`, which a killed server may have left."""
    for path in list_tree_files(get_temporary_directory(store)):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - MAX_AGE_SECONDS:
                path.unlink()
