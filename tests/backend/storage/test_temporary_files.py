"""User data is never written to the system's temporary directory."""

import errno
import os
import tempfile
import time
from pathlib import Path

from raterlens_backend.accounts import invitation_file
from raterlens_backend.storage.temporary_files import get_temporary_directory, remove_stale_temporary_files
from tests.backend.helpers import get_error
from tests.server import API, get_json

LARGE_FILE = {"file": ("survey.csv", b"teacher,Q1\n" + b"a teacher with a long name,1\n" * 40_000)}  # over 1 MB


def test_large_upload_and_invitation_file_are_spooled_in_data_directory(client, store, monkeypatch):
    directories = []

    def record_directory(create_file):
        def create_and_record_file(*arguments, **options):
            directories.append(Path(tempfile.gettempdir()))
            return create_file(*arguments, **options)

        return create_and_record_file

    monkeypatch.setattr(tempfile, "TemporaryFile", record_directory(tempfile.TemporaryFile))
    monkeypatch.setattr(invitation_file, "NamedTemporaryFile", record_directory(tempfile.NamedTemporaryFile))
    with client:  # runs the application's lifespan
        get_json(client.post(f"{API}/uploads", files=LARGE_FILE))
        get_json(client.post(f"{API}/invitations", files={"file": ("staff.csv", b"email,teacher\nt@example.org,T\n")}))
    assert directories == 2 * [store.directory.root / "tmp"]
    assert list(directories[0].iterdir()) == []
    assert Path(tempfile.gettempdir()) != directories[0]


def test_full_disk_during_spooling_returns_conflict(client, monkeypatch):
    def raise_disk_full(**_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tempfile, "TemporaryFile", raise_disk_full)
    assert "disk is full" in get_error(client.post(f"{API}/uploads", files=LARGE_FILE), 409)["message"]


def test_only_stale_temporary_files_are_removed(store):
    directory = get_temporary_directory(store)
    directory.mkdir()
    for name, age_seconds in (("stale", 7200), ("in use", 60)):
        (directory / name).touch()
        os.utime(directory / name, (0, time.time() - age_seconds))
    remove_stale_temporary_files(store)
    assert [path.name for path in directory.iterdir()] == ["in use"]
