"""Delete the comments, sheets and releases that exceed their retention period."""

import logging
from contextlib import suppress

from sqlalchemy import delete, select, union

from raterlens_backend.accounts.audit import AuditEvent, record_events
from raterlens_backend.datasets.erasure import erase_deleted_data, schedule_file_deletion
from raterlens_backend.datasets.management import DatasetChangedError
from raterlens_backend.datasets.uploads import remove_uploads
from raterlens_backend.errors import NotFoundError
from raterlens_backend.retention.periods import OverdueFilters, RetentionPeriods, get_periods
from raterlens_backend.retention.sheet_expiry import expire_sheets
from raterlens_backend.storage.comment_tables import CommentGroup, HeldComment
from raterlens_backend.storage.disclosures import record_migrated_releases
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store, lock_row
from raterlens_backend.storage.tables import Dataset, Deletion, Import, Run, Upload, generate_id

log = logging.getLogger(__name__)


def enforce_retention(store: Store) -> None:
    """Delete all overdue data, write an audit entry for each deleted object, and scrub the database."""
    if (periods := get_periods(store)) == RetentionPeriods():
        return
    overdue = OverdueFilters(periods)
    query = union(
        select(CommentGroup.dataset_id).where(overdue.comment_groups),
        select(HeldComment.dataset_id).where(overdue.held_comments),
        select(Import.dataset_id).where(overdue.imports),
        select(Run.dataset_id).where(overdue.runs),
        select(Release.dataset_id).where(overdue.releases),
    )
    with store.transaction() as session:
        if not (dataset_ids := session.scalars(query).all()):
            return
        record_migrated_releases(session, store.directory)  # this needs their files and their ratings
    for dataset_id in dataset_ids:
        for expire in (_expire_comments, _expire_releases, expire_sheets):
            try:
                # After a concurrent change, the next sweep finds what is still overdue.
                with suppress(DatasetChangedError, NotFoundError):
                    _record_deletions(store, dataset_id, expire(store, dataset_id, overdue))
            except Exception:
                # A damaged file must not suspend the retention of all other data.
                log.exception("The retention periods could not be enforced in data set %s.", dataset_id)
    erase_deleted_data(store)


def _expire_comments(store: Store, dataset_id: str, overdue: OverdueFilters) -> list[tuple[str, str]]:
    """Delete the overdue comments and the original files that contain them. Return ("comments", import id) pairs."""
    statement = delete(CommentGroup).filter_by(dataset_id=dataset_id).where(overdue.comment_groups)
    with store.transaction() as session:
        lock_row(session, Dataset, dataset_id)
        session.execute(delete(HeldComment).filter_by(dataset_id=dataset_id).where(overdue.held_comments))
        if import_ids := sorted(set(session.scalars(statement.returning(CommentGroup.import_id)))):
            remove_uploads(store, session, Upload.id.in_(select(Import.upload_id).where(Import.id.in_(import_ids))))
            session.add(Deletion(id=generate_id()))
    return [("comments", import_id) for import_id in import_ids]


def _expire_releases(store: Store, dataset_id: str, overdue: OverdueFilters) -> list[tuple[str, str]]:
    """Delete the overdue releases, but not the record of their opened reports. Return ("release", id) pairs."""
    with store.transaction() as session:
        lock_row(session, Dataset, dataset_id)  # excludes a concurrent first opening of a report
        releases = session.scalars(select(Release).filter_by(dataset_id=dataset_id).where(overdue.releases)).all()
        for release in releases:
            schedule_file_deletion(store, session, store.directory.get_release_path(release))
            session.delete(release)
    return [("release", release.id) for release in releases]


def _record_deletions(store: Store, dataset_id: str, deleted: list[tuple[str, str]]) -> None:
    events = [AuditEvent(action="deletion", objects={kind: key, "dataset": dataset_id}) for kind, key in deleted]
    record_events(store, events)
