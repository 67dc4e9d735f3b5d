"""Atomically store a new version of a data set's ratings and the records derived from it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session, aliased

from raterlens.data import (
    ALL_LANGUAGES_CONTEXT,
    Comment,
    Mapping,
    OfferingDetails,
    Ratings,
    Scales,
    format_list,
    merge_scales,
    normalize_name,
    remove_import,
    save_ratings,
)
from raterlens.language import _
from raterlens_backend.comments.released_groups import preserve_released_comments
from raterlens_backend.comments.replacement import preserve_review_decisions
from raterlens_backend.comments.storage import update_comments
from raterlens_backend.datasets.erasure import clear_caches
from raterlens_backend.datasets.management import (
    DatasetChangedError,
    DatasetMetadata,
    DatasetView,
    FileView,
    compute_dataset_metadata,
    get_dataset,
    load_remaining_ratings,
)
from raterlens_backend.datasets.uploads import remove_uploads
from raterlens_backend.errors import ConflictError, is_commit_uncertain
from raterlens_backend.jobs.evaluation_jobs import queue_term_evaluations
from raterlens_backend.questionnaires.storage import update_questionnaires
from raterlens_backend.storage.bulk import update_statistics
from raterlens_backend.storage.data_directory import sync_file
from raterlens_backend.storage.disk_space import guard_disk_space
from raterlens_backend.storage.expired_records import update_expired_records
from raterlens_backend.storage.record_tables import ImportPart, Offering
from raterlens_backend.storage.records import update_records
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Dataset, Import, Upload, generate_id
from raterlens_backend.storage.term_digests import update_term_digests


@dataclass(frozen=True)
class ImportDetails:
    """The content of new imports that `Ratings` does not hold."""

    offerings: Sequence[OfferingDetails] = ()
    comments_by_import_id: dict[str, Sequence[Comment]] = field(default_factory=dict)


@dataclass(frozen=True)
class Revision:
    """The next version of a data set's ratings."""

    snapshot: DatasetView  # the data set from which `ratings` was derived
    ratings: Ratings
    scales: Scales
    mapping: Mapping | None = None  # its aliases replace the stored ones; None keeps those
    details: ImportDetails = field(default_factory=ImportDetails)
    version: str = field(default_factory=generate_id)


def delete_import(store: Store, dataset_id: str, import_id: str) -> None:
    """Remove the ratings of `import_id`, and its uploaded file unless another import uses it.

    Existing analyses keep their copies of the ratings. Raises ConflictError for the data set's only import, and
    for the only one that still has sheets.
    """
    dataset = get_dataset(store, dataset_id)
    file, ratings = dataset.get_file(import_id), load_remaining_ratings(store, dataset)
    if ratings and not file.expired_at:
        ratings = remove_import(ratings, file.id)
    if ratings:
        with revise_dataset(store, dataset, ratings, merge_scales(dataset.named_scales, {}, ratings)) as session:
            session.execute(delete(Import).filter_by(id=file.id))  # a revision retains an expired import
    elif dataset.has_sheets or len(dataset.files) == 1:
        raise ConflictError(_("This is the only file of the data set. Replace it, or delete the data set."))
    else:
        _delete_expired_import(store, dataset, file.id)


def choose_scales(dataset: DatasetView, added: Scales, ratings: Ratings) -> Scales:
    """Return the scales of `ratings` after appending a file with the scales `added`."""
    if added and len(ratings.imports) == 1:  # the file has replaced all others
        return added
    # A single unnamed scale is split only by a file that assigns all of its items to scales.
    assigned = {normalize_name(item) for items in added.values() for item in items}
    if not (dataset.named_scales or assigned.issuperset(map(normalize_name, dataset.scales[0].items))):
        return {}
    return merge_scales(dataset.named_scales, added, ratings)


def revise_dataset(
    store: Store, snapshot: DatasetView, ratings: Ratings, scales: Scales, mapping: Mapping | None = None
) -> AbstractContextManager[Session]:
    """Return the context manager of `revise_datasets` for one data set."""
    return revise_datasets(store, [Revision(snapshot, ratings, scales, mapping)])


@contextmanager
def revise_datasets(store: Store, revisions: Sequence[Revision]) -> Iterator[Session]:
    """Replace the ratings of each data set in one transaction, deleting the imports that no longer occur in them.

    The block runs inside the transaction, with the data sets locked and before their records are updated.
    The terms of added and deleted imports are queued for evaluation in the same transaction.
    DatasetChangedError is raised if a data set has changed since its snapshot was read.
    """
    revisions = sorted(revisions, key=lambda revision: revision.snapshot.id)  # a fixed lock order prevents deadlocks
    metadata = [compute_dataset_metadata(revision.ratings, revision.scales) for revision in revisions]
    removed = [file for revision in revisions for file in _list_removed_files(revision)]
    superseded: set[Path] = set()
    with ExitStack() as stack:
        paths = [
            stack.enter_context(_write_ratings(store, each.ratings, each.snapshot.id, each.version))
            for each in revisions
        ]
        session = stack.enter_context(store.transaction())
        for revision, facts in zip(revisions, metadata, strict=True):
            _update_dataset(session, revision, facts)
        stack.enter_context(preserve_review_decisions(store, session, [each.snapshot.id for each in revisions]))
        for revision in revisions:
            terms = {each.term for comments in revision.details.comments_by_import_id.values() for each in comments}
            stack.enter_context(preserve_released_comments(session, revision.snapshot.id, terms))
        removed_term_ids = {
            each.snapshot.id: _list_term_ids(session, [file.id for file in _list_removed_files(each)])
            for each in revisions
        }
        session.execute(delete(Import).where(Import.id.in_([file.id for file in removed])))
        yield session
        for revision in revisions:
            dataset_id, details = revision.snapshot.id, revision.details
            _update_derived_rows(session, dataset_id, revision.ratings, revision.mapping, details)
            term_ids = removed_term_ids[dataset_id] | _list_term_ids(session, details.comments_by_import_id)
            queue_term_evaluations(session, dataset_id, term_ids)
            # List them under the lock: after the commit, another request may already be writing the next version.
            superseded.update(store.directory.list_ratings_paths(dataset_id))
    for path in superseded - set(paths):
        path.unlink(missing_ok=True)
    clear_caches()
    with store.transaction() as session:
        is_unused = ~exists().where(Import.upload_id == Upload.id)
        remove_uploads(store, session, Upload.id.in_([file.upload_id for file in removed]) & is_unused)


@contextmanager
def store_ratings(
    store: Store,
    ratings: Ratings,
    dataset_id: str,
    version: str,
    mapping: Mapping | None = None,
    details: ImportDetails | None = None,
) -> Iterator[Session]:
    """Write a new data set's ratings file and records, and roll both back unless the block's transaction commits."""
    with _write_ratings(store, ratings, dataset_id, version), store.transaction() as session:
        yield session
        _update_derived_rows(session, dataset_id, ratings, mapping, details or ImportDetails())
        queue_term_evaluations(session, dataset_id, _list_term_ids(session, [origin.id for origin in ratings.imports]))


@contextmanager
def _write_ratings(store: Store, ratings: Ratings, dataset_id: str, version: str) -> Iterator[Path]:
    """Write the ratings file and yield its path. Delete it if the block raises and has certainly not committed."""
    path = store.directory.get_ratings_path(dataset_id, version)
    path.parent.mkdir(exist_ok=True)
    try:
        with guard_disk_space(store):
            save_ratings(ratings, path)
            sync_file(path)
        yield path
    except BaseException as error:
        if not is_commit_uncertain(error):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # the directory is not empty
            path.parent.rmdir()
        raise


def _delete_expired_import(store: Store, snapshot: DatasetView, import_id: str) -> None:
    """Delete an import of a data set whose sheets have all expired, so that it has no ratings to revise."""
    with store.transaction() as session:
        _lock_dataset(session, snapshot).ratings_version = generate_id()
        with preserve_review_decisions(store, session, [snapshot.id]):
            session.execute(delete(Import).filter_by(id=import_id))
        update_expired_records(session, snapshot.id)


def _lock_dataset(session: Session, snapshot: DatasetView) -> Dataset:
    lock_row(session, Dataset, snapshot.id)
    dataset = find_row(session, Dataset, snapshot.id)
    # An edit of the scales does not change the ratings version, and a revision must not revert it.
    stored_scales = [(scale["name"], scale["items"]) for scale in dataset.facts["scales"]]
    has_same_scales = stored_scales == [(scale.name, scale.items) for scale in snapshot.scales]
    if dataset.ratings_version != snapshot.ratings_version or not has_same_scales:
        raise DatasetChangedError
    return dataset


def _list_removed_files(revision: Revision) -> list[FileView]:
    """Return the imports that have no rating in `revision`, except those whose sheets have expired."""
    remaining_ids = {origin.id for origin in revision.ratings.imports}
    return [file for file in revision.snapshot.files if file.id not in remaining_ids and not file.expired_at]


def _list_term_ids(session: Session, import_ids: Iterable[str]) -> set[str | None]:
    """Return the ids of the terms in which one of `import_ids` has sheets."""
    query = select(Offering.term_id).join(ImportPart).where(ImportPart.import_id.in_(list(import_ids)))
    return set(session.scalars(query.distinct()))


def _update_dataset(session: Session, revision: Revision, metadata: DatasetMetadata) -> None:
    dataset = _lock_dataset(session, revision.snapshot)
    for analysis in dataset.analyses:
        analysis.scale_facts = analysis.scale_facts or dataset.get_scale_facts(analysis.scale)
    dataset.facts, dataset.ratings_version = metadata.model_dump(context=ALL_LANGUAGES_CONTEXT), revision.version


def _update_derived_rows(
    session: Session, dataset_id: str, ratings: Ratings, mapping: Mapping | None, details: ImportDetails
) -> None:
    update_records(session, dataset_id, ratings, mapping, details.offerings)
    if added_ids := list(details.comments_by_import_id):
        update_statistics(session)
        _reject_expired_offerings(session, added_ids)
    update_questionnaires(session, dataset_id)
    update_term_digests(session, session.get_one(Dataset, dataset_id), ratings)
    update_comments(session, dataset_id, ratings, details.comments_by_import_id)


def _reject_expired_offerings(session: Session, added_ids: list[str]) -> None:
    """Raise ConflictError if an added import has a teacher, course and term of an import whose sheets have expired.

    Without those sheets, a copy cannot be detected, and their counts and comments would occur twice.
    """
    added = aliased(ImportPart)
    is_same_part = (added.offering_id == ImportPart.offering_id) & (added.person_id == ImportPart.person_id)
    query = select(Import.filename).join(ImportPart).join(Offering).join(added, is_same_part).distinct()
    conditions = (Import.expired_at.is_not(None), Offering.term_id.is_not(None), added.import_id.in_(added_ids))
    if filenames := sorted(session.scalars(query.where(*conditions))):
        message = _(
            "These courses were imported before, from {files}, whose sheets have expired. Replace or remove that "
            "file on the data set's page, or upload an export without them, so that nothing counts twice."
        )
        raise ConflictError(message.format(files=format_list(filenames)))
