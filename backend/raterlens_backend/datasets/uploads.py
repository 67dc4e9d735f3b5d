"""Uploaded files, which are retained for a limited time so that they can be mapped again."""

import hashlib
import shutil
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, delete, exists, select
from sqlalchemy.orm import Session

from raterlens.data import MAX_FILE_MEGABYTES, MEGABYTE, RatingsPreview, Separator, preview
from raterlens.language import _
from raterlens_backend.errors import TooLargeError, is_commit_uncertain
from raterlens_backend.storage.data_directory import remove_tree, sync_file
from raterlens_backend.storage.disk_space import guard_disk_space, require_disk_space
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Batch, BatchFile, Import, Upload, generate_id, get_utc_now

MAX_NAME_LENGTH = 120
MAX_FILE_BYTES = MAX_FILE_MEGABYTES * MEGABYTE


class UploadView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    filename: str
    sha256: str
    expires_at: datetime


class ReadOptions(BaseModel):
    """Options for reading the file. Empty options are detected automatically."""

    sheet: str | None = None
    encoding: str | None = Field(None, pattern=r"^[\w -]*$")
    separator: Separator | Literal[""] | None = None

    def to_kwargs(self) -> dict[str, Any]:
        return {name: getattr(self, name) or None for name in ReadOptions.model_fields}


def check_upload_size(byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        message = _("The upload is larger than {size} MB. Upload the file in parts and append them.")
        raise TooLargeError(message.format(size=MAX_FILE_MEGABYTES))


def sanitize_filename(filename: str | None) -> str:
    """Return the printable characters of a client's `filename`, without its directory and of limited length."""
    return "".join(filter(str.isprintable, PureWindowsPath(filename or "").name))[-MAX_NAME_LENGTH:] or "upload"


def receive_upload(store: Store, filename: str | None, content: BinaryIO) -> UploadView:
    """Store `content` as an upload, after checking its size and that it can be read as a table."""
    upload = Upload(
        id=generate_id(),
        filename=sanitize_filename(filename),
        expires_at=get_utc_now() + timedelta(days=store.settings.keep_uploads_days),
    )
    path = store.directory.get_upload_path(upload)
    try:
        with guard_disk_space(store), path.open("w+b") as copy:
            shutil.copyfileobj(content, copy)
            check_upload_size(copy.tell())
            copy.seek(0)
            upload.sha256 = hashlib.file_digest(copy, "sha256").hexdigest()
        require_disk_space(store)
        sync_file(path)
        preview(path)
        with store.transaction() as session:
            session.add(upload)
    except BaseException as error:
        if not is_commit_uncertain(error):
            path.unlink(missing_ok=True)
        raise
    return UploadView.model_validate(upload)


def open_upload(store: Store, upload_id: str) -> tuple[UploadView, Path]:
    with store.transaction() as session:
        upload = find_row(session, Upload, upload_id)
    return UploadView.model_validate(upload), store.directory.get_upload_path(upload)


def preview_upload(store: Store, upload_id: str, read_options: ReadOptions) -> RatingsPreview:
    return preview(open_upload(store, upload_id)[1], **read_options.to_kwargs())


def list_uploads(store: Store) -> list[UploadView]:
    """Return the uploads that belong to no open batch, newest first."""
    with store.transaction() as session:
        is_in_batch = exists().where(BatchFile.upload_id == Upload.id)
        uploads = session.scalars(select(Upload).where(~is_in_batch).order_by(Upload.created_at.desc()))
        return [UploadView.model_validate(upload) for upload in uploads]


def delete_upload(store: Store, upload_id: str) -> None:
    with store.transaction() as session:
        remove_uploads(store, session, Upload.id == find_row(session, Upload, upload_id).id)


def remove_expired_uploads(store: Store) -> None:
    """Remove expired uploads and batches, and the files that have no row."""
    with store.transaction() as session:
        remove_batches(store, session, Batch.expires_at < get_utc_now())
        remove_uploads(store, session, Upload.expires_at < get_utc_now())
        # left by a process that was killed just after it had committed an import
        for batch_id in set(session.scalars(select(BatchFile.batch_id).join(Batch).filter_by(state="imported"))):
            remove_batch_files(store, session, batch_id)
        known_ids = set(session.scalars(select(Upload.id).union(select(Batch.id))))
    # A server that is killed during an upload leaves a file without a row.
    cutoff = get_utc_now() - timedelta(days=store.settings.keep_uploads_days)
    for path in (*store.directory.uploads.iterdir(), *store.directory.batches.iterdir()):
        with suppress(FileNotFoundError):
            if path.name not in known_ids and path.stat().st_mtime < cutoff.timestamp():
                remove_tree(path)


def remove_uploads(store: Store, session: Session, condition: ColumnElement[bool]) -> None:
    """Remove the uploads that match `condition`, and the open batches that contain one, whose reviews quote it."""
    if batch_ids := session.scalars(select(BatchFile.batch_id).join(Upload).where(condition)).all():
        remove_batches(store, session, Batch.id.in_(batch_ids))
    _delete_uploads(store, session, condition)


def remove_batches(store: Store, session: Session, condition: ColumnElement[bool]) -> None:
    """Remove the batches that match `condition`, with their jobs and files. Their imports are retained."""
    for batch_id in session.scalars(select(Batch.id).where(condition)).all():
        lock_row(session, Batch, batch_id)
        if session.scalar(select(Batch.state).filter_by(id=batch_id)) == "open":
            remove_uncommitted_ratings(store, batch_id)
        remove_batch_files(store, session, batch_id)
        session.execute(delete(Batch).filter_by(id=batch_id))


def remove_batch_files(store: Store, session: Session, batch_id: str) -> None:
    """Remove the batch's answers, its review, and those of its uploads that no import uses."""
    upload_ids = session.scalars(delete(BatchFile).filter_by(batch_id=batch_id).returning(BatchFile.upload_id)).all()
    _delete_uploads(store, session, Upload.id.in_(upload_ids) & ~exists().where(Import.upload_id == Upload.id))
    remove_tree(store.directory.get_batch_path(batch_id))


def remove_uncommitted_ratings(store: Store, batch_id: str) -> None:
    """Remove the ratings files that killed processes wrote for the batch, which must be open and locked.

    The version of such a file starts with `batch_id`.
    """
    for path in store.directory.datasets.glob(f"*/ratings-{batch_id}*"):
        path.unlink(missing_ok=True)
        with suppress(OSError):  # the directory is not empty
            path.parent.rmdir()


def _delete_uploads(store: Store, session: Session, condition: ColumnElement[bool]) -> None:
    # Files are deleted before the commit, so a crash can leave a row without a file, but never the reverse.
    for upload in session.scalars(delete(Upload).where(condition).returning(Upload)):
        store.directory.get_upload_path(upload).unlink(missing_ok=True)
