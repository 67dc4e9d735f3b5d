"""Remove overdue sheets from a data set, and delete every copy of them.

The import's row remains, with its mapping, its comments and the counts of its offerings.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from raterlens.data import merge_scales, remove_ratings
from raterlens_backend.datasets.erasure import schedule_file_deletion
from raterlens_backend.datasets.management import (
    DatasetChangedError,
    DatasetCounts,
    DatasetView,
    get_dataset,
    load_dataset_ratings,
)
from raterlens_backend.datasets.uploads import remove_uploads
from raterlens_backend.imports.revisions import revise_dataset
from raterlens_backend.retention.periods import OverdueFilters
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Dataset, Import, Run, Upload, generate_id, get_utc_now

NO_COUNTS = DatasetCounts(ratings=0, targets=0, raters=None, items=0, answers=0)


def expire_sheets(store: Store, dataset_id: str, overdue: OverdueFilters) -> list[tuple[str, str]]:
    """Remove the sheets of the overdue imports, their original files and the overdue runs in one transaction.

    Return the pairs ("sheets", import id) and (`Run.kind`, id) of what was deleted. `erase_deleted_data` must follow.
    """
    dataset = get_dataset(store, dataset_id)
    with store.transaction() as session:
        import_ids = set(session.scalars(select(Import.id).filter_by(dataset_id=dataset_id).where(overdue.imports)))
    with _begin_removal(store, dataset, import_ids) as session:
        runs = session.scalars(select(Run).filter_by(dataset_id=dataset_id).where(overdue.runs)).all()
        for run in runs:
            schedule_file_deletion(store, session, store.directory.get_analysis_path(run))
            session.delete(run)
        if import_ids:
            is_expired = Import.id.in_(import_ids)
            remove_uploads(store, session, Upload.id.in_(select(Import.upload_id).where(is_expired)))
            session.execute(update(Import).where(is_expired).values(expired_at=get_utc_now()))
            version = session.get_one(Dataset, dataset_id).ratings_version
            current_path = store.directory.get_ratings_path(dataset_id, version)
            for path in set(store.directory.list_ratings_paths(dataset_id)) - {current_path}:
                schedule_file_deletion(store, session, path)
    return [("sheets", import_id) for import_id in import_ids] + [(run.kind, run.id) for run in runs]


def _begin_removal(store: Store, dataset: DatasetView, import_ids: set[str]) -> AbstractContextManager[Session]:
    """Return a transaction that locks the data set and replaces its ratings with those outside `import_ids`."""
    if not import_ids:
        return _lock_dataset(store, dataset, is_emptied=False)
    now = get_utc_now()
    files = [file.model_copy(update={"expired_at": now}) if file.id in import_ids else file for file in dataset.files]
    snapshot = dataset.model_copy(update={"files": files})  # a revision retains the rows of expired imports
    if snapshot.has_sheets:
        ratings = load_dataset_ratings(store, dataset)
        is_overdue = np.array([origin.id in import_ids for origin in ratings.imports])
        if remaining := remove_ratings(ratings, is_overdue[ratings.get_import_codes()]):
            return revise_dataset(store, snapshot, remaining, merge_scales(dataset.named_scales, {}, remaining))
    return _lock_dataset(store, dataset, is_emptied=True)


@contextmanager
def _lock_dataset(store: Store, snapshot: DatasetView, is_emptied: bool) -> Iterator[Session]:
    """Yield a transaction with the data set's lock. If `is_emptied`, it sets a ratings version that has no file."""
    with store.transaction() as session:
        lock_row(session, Dataset, snapshot.id)
        dataset = find_row(session, Dataset, snapshot.id)
        if dataset.ratings_version != snapshot.ratings_version:
            raise DatasetChangedError
        if is_emptied:
            dataset.facts, dataset.ratings_version = dataset.facts | {"counts": NO_COUNTS.model_dump()}, generate_id()
        yield session
        if is_emptied:
            # Also the imports that are not overdue but have no scored answer, because `Ratings` cannot hold only those.
            session.execute(
                update(Import).filter_by(dataset_id=dataset.id, expired_at=None).values(expired_at=get_utc_now())
            )
