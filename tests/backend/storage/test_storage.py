import multiprocessing
import stat

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.exc import DatabaseError

from raterlens.errors import InputError
from raterlens_backend.settings import Settings
from raterlens_backend.storage import account_tables  # noqa: F401 (registers the tables)
from raterlens_backend.storage.data_directory import DataDirectory
from raterlens_backend.storage.store import Store, get_schema_revision, upgrade_schema
from raterlens_backend.storage.tables import Base
from tests.backend.batches.helpers import build_files, import_files
from tests.backend.helpers import on_both_databases
from tests.byte_search import find_files_containing
from tests.server import API


@on_both_databases
def test_migrations_match_models_and_are_idempotent(store):
    store.migrate()
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_entries_of_world_readable_data_directory_are_private(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "uploads").mkdir(mode=0o755)
    DataDirectory(tmp_path)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o700, 0o600}


def test_newer_data_directory_format_is_rejected_without_changes(tmp_path):
    (tmp_path / "format-version").write_text("2\n")
    with pytest.raises(InputError, match=r"has format 2.*Install a newer version"):
        DataDirectory(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["format-version"]


@on_both_databases
def test_newer_database_schema_is_rejected(store):
    with store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match=r"has schema 9999.*Install a newer version"):
        store.migrate()


@on_both_databases
def test_concurrent_migrations_all_succeed(tmp_path, database_url):
    # On PostgreSQL each process has its own directory, like machines that share no file locks.
    directories = [tmp_path / str(number if database_url else 0) for number in range(4)]
    fork = multiprocessing.get_context("fork")
    barrier = fork.Barrier(len(directories))

    def migrate_store(directory):
        barrier.wait()
        Store(Settings(data_dir=directory, database_url=database_url)).migrate()

    servers = [fork.Process(target=migrate_store, args=[directory]) for directory in directories]
    for server in servers:
        server.start()
    for server in servers:
        server.join()
    assert [server.exitcode for server in servers] == [0] * len(servers)


@on_both_databases
def test_failed_migration_is_rolled_back(tmp_path, database_url):
    store = Store(Settings(data_dir=tmp_path, database_url=database_url))
    with store.begin_schema_change() as connection:
        upgrade_schema(connection, "0001")
        connection.exec_driver_sql("CREATE TABLE deletions (id TEXT)")  # conflicts with a later migration
    with pytest.raises(DatabaseError):
        store.migrate()
    with store.engine.begin() as connection:
        assert get_schema_revision(connection) == "0001"
        connection.exec_driver_sql("DROP TABLE deletions")
    store.migrate()


def test_keys_persist_and_differ_between_purposes_and_installations(tmp_path):
    key = DataDirectory(tmp_path / "one").get_key("access")
    assert key == DataDirectory(tmp_path / "one").get_key("access")
    assert key != DataDirectory(tmp_path / "one").get_key("pseudonyms")
    assert key != DataDirectory(tmp_path / "two").get_key("access")


@on_both_databases
def test_analyze_copies_no_text_into_planner_statistics(client, store):
    markers = ["Vantongeren", "too cold", "Spring 2026"]
    dataset_id = import_files(client, build_files("Spring 2026"))["dataset_id"]
    with store.engine.begin() as connection:
        connection.exec_driver_sql("ANALYZE")
    assert find_files_containing(store, markers)
    client.delete(f"{API}/datasets/{dataset_id}").raise_for_status()
    assert find_files_containing(store, markers) == []
