"""Prepare and store new imports. A single file and a batch of files both use these functions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.data import (
    ALL_LANGUAGES_CONTEXT,
    ImportedRatings,
    ImportFailed,
    Mapping,
    Ratings,
    Scales,
    attach_provenance,
    find_identifying_covariates,
    qualify_rater_ids,
    relabel_targets,
)
from raterlens_backend.datasets.management import DatasetChangedError, DatasetView, compute_dataset_metadata
from raterlens_backend.datasets.uploads import UploadView
from raterlens_backend.imports.pseudonyms import pseudonymize_rater_headers, pseudonymize_raters
from raterlens_backend.imports.records import apply_department_names
from raterlens_backend.imports.revisions import ImportDetails, Revision, revise_datasets, store_ratings
from raterlens_backend.storage.people import get_edited_names
from raterlens_backend.storage.records import format_checksum
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Dataset, Import, Upload, get_utc_now


@dataclass(frozen=True)
class NewDataset:
    id: str
    name: str
    target_word: str = "teacher"
    named_raters: bool = False


@dataclass(frozen=True)
class NewImport:
    id: str
    upload: UploadView
    mapping: Mapping
    imported: ImportedRatings  # only its report, comments and offerings are stored
    replaced_id: str | None = None  # the import that it replaces


def prepare_ratings(
    store: Store, imported: ImportedRatings, mapping: Mapping, import_id: str, sha256: str, is_confidential: bool
) -> tuple[ImportedRatings, Mapping]:
    """Return one file's ratings with their provenance and, if `is_confidential`, with pseudonyms for rater ids.

    The returned mapping has the file's columns, and lacks the ids of excluded confidential raters.
    """
    mapping = mapping.changed({"known_columns": imported.report.columns})
    if is_confidential:
        if problems := find_identifying_covariates(imported.ratings):
            raise ImportFailed(problems)
        # A pseudonym must not depend on whether another source of this one file uses the same id.
        imported = replace(imported, ratings=qualify_rater_ids(imported.ratings, always=True))
        imported, mapping = pseudonymize_raters(imported, mapping, store.directory.get_key("pseudonyms"))
    ratings = attach_provenance(imported.ratings, import_id, format_checksum(sha256, mapping.sheet))
    return replace(imported, ratings=ratings), mapping


@contextmanager
def store_imports(
    store: Store,
    destination: DatasetView | NewDataset,
    imports: Sequence[NewImport],
    ratings: Ratings,
    scales: Scales,
    version: str,
) -> Iterator[Session]:
    """Store `imports` with their comments and records in one transaction, in which the block runs first.

    Parameters
    ----------
    store
        The installation.
    destination
        The snapshot of the data set to revise, or the data set to create.
    imports
        At least one import, in the order of appending. The aliases of the last one's mapping are stored.
    ratings, scales
        Those of the whole data set, including `imports`.
    version
        The new version of the ratings.

    Raises
    ------
    DatasetChangedError
        If the data set has changed since the snapshot, or one of `imports` exists.
    NotFoundError
        If the data set or an upload has been deleted.
    """
    details = ImportDetails(
        offerings=[offering for each in imports for offering in each.imported.offerings],
        comments_by_import_id={each.id: each.imported.comments for each in imports},
    )
    mapping = imports[-1].mapping
    with store.transaction() as session:
        ratings = _apply_edited_names(session, destination.id, apply_department_names(session, ratings))
    datasets, rows = [], [_build_import(store, destination, each) for each in imports]
    if isinstance(destination, NewDataset):
        facts = compute_dataset_metadata(ratings, scales).model_dump(context=ALL_LANGUAGES_CONTEXT)
        datasets.append(Dataset(**vars(destination), facts=facts, ratings_version=version))
        transaction = store_ratings(store, ratings, destination.id, version, mapping, details)
    else:
        transaction = revise_datasets(store, [Revision(destination, ratings, scales, mapping, details, version)])
    with transaction as session:
        session.add_all(datasets)
        yield session
        for each, row in zip(imports, rows, strict=True):
            lock_row(session, Upload, each.upload.id)
            find_row(session, Upload, each.upload.id)  # it may have been deleted concurrently
            if session.get(Import, each.id):  # a concurrent identical request committed first
                raise DatasetChangedError
            _delete_expired_copies(session, destination.id, each)
            session.add(row)


def _apply_edited_names(session: Session, dataset_id: str, ratings: Ratings) -> Ratings:
    """Return `ratings` with the names of the people who were renamed in the directory, which no file may undo."""
    for label, name in get_edited_names(session, dataset_id).items():
        target = ratings.target
        if label in target.labels and (target.names or target.labels)[code := target.labels.index(label)] != name:
            ratings = relabel_targets(ratings, target.codes == code, label, name)
    return ratings


def _delete_expired_copies(session: Session, dataset_id: str, added: NewImport) -> None:
    """Delete the expired imports that `added` replaces or repeats, whose counts and comments would occur twice."""
    query = select(Import).filter_by(dataset_id=dataset_id).where(Import.expired_at.is_not(None))
    for earlier in session.scalars(query).all():
        is_same_file = (earlier.sha256, earlier.mapping.get("sheet")) == (added.upload.sha256, added.mapping.sheet)
        if is_same_file or earlier.id == added.replaced_id:
            session.delete(earlier)


def _build_import(store: Store, destination: DatasetView | NewDataset, added: NewImport) -> Import:
    report, mapping = added.imported.report, added.mapping
    if not destination.named_raters:
        report, mapping = pseudonymize_rater_headers(report, mapping, store.directory.get_key("pseudonyms"))
    return Import(
        id=added.id,
        created_at=get_utc_now(),  # the sort key of a data set's imports; the default would follow the flush order
        dataset_id=destination.id,
        upload_id=added.upload.id,
        filename=added.upload.filename,
        sha256=added.upload.sha256,
        mapping=mapping.model_dump(mode="json"),
        report=report.model_dump(mode="json", context=ALL_LANGUAGES_CONTEXT),
    )
