"""Erase deleted data sets, people and files. A row in `deletions` ensures that the erasure resumes after a crash."""

import os
import sys
from datetime import timedelta
from pathlib import Path

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from raterlens_backend.storage.data_directory import remove_tree
from raterlens_backend.storage.exports import delete_exports
from raterlens_backend.storage.record_cleanup import delete_unreferenced_records
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.scrubbing import scrub_database
from raterlens_backend.storage.store import Store, lock_row
from raterlens_backend.storage.tables import Dataset, Deletion, get_utc_now

# A request that started before the deletion can still write a file or fill a cache, so the erasure is repeated.
ERASURE_RETRY_PERIOD = timedelta(minutes=10)


def schedule_file_deletion(store: Store, session: Session, path: Path) -> None:
    """Make `erase_deleted_data` remove `path`, a file or a directory, once the transaction has committed.

    The id of the `Deletion` is the path relative to the data sets' directory, as it is for a whole data set.
    """
    session.merge(Deletion(id=os.path.relpath(path, store.directory.datasets)))


def erase_deleted_data(store: Store) -> None:
    """Remove the files, cache entries and residual database content of each recorded deletion."""
    with store.transaction() as session:
        deletions = list(session.scalars(select(Deletion)))
    for deletion in deletions:
        path = store.directory.get_dataset_path(deletion.id)
        if path.is_file():
            path.unlink(missing_ok=True)
        remove_tree(path)
    unscrubbed_ids = [deletion.id for deletion in deletions if not deletion.scrubbed]
    if unscrubbed_ids:
        delete_exports(store)  # they may quote any deleted report or comment
        _remove_uncommitted_release_files(store)
    cutoff = get_utc_now() - ERASURE_RETRY_PERIOD
    expired_ids = [deletion.id for deletion in deletions if deletion.scrubbed and deletion.created_at < cutoff]
    if not (unscrubbed_ids or expired_ids):
        return
    clear_caches()
    with store.transaction() as session:
        delete_unreferenced_records(session)
    scrubbed_ids = unscrubbed_ids if unscrubbed_ids and scrub_database(store) else []
    with store.transaction() as session:
        session.execute(update(Deletion).where(Deletion.id.in_(scrubbed_ids)).values(scrubbed=True))
        session.execute(delete(Deletion).where(Deletion.id.in_(expired_ids)))


def _remove_uncommitted_release_files(store: Store) -> None:
    """Remove the release files that no row refers to. A crash before the commit leaves one, with all its reports."""
    with store.transaction() as session:
        dataset_ids = session.scalars(select(Dataset.id)).all()
    for dataset_id in dataset_ids:
        if paths := set(store.directory.get_dataset_path(dataset_id).glob("releases/*.zip")):
            with store.transaction() as session:
                lock_row(session, Dataset, dataset_id)  # a writer holds this lock from before its write to its commit
                releases = session.scalars(select(Release).filter_by(dataset_id=dataset_id))
                for path in paths - set(map(store.directory.get_release_path, releases)):
                    path.unlink(missing_ok=True)


def clear_caches() -> None:
    """Clear the `functools` cache of every module-level function in the imported backend modules.

    The functions are found by introspection, so new ones need no registration.
    """
    for name, module in list(sys.modules.items()):
        if name.startswith("raterlens_backend."):
            for value in list(vars(module).values()):
                if callable(value) and hasattr(value, "cache_clear"):
                    value.cache_clear()
