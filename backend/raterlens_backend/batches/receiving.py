"""Store the files of a request as uploads, with every ZIP archive expanded."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from raterlens.batches import expand_files
from raterlens_backend.datasets.uploads import MAX_NAME_LENGTH, UploadView, sanitize_filename
from raterlens_backend.errors import is_commit_uncertain
from raterlens_backend.storage.data_directory import sync_file
from raterlens_backend.storage.disk_space import guard_disk_space, require_disk_space
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Upload, generate_id

IncomingFile = tuple[str | None, BinaryIO]  # the client's file name, and the content


@contextmanager
def receive_files(
    store: Store, files: Sequence[IncomingFile], expires_at: datetime, earlier: Sequence[UploadView] = ()
) -> Iterator[list[Upload]]:
    """Write the files of new uploads and yield their rows, which the block must commit.

    Delete the files if the block raises and has certainly not committed. The limits of `expand_files` apply to `files`
    and the batch's `earlier` uploads together.
    """
    uploads: list[Upload] = []
    try:
        with guard_disk_space(store), TemporaryDirectory(dir=store.directory.batches) as name:
            directory = Path(name)
            sources = [(upload.filename, store.directory.uploads / upload.id) for upload in earlier]
            for index, (filename, content) in enumerate(files):
                with (directory / str(index)).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                sources.append((sanitize_filename(filename), directory / str(index)))
            for file in expand_files(sources, directory / "members"):
                if file.path.is_relative_to(directory):
                    filename = file.name[-MAX_NAME_LENGTH:]
                    uploads.append(
                        Upload(id=generate_id(), filename=filename, sha256=file.sha256, expires_at=expires_at)
                    )
                    sync_file(file.path.rename(store.directory.get_upload_path(uploads[-1])))
        require_disk_space(store)
        yield uploads
    except BaseException as error:
        if not is_commit_uncertain(error):
            for upload in uploads:
                store.directory.get_upload_path(upload).unlink(missing_ok=True)
        raise
