"""Files and rows stay consistent if a commit's reply is lost, or if its process dies before the commit."""

import shutil

import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from raterlens_backend.datasets.erasure import erase_deleted_data
from raterlens_backend.operations.doctor import _check_stored_files
from raterlens_backend.storage.tables import Deletion
from tests.backend.helpers import on_both_databases
from tests.backend.term_releases.helpers import draw_term, get_dataset, import_term, release_term


def lose_commit_reply(store, monkeypatch, table: str) -> None:
    """Close the connection right after the commit of each transaction that inserts into `table`."""
    connections, commit = [], store.engine.dialect.do_commit

    @event.listens_for(store.engine, "before_cursor_execute")
    def record_connection(connection, _cursor, statement, *_):
        if statement.startswith(f"INSERT INTO {table} "):
            connections.append(connection.connection)

    def commit_and_disconnect(connection):
        commit(connection)
        if connection in connections:
            connection.dbapi_connection.close()
            commit(connection)  # raises the driver's error

    monkeypatch.setattr(store.engine.dialect, "do_commit", commit_and_disconnect)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_import_whose_commit_reply_is_lost_keeps_its_ratings(client, store, monkeypatch):
    dataset = get_dataset(client)
    lose_commit_reply(store, monkeypatch, "imports")
    with pytest.raises(OperationalError):
        import_term(client, draw_term("Autumn 2031"), dataset_id=dataset["id"])
    assert get_dataset(client)["counts"]["ratings"] > dataset["counts"]["ratings"]
    assert [check.status for check in _check_stored_files(store)] == ["ok"]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_release_whose_commit_reply_is_lost_keeps_its_file(client, store, monkeypatch):
    lose_commit_reply(store, monkeypatch, "releases")
    with pytest.raises(OperationalError):
        release_term(client)
    assert len(list(store.directory.datasets.glob("*/releases/*"))) == 1
    assert [check.status for check in _check_stored_files(store)] == ["ok"]


@on_both_databases
def test_erasure_removes_a_release_file_that_was_never_committed(client, store):
    release_term(client)
    (path,) = store.directory.datasets.glob("*/releases/*")
    shutil.copy(path, path.with_name("uncommitted.zip"))
    with store.transaction() as session:
        session.add(Deletion(id="another"))
    erase_deleted_data(store)
    assert list(path.parent.iterdir()) == [path]
