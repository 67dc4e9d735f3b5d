"""Restore a backup into an empty installation. Source and destination may use different database systems."""

import json
import zlib
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from pydantic import ValidationError
from sqlalchemy import Connection, delete, select
from sqlalchemy.orm import Session

from raterlens.errors import InputError
from raterlens_backend.jobs.queue import restart_unfinished_runs
from raterlens_backend.mail.delivery_log import suspend_restored_mail
from raterlens_backend.operations import rows
from raterlens_backend.operations.backup import FORMAT_VERSION, MANIFEST_FILENAME, BackupManifest
from raterlens_backend.storage import data_directory
from raterlens_backend.storage.data_directory import list_tree_files, remove_tree, sync_file
from raterlens_backend.storage.records import backfill_records
from raterlens_backend.storage.sharing_tables import revoke_active_links
from raterlens_backend.storage.store import Store, get_schema_revision, require_known_schema, upgrade_schema
from raterlens_backend.storage.tables import Batch, Heartbeat, Upload

# Tables that can have rows before the first account exists.
PRE_SETUP_TABLES = {"presences", "credentials", "password_attempts", "audit_entries", "submissions"}


def restore_backup(store: Store, source: Path, keep_dossier_links: bool = False) -> BackupManifest:
    """Restore the backup file `source` atomically, and return its manifest.

    All dossier links are revoked unless `keep_dossier_links`, because the backup lacks the later revocations.
    """
    try:
        with store.directory.acquire_lock(is_exclusive=True), ZipFile(source) as archive:
            manifest = _read_manifest(archive)
            _restore_archive(store, archive, manifest, keep_dossier_links)
    except (BadZipFile, zlib.error, KeyError, json.JSONDecodeError, ValidationError) as error:
        raise InputError(f"{source} is damaged, or is no backup of Raterlens.") from error
    except OSError as error:
        raise InputError(f"The backup could not be restored: {error}") from error
    return manifest


def _read_manifest(archive: ZipFile) -> BackupManifest:
    fields = json.loads(archive.read(MANIFEST_FILENAME))
    if fields["format_version"] != FORMAT_VERSION or fields["folder_format"] != data_directory.FORMAT_VERSION:
        raise InputError("The backup has a newer format than this Raterlens reads. Install a newer version.")
    manifest = BackupManifest.model_validate(fields)
    require_known_schema(manifest.database_schema, "The backup")
    return manifest


def _restore_archive(store: Store, archive: ZipFile, manifest: BackupManifest, keep_dossier_links: bool) -> None:
    directory = store.directory
    staging_directory = directory.attempts / "restore"
    destinations = (directory.keys, directory.uploads, directory.datasets)
    remove_tree(staging_directory)
    moved: list[Path] = []
    try:
        with store.begin_schema_change() as connection:
            _require_empty_installation(store, connection)
            _extract_files(archive, staging_directory, {destination.name for destination in destinations})
            rows.reflect_metadata(connection).drop_all(connection)
            upgrade_schema(connection, manifest.database_schema)
            for table in rows.list_data_tables(connection):
                with archive.open(f"tables/{table.name}.jsonl") as lines:
                    rows.load_rows(connection, table, lines)
            upgrade_schema(connection)
            with Session(connection) as session:
                if not keep_dossier_links:
                    revoke_active_links(session)
                _reconcile_rows(session, upload_ids=[path.name for path in staging_directory.glob("files/uploads/*")])
            for destination in destinations:
                for path in staging_directory.glob(f"files/{destination.name}/*"):
                    moved.append(path.rename(destination / path.name))
            with Session(connection) as session:
                backfill_records(session, directory)
    except BaseException:
        for path in moved:
            path.rename(staging_directory / path.relative_to(directory.root).as_posix().replace("/", "-"))
        raise
    finally:
        remove_tree(staging_directory)


def _require_empty_installation(store: Store, connection: Connection) -> None:
    tables = rows.list_data_tables(connection)
    require_known_schema(get_schema_revision(connection), "The database")
    if tables and get_schema_revision(connection) is None:
        raise InputError("The database has tables of another program. Restore into an empty database.")
    populated_tables = (table.name for table in tables if connection.execute(select(table).limit(1)).first())
    contents = [name for name in populated_tables if name not in PRE_SETUP_TABLES]
    directories = (store.directory.datasets, store.directory.uploads)
    contents += [f"files in {directory}" for directory in directories if list_tree_files(directory)]
    if contents:
        raise InputError(
            f"This installation is not empty: it has {', '.join(contents)}. "
            "Restore into a new data folder and an empty database."
        )


def _extract_files(archive: ZipFile, destination: Path, allowed_directories: set[str]) -> None:
    for name in archive.namelist():
        parts = PurePosixPath(name).parts
        if parts[0] == "files":
            if len(parts) < 3 or parts[1] not in allowed_directories or ".." in parts:
                raise BadZipFile(name)
            path = Path(archive.extract(name, destination))
            path.chmod(0o600)
            sync_file(path)


def _reconcile_rows(session: Session, upload_ids: list[str]) -> None:
    """Adjust the rows to what a backup omits: heartbeats, batches, uploads not in `upload_ids`, unfinished steps."""
    session.execute(delete(Heartbeat))
    session.execute(delete(Batch))
    suspend_restored_mail(session)
    session.execute(delete(Upload).where(Upload.id.not_in(upload_ids)))
    restart_unfinished_runs(session)
    session.flush()
