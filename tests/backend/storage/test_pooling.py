"""The API's process reuses its connections, which must not affect the scrubbing of deleted rows."""

from sqlalchemy import delete

from raterlens_backend.storage.release_tables import Institution
from raterlens_backend.storage.scrubbing import scrub_database
from raterlens_backend.storage.store import Store
from tests.backend.helpers import on_both_databases
from tests.byte_search import find_files_containing


@on_both_databases
def test_scrubbing_removes_deleted_rows_and_leaves_no_timeout_in_the_pool(store):
    pooled = Store(store.settings, is_pooled=True)

    def read_timeout():
        with pooled.engine.connect() as connection:
            return connection.exec_driver_sql(
                "PRAGMA busy_timeout" if store.is_sqlite else "SHOW lock_timeout"
            ).scalar()

    with pooled.transaction() as session, pooled.engine.connect():
        session.add(Institution(name="Quillfeather College"))
        session.flush()
    timeout = read_timeout()
    assert pooled.engine.pool.checkedin() == 2
    with pooled.transaction() as session:
        session.execute(delete(Institution))
    assert scrub_database(pooled)
    assert (find_files_containing(store, ["Quillfeather"]), read_timeout()) == ([], timeout)
    pooled.engine.dispose()
