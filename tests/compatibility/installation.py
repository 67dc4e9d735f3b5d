"""Fixtures with the data that commit 52adc58 stored."""

import json
import shutil
import tarfile
from dataclasses import dataclass
from datetime import timedelta
from zipfile import ZipFile

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from sqlalchemy import update

from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.operations import rows
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.settings import Settings
from raterlens_backend.storage.account_tables import Credential
from raterlens_backend.storage.store import Store, upgrade_schema
from raterlens_backend.storage.tables import get_utc_now
from raterlens_backend.web.application import create_app
from tests.compatibility.baseline import ARCHIVE
from tests.postgres import create_database


@dataclass
class BaselineInstallation:
    app: FastAPI
    origin: str
    index: dict  # the tokens, the password, and the ids by kind and name

    def create_client(self, account: str = "admin") -> TestClient:
        headers = {"Authorization": f"Bearer {self.index['tokens'][account]}"}
        return TestClient(self.app, base_url="http://localhost", headers=headers)


@pytest.fixture(scope="session")
def baseline_directory(tmp_path_factory):
    """The unpacked archive. Tests copy what they change."""
    directory = tmp_path_factory.mktemp("52adc58")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(directory, filter="data")
    return directory


def load_baseline_tables(store: Store, backup_path) -> None:
    """Create the schema of 52adc58 in the store's empty database, and insert the rows of its backup."""
    with store.begin_schema_change() as connection, ZipFile(backup_path) as archive:
        upgrade_schema(connection, "0004")
        for table in rows.list_data_tables(connection):
            rows.load_rows(connection, table, archive.read(f"tables/{table.name}.jsonl").splitlines())


@pytest.fixture
def installation(request, baseline_directory, tmp_path) -> BaselineInstallation:
    """The data of 52adc58 under the current code.

    They are "migrated" in place or "migrated postgresql" in place, or restored into "sqlite" or "postgresql".
    """
    origin, database_url = getattr(request, "param", "migrated"), None
    if origin.startswith("migrated"):
        shutil.copytree(baseline_directory / "data", tmp_path / "data")
    if origin.endswith("postgresql"):
        database_url = create_database(request.getfixturevalue("postgres_socket_directory"))
    store = Store(Settings(data_dir=tmp_path / "data", database_url=database_url))
    if origin == "migrated postgresql":
        load_baseline_tables(store, baseline_directory / "backup.zip")
    elif origin != "migrated":
        restore_backup(store, baseline_directory / "backup.zip")
    store.migrate()
    with store.transaction() as session:  # the archived tokens may have expired
        session.execute(update(Credential).values(expires_at=get_utc_now() + timedelta(days=1)))
    app = create_app(JobQueue(store, Broker(f"redis+socket://{tmp_path}/down")))
    return BaselineInstallation(app, origin, json.loads((baseline_directory / "index.json").read_text()))
