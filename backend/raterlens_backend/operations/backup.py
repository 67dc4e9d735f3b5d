"""Back up a running installation to one ZIP file.

All rows are read from one database snapshot. The files that they refer to are immutable, so they can be copied
afterwards.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic import BaseModel
from sqlalchemy import Connection, select

from raterlens.analysis import REPORT_STEP
from raterlens.errors import InputError
from raterlens_backend.operations import rows
from raterlens_backend.storage import data_directory
from raterlens_backend.storage.data_directory import list_tree_files, sync_file
from raterlens_backend.storage.store import Store, get_schema_revision, require_known_schema
from raterlens_backend.storage.tables import Dataset, get_utc_now

FORMAT_VERSION = 1
MANIFEST_FILENAME = "manifest.json"
MAX_ATTEMPTS = 3
# By table, the columns that determine the names of a data set's files.
FILE_KEY_COLUMNS = {"datasets": ("id", "ratings_version"), "analyses": ("id",), "releases": ("id", "file_id")}


class BackupManifest(BaseModel):
    format_version: int = FORMAT_VERSION
    folder_format: int = data_directory.FORMAT_VERSION  # the key is part of the released manifest format
    database_schema: str
    raterlens: str
    created_at: datetime
    datasets: int


def create_backup(store: Store, destination: Path, with_originals: bool = False) -> BackupManifest:
    """Write a backup to the new file `destination`, including uploaded files if `with_originals` is set."""
    if destination.exists():
        raise InputError(f"{destination} exists already. Choose another name.")
    try:
        # The file has mode 0600, and a temporary name until it is complete.
        with tempfile.NamedTemporaryFile(dir=destination.parent, prefix=".backup-", delete=False) as file:
            temporary_path = Path(file.name)
        try:
            for _ in range(MAX_ATTEMPTS):
                with ZipFile(temporary_path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                    manifest = _write_archive(store, archive, with_originals)
                if manifest:
                    sync_file(temporary_path)
                    temporary_path.rename(destination)
                    return manifest
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"The backup could not be written to {destination}: {os.strerror(error.errno or 0)}."
        ) from error
    raise InputError("Data sets kept being changed or deleted during the backup. Try again.")


def _write_archive(store: Store, archive: ZipFile, with_originals: bool) -> BackupManifest | None:
    """Write the tables, files and manifest to `archive`, and return the manifest.

    Return None if a data set or one of its files was deleted or replaced concurrently, because files may be missing.
    """
    with store.open_snapshot() as connection:
        schema = get_schema_revision(connection)
        if schema is None:
            raise InputError("The database is empty. Check RATERLENS_DATABASE_URL and --data-dir.")
        require_known_schema(schema, "The database")
        datasets = _get_dataset_ids(connection)
        file_keys = _get_file_keys(connection, datasets)
        for table in rows.list_data_tables(connection):
            with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as entry:
                entry.writelines(rows.dump_rows(connection, table))
    for path in _list_backup_files(store, datasets, with_originals):
        with suppress(FileNotFoundError):  # an upload has expired, or an unreferenced file was removed
            archive.write(path, f"files/{path.relative_to(store.directory.root)}")
    with store.open_snapshot() as connection:
        if datasets - _get_dataset_ids(connection) or not file_keys <= _get_file_keys(connection, datasets):
            return None
    if missing_ids := [
        dataset_id for dataset_id in datasets if not store.directory.get_dataset_path(dataset_id).exists()
    ]:
        raise InputError(f"{store.directory.root} lacks the files of data set {missing_ids[0]}. Check --data-dir.")
    manifest = BackupManifest(
        database_schema=schema, raterlens=version("raterlens"), created_at=get_utc_now(), datasets=len(datasets)
    )
    archive.writestr(MANIFEST_FILENAME, manifest.model_dump_json(indent=1))
    return manifest


def _get_dataset_ids(connection: Connection) -> set[str]:
    return set(connection.scalars(select(Dataset.id)))


def _get_file_keys(connection: Connection, dataset_ids: set[str]) -> set[tuple[Any, ...]]:
    """Return the values of FILE_KEY_COLUMNS that the schema has, for each row that belongs to `dataset_ids`."""
    tables = rows.reflect_metadata(connection).tables
    keys: set[tuple[Any, ...]] = set()
    for name in FILE_KEY_COLUMNS.keys() & tables.keys():
        columns = tables[name].columns
        query = select(*(columns[column] for column in FILE_KEY_COLUMNS[name] if column in columns))
        keys.update(map(tuple, connection.execute(query.where(columns.get("dataset_id", columns.id).in_(dataset_ids)))))
    return keys


def _list_backup_files(store: Store, dataset_ids: set[str], with_originals: bool) -> Iterator[Path]:
    directory = store.directory
    yield from (path for path in list_tree_files(directory.keys) if not path.name.startswith("."))
    yield from list_tree_files(directory.uploads) if with_originals else ()
    for dataset_path in map(directory.get_dataset_path, sorted(dataset_ids)):
        for path in list_tree_files(dataset_path):
            # Step files change while an analysis runs, so they are omitted; a restored analysis restarts with the same
            # seed.
            step_parts = path.relative_to(dataset_path).parts[2:4]
            if step_parts[:1] != ("steps",) or step_parts == ("steps", REPORT_STEP.key):
                yield path
