"""The layout of the data directory. Paths consist of generated ids, never of user input."""

import fcntl
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from raterlens.errors import InputError
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.tables import Job, Run, Upload

FORMAT_VERSION = 1  # of the layout, and of every file in it that has no version field
PRIVATE_MODE = 0o700


class DataDirectory:
    def __init__(self, root: Path, temporary_root: Path | None = None) -> None:
        self.root = root.absolute()
        self.database = self.root / "database"
        self.keys = self.root / "keys"
        self.uploads = self.root / "uploads"
        self.batches = self.root / "batches"
        self.datasets = self.root / "datasets"
        self.attempts = self.root / "job-attempts"
        self.exports = self.root / "exports"  # rendered PDFs of releases; backups omit them
        # A worker deletes unknown entries from the temporary directory, so each installation has a separate one.
        installation_name = f"raterlens-{sha256(bytes(self.root)).hexdigest()[:8]}"
        self.temporary = temporary_root.absolute() / installation_name if temporary_root else self.root / "scratch"
        data_directories = (self.database, self.keys, self.uploads, self.batches, self.datasets)
        self.subdirectories = (*data_directories, self.attempts, self.exports, self.temporary)

        self.root.mkdir(mode=PRIVATE_MODE, parents=True, exist_ok=True)
        self._require_known_format()
        # An existing root may be readable by other users, so each subdirectory is made private too.
        for directory in self.subdirectories:
            directory.mkdir(mode=PRIVATE_MODE, parents=True, exist_ok=True)
            if stat.S_IMODE(directory.stat().st_mode) != PRIVATE_MODE:
                directory.chmod(PRIVATE_MODE)

    def get_key(self, purpose: str) -> str:
        """Return the secret key for `purpose`, generating it on first use."""
        path = self.keys / purpose
        if not path.exists():
            with FileLock(self.keys / ".lock"):
                if not path.exists():
                    write_atomic_file(path, secrets.token_urlsafe(32))
        return path.read_text(encoding="ascii").strip()

    @contextmanager
    def acquire_lock(self, is_exclusive: bool = False) -> Iterator[None]:
        """Hold the directory's lock without blocking: shared for servers and workers, exclusive for a restore."""
        with (self.database / "in-use.lock").open("a+") as file:
            try:
                fcntl.flock(file, (fcntl.LOCK_EX if is_exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            except BlockingIOError:
                holder = "A server or worker is using" if is_exclusive else "A backup is being restored into"
                raise InputError(f"{holder} {self.root}. Try again when it has ended.") from None
            yield

    def get_upload_path(self, upload: Upload) -> Path:
        return self.uploads / upload.id

    def get_batch_path(self, batch_id: str) -> Path:
        """Return the directory of the batch's answers and review. Its original files are uploads."""
        return self.batches / batch_id

    def get_dataset_path(self, dataset_id: str) -> Path:
        return self.datasets / dataset_id

    def get_ratings_path(self, dataset_id: str, version: str | None) -> Path:
        """Return the path of one `version` of the ratings. Versions are immutable, so reads need no lock."""
        return self.get_dataset_path(dataset_id) / f"ratings-{version or dataset_id}.zip"

    def list_ratings_paths(self, dataset_id: str) -> list[Path]:
        return list(self.get_dataset_path(dataset_id).glob("ratings-*"))

    def get_analysis_path(self, run: Run) -> Path:
        return self.get_dataset_path(run.dataset_id) / "analyses" / run.id

    def get_window_ratings_path(self, run: Run) -> Path:
        """Return the path of the evaluation's ratings in an analysis of its scale, whose own have teams as targets."""
        return self.get_analysis_path(run) / "ratings-window.zip"

    def get_release_path(self, release: Release) -> Path:
        return self.get_dataset_path(release.dataset_id) / "releases" / f"{release.file_id or release.id}.zip"

    def get_export_path(self, job: Job) -> Path:
        return self.exports / f"{job.id}.zip"

    def get_attempt_path(self, job: Job) -> Path:
        """Return the directory that holds the output of a finished attempt until it is committed."""
        return self.attempts / f"{job.id}-{job.attempt}"

    def get_temporary_path(self, job: Job) -> Path:
        return self.temporary / self.get_attempt_path(job).name

    def _require_known_format(self) -> None:
        version_path = self.root / "format-version"
        if not version_path.exists():
            write_atomic_file(version_path, f"{FORMAT_VERSION}\n")
        version = version_path.read_text(encoding="ascii", errors="replace").strip()
        if version != str(FORMAT_VERSION):
            raise InputError(
                f"The data folder {self.root} has format {version}, but this version of Raterlens reads "
                f"format {FORMAT_VERSION}. Install a newer version."
            )


def remove_tree(path: Path) -> None:
    """Remove the file at `path`, or the directory with its content, if it exists.

    Other errors propagate, because a deletion must not fail silently.
    """
    if path.is_file():
        path.unlink(missing_ok=True)
    while path.exists():
        with suppress(FileNotFoundError):  # another process is removing it concurrently
            shutil.rmtree(path)


def list_tree_files(directory: Path) -> list[Path]:
    return sorted(Path(parent, name) for parent, _, names in os.walk(directory) for name in names)


def sync_file(path: Path) -> None:
    """Flush `path` to disk.

    Call this before committing a row that refers to the file, so that a power failure cannot leave it empty.
    """
    with path.open("rb") as file:
        os.fsync(file.fileno())


def write_atomic_file(path: Path, text: str) -> None:
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.tmp")
    temporary_path.touch(mode=0o600)
    try:
        temporary_path.write_text(text, encoding="utf-8")
        sync_file(temporary_path)
        temporary_path.rename(path)
    finally:
        temporary_path.unlink(missing_ok=True)
