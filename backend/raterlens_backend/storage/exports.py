"""Delete the rendered PDFs of releases. Each file belongs to a job that has a `release_id`."""

from datetime import timedelta

from sqlalchemy import ColumnElement, delete, select

from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Job, get_utc_now

EXPORT_LIFETIME = timedelta(hours=24)
IS_EXPORT_JOB = Job.release_id.is_not(None)


def delete_exports(store: Store, *conditions: ColumnElement[bool]) -> None:
    """Delete the export jobs that satisfy `conditions`, which cancels them, and every file without a job."""
    # Listed before the query, so that a file whose job is created in between is not treated as orphaned.
    paths = set(store.directory.exports.iterdir())
    with store.transaction() as session:
        # The query avoids taking SQLite's write lock in every sweep.
        if deleted := session.scalars(select(Job).where(IS_EXPORT_JOB, *conditions)).all():
            session.execute(delete(Job).where(Job.id.in_([job.id for job in deleted])))
        retained = set(map(store.directory.get_export_path, session.scalars(select(Job).where(IS_EXPORT_JOB))))
    for path in paths.union(map(store.directory.get_export_path, deleted)) - retained:
        path.unlink(missing_ok=True)


def delete_expired_exports(store: Store) -> None:
    delete_exports(store, Job.created_at < get_utc_now() - EXPORT_LIFETIME)
