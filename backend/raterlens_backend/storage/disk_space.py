"""Reject writes before the disk is full, and keep a reserve in case another process fills it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from raterlens_backend.errors import DiskFullError, is_disk_full
from raterlens_backend.storage.store import Store

MEGABYTE = 10**6
RESERVE_BYTES = 8 * MEGABYTE  # twice the size of SQLite's write-ahead log between checkpoints


def get_free_bytes(directory: Path) -> int:
    return shutil.disk_usage(directory).free


def require_disk_space(store: Store, byte_count: int = 0) -> None:
    if get_free_bytes(store.directory.datasets) - byte_count < store.settings.min_free_megabytes * MEGABYTE:
        raise DiskFullError


@contextmanager
def guard_disk_space(store: Store, byte_count: int = 0) -> Iterator[None]:
    """Raise DiskFullError if there is no space for `byte_count` bytes, or if the block fills the disk."""
    require_disk_space(store, byte_count)
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise DiskFullError from error
        raise


def maintain_disk_reserve(store: Store) -> None:
    """Keep a reserve file, and delete it when the disk is full.

    Without free space, SQLite cannot be opened even to delete a data set.
    """
    reserve, free_bytes = store.directory.database / "reserve", get_free_bytes(store.directory.database)
    if free_bytes < MEGABYTE:
        reserve.unlink(missing_ok=True)
    elif free_bytes > 3 * RESERVE_BYTES and store.is_sqlite and not reserve.exists():
        reserve.write_bytes(os.urandom(RESERVE_BYTES))  # random, because a file system may compress zeros
